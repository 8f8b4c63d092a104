#!/usr/bin/env bash
# Builds the libraries that the windows-cross preset needs, into build/windows-dependencies.
# With --release it builds those of the windows-release preset, optimised, into build/windows-release-dependencies.
# Needs Debian 12 and micromamba.
set -euo pipefail
cd "$(dirname "$0")/../../.."
recipe=$PWD/deploy/windows/cross
case $* in
  '') prefix=$PWD/build/windows-dependencies for_release=OFF duration='a few minutes' ;;
  --release) prefix=$PWD/build/windows-release-dependencies for_release=ON duration='a long time' ;;
  *) echo "usage: $0 [--release]" >&2 && exit 2 ;;
esac
work=$prefix/unfinished

source_packages=(abseil fmtlib grpc libzstd lz4 prometheus-cpp protobuf rocksdb xxhash)
# These are the same on every platform. They are copied because /usr/include also has glibc's.
debian_headers=(absl asio asio.hpp CLI fmt google/protobuf grpc grpcpp nlohmann prometheus rocksdb toml++
  lz4.h xxhash.h zstd.h zstd_errors.h)

# Prints a deb-src line for each repository from which this machine gets Debian 12's main packages.
# Updates are left out: their superseded sources vanish, and point releases take them in.
debian_source_entries() {
  # shellcheck disable=SC2016 # These are apt's variables.
  apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' |
    grep -E '/debian/? bookworm main$' | sort -u
}

fetch_sources() {
  local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/apt/sources.list" -o "Dir::Etc::SourceParts=$work/apt/parts"
    -o "Dir::State::Lists=$work/apt/lists" -o "Dir::Cache=$work/apt/cache" -o "APT::Sandbox::User=$(id -un)")
  mkdir -p "$work"/apt/{parts,lists/partial,cache} "$work/downloads" "$work/sources"
  if ! debian_source_entries >"$work/apt/sources.list"; then
    echo "apt's sources do not include the main packages of Debian 12 (bookworm)." >&2
    exit 1
  fi
  "${apt[@]}" update
  (cd "$work/downloads" && "${apt[@]}" source --download-only --only-source "${source_packages[@]}" >/dev/null)
  for package in "${source_packages[@]}"; do
    # apt has checked the files against the repository's signed index.
    dpkg-source -q --no-check --no-copy --extract "$work/downloads/$package"_*.dsc "$work/sources/$package"
  done
}

# Copies the licence of the conda package that holds a DLL, into a folder named for its exact build.
copy_license() {
  local record unpacked
  record=$(grep -liF "\"Library/bin/$1\"" "$work"/conda/conda-meta/*.json)
  unpacked=$(sed -n 's/^ *"extracted_package_dir": "\(.*\)",$/\1/p' "$record")
  cp -rT "$unpacked/info/licenses" "$prefix/licenses/$(basename "$record" .json)"
}

# Copies a DLL and those it imports, apart from the C runtime that is part of Windows.
copy_dll() {
  local dll import
  case ${1,,} in api-ms-* | ucrtbase.dll) return ;; esac
  dll=$(find "$work/conda/Library/bin" -maxdepth 1 -iname "$1")
  [ -f "$dll" ] && [ ! -f "$prefix/bin/${dll##*/}" ] || return 0
  cp "$dll" "$prefix/bin"
  copy_license "$1"
  for import in $(llvm-objdump-19 --private-headers "$dll" | sed -n 's/^ *DLL Name: //p'); do
    copy_dll "$import"
  done
}

install_openssl_and_curl() {
  micromamba create --yes --quiet --prefix "$work/conda" --platform win-64 --override-channels \
    --channel conda-forge openssl=3 libcurl=8
  cp -rLp "$work"/conda/Library/include/{curl,openssl} "$prefix/include"
  cp "$work"/conda/Library/lib/lib{crypto,curl,ssl}.lib "$prefix/lib"
  for dll in libcrypto-3-x64.dll libssl-3-x64.dll libcurl.dll; do
    copy_dll "$dll"
  done
}

deploy/install-dependencies.sh clang-19 lld-19 llvm-19 g++-mingw-w64-x86-64-posix libz-mingw-w64-dev dpkg-dev \
  musl-dev wine wine64

# The host's protoc and headers must match the libraries, so an upgrade of them is a reason to build again.
fingerprint=$({
  cat "$recipe"/{build-dependencies.sh,CMakeLists.txt,thread_atexit.cpp,toolchain.cmake,unity-clashes.txt}
  dpkg-query -W libabsl-dev libfmt-dev libgrpc++-dev libprotobuf-dev librocksdb-dev
} | sha256sum)
[ "$(cat "$prefix/complete" 2>/dev/null)" != "$fingerprint" ] || exit 0

if ! command -v micromamba >/dev/null; then
  echo "micromamba is needed to install OpenSSL and libcurl for Windows." >&2
  exit 1
fi
echo "Building the dependencies for Windows, which takes $duration"
rm -rf "$prefix"
mkdir -p "$prefix"/{bin,include,lib,licenses} "$work"
(cd /usr/include && cp -rLp --parents "${debian_headers[@]}" "$prefix/include")
cp -p /usr/include/*-linux-musl/elf.h "$prefix/include" # Unlike glibc's, it stands alone.
install_openssl_and_curl
fetch_sources
cmake -S "$recipe" -B "$work/build" -G Ninja --log-level=WARNING --toolchain "$recipe/toolchain.cmake" \
  -DCMAKE_BUILD_TYPE= -DFOR_RELEASE="$for_release" -DSOURCES="$work/sources" -DCMAKE_INSTALL_PREFIX="$prefix"
# A unit takes over a gigabyte of memory, so Ninja's two extra jobs would do harm.
cmake --build "$work/build" --parallel "$(nproc)"
rm -rf "$work"
echo "$fingerprint" >"$prefix/complete"
