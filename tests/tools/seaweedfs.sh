#!/usr/bin/env bash
# Installs SeaweedFS, whose S3 gateway checks signatures. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=${KILN_TEST_TOOLS:-$PWD/build/tools}/seaweedfs

deploy/install-dependencies.sh curl
[ -x "$prefix/bin/weed" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge seaweedfs=4.18
