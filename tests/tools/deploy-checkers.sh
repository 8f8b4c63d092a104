#!/usr/bin/env bash
# Installs what checks the files in deploy/farm without a container engine. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=${KILN_TEST_TOOLS:-$PWD/build/tools}/deploy-checkers

deploy/install-dependencies.sh systemd openssl
[ ! -e "$prefix/installed" ] || exit 0
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge python=3.13 pip docker-compose
"$prefix/bin/pip" install --quiet --disable-pip-version-check --root-user-action=ignore \
  kubernetes-validate==1.37.0 dockerfile==3.4.0
touch "$prefix/installed"
