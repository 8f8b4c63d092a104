#!/usr/bin/env bash
# Installs Bazel 9 from conda-forge into build/tools/bazel, for tests/system/worker/test_bazel_client.py.
set -euo pipefail
cd "$(dirname "$0")/../.."

prefix=$PWD/build/tools/bazel
[ -x "$prefix/bin/bazel-real" ] && exit
if command -v micromamba >/dev/null; then
  micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge bazel=9
elif [ -n "${CI+set}" ]; then
  echo "micromamba is needed to install Bazel" >&2
  exit 1
else
  echo "without micromamba, the test with Bazel is skipped" >&2
fi
