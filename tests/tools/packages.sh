#!/usr/bin/env bash
# Installs what builds and tries the packages: the shells, a checker of man pages, and a Debian 11 root.
set -euo pipefail
cd "$(dirname "$0")/../.."
root=${KILN_TEST_TOOLS:-$PWD/build/tools}/packages

deploy/install-dependencies.sh dpkg-dev file zsh bash-completion mandoc iproute2 debootstrap debian-archive-keyring
# Only root can make such a root, or enter it.
[ ! -e "$root/installed" ] && [ "$(id -u)" = 0 ] || exit 0
rm -rf --one-file-system "$root"
mkdir -p "$root"
# In a namespace, so that no mount outlives a failure.
if ! unshare --mount debootstrap --variant=minbase --include=g++,bubblewrap,libnss-myhostname,openssl \
  bullseye "$root/debian-11" >"$root/log" 2>&1; then
  tail "$root/log" >&2
  exit 1
fi
touch "$root/installed"
