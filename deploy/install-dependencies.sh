#!/usr/bin/env bash
# Installs whatever is missing of what kiln's build needs, and of the Debian packages given as arguments.
set -euo pipefail

packages=(g++ cmake ninja-build make protobuf-compiler libprotobuf-dev libasio-dev librocksdb-dev libzstd-dev
  libxxhash-dev libtomlplusplus-dev nlohmann-json3-dev libfmt-dev libcli11-dev libgrpc++-dev
  protobuf-compiler-grpc libssl-dev libcurl4-openssl-dev liblz4-dev prometheus-cpp-dev "$@")

if ! command -v apt-get >/dev/null; then
  echo "This system has no apt-get. Going on as if it had the equivalents of: ${packages[*]}" >&2
  exit 0
fi
if ! command -v nvcc >/dev/null && [ ! -x /usr/local/cuda/bin/nvcc ]; then
  packages+=(nvidia-cuda-toolkit)
fi

missing=()
for package in "${packages[@]}"; do
  [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
done
[ ${#missing[@]} != 0 ] || exit 0

as_root=(env DEBIAN_FRONTEND=noninteractive)
[ "$(id -u)" = 0 ] || as_root=(sudo "${as_root[@]}")
echo "Installing ${missing[*]}"
"${as_root[@]}" apt-get update -qq
if ! "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null; then
  [[ ${missing[*]} != *nvidia-cuda-toolkit* ]] ||
    echo "nvcc is missing. Put a CUDA toolkit on PATH, or enable Debian's non-free packages." >&2
  exit 1
fi
