"""What the tests need to know of a CUDA release."""

import functools
import re
import subprocess


@functools.cache
def has_open_ir(nvcc):
    """From 13.3, the device IR is opaque and takes a run of its own."""
    version = subprocess.run([nvcc, "--version"], capture_output=True, text=True, check=True).stdout
    return tuple(map(int, re.search(r"release (\d+)\.(\d+)", version).groups())) < (13, 3)
