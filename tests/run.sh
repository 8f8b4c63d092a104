#!/usr/bin/env bash
# Installs what is missing, builds kiln and runs every test. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

deploy/install-dependencies.sh libgtest-dev clang clang-tools binutils strace python3-venv bubblewrap openssl \
  libfaketime time bindfs squashfs-tools zstd
tests/tools/bazel-worker.sh
tests/tools/monitoring.sh
tests/tools/packages.sh
tests/tools/pip-wheels.sh
if command -v micromamba >/dev/null; then
  for tool in bazel buildgrid deploy-checkers seaweedfs; do "tests/tools/$tool.sh"; done
fi
[ -x build/venv/bin/pip ] || python3 -m venv build/venv
build/venv/bin/pip install --quiet --disable-pip-version-check -r tests/requirements.txt

cmake --preset release -DKILN_TESTS=ON >/dev/null
cmake --build --preset release

export PATH=$PATH:/usr/local/cuda/bin
build/release/bin/unit_tests --gtest_brief=1
build/venv/bin/pytest --numprocesses=auto --dist=worksteal "$@"
