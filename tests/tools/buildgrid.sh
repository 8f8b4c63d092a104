#!/usr/bin/env bash
# Installs PostgreSQL, and BuildGrid with a Python that is new enough for it. Needs micromamba.
set -euo pipefail
cd "$(dirname "$0")/../.."
prefix=${KILN_TEST_TOOLS:-$PWD/build/tools}/buildgrid
requirements=deploy/farm/buildgrid-requirements.txt

deploy/install-dependencies.sh postgresql bubblewrap openssl
! cmp -s $requirements "$prefix/installed" || exit 0
[ -x "$prefix/bin/pip" ] || micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge python=3.13 pip
"$prefix/bin/pip" install --quiet --disable-pip-version-check --root-user-action=ignore -r $requirements
cp $requirements "$prefix/installed"
