#!/usr/bin/env bash
# Usage: tests/tools/cuda.sh RELEASE
# Installs the compiler of a CUDA release, such as 12.9, and prints the path of its nvcc.
set -euo pipefail
cd "$(dirname "$0")/../.."
release=$1
prefix=$PWD/build/cuda-$release

# NVIDIA's wheels hold all of it from 13.0. conda-forge has the releases before that.
if [[ $release == 12.* ]]; then
  nvcc=$prefix/bin/nvcc
  [ -x "$nvcc" ] ||
    micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge cuda-nvcc-impl "cuda-version=$release" >&2
else
  nvcc=$prefix/nvidia/cu13/bin/nvcc
  if [ ! -x "$nvcc" ]; then
    deploy/install-dependencies.sh python3-venv >&2
    [ -x build/venv/bin/pip ] || python3 -m venv build/venv
    build/venv/bin/pip install --quiet --disable-pip-version-check --no-deps --target "$prefix" nvidia-cuda-cccl \
      nvidia-{cuda-nvcc,nvvm,cuda-crt,cuda-runtime}"==$release.*" >&2
  fi
fi
echo "$nvcc"
