#!/usr/bin/env python3
"""Needs a GPU and PyTorch. Edits an extension five times, and loads it through kiln after each edit and then
from another build directory.

Usage: tests/gpu/extension.py [PATH-TO-KILN]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
ORIGINAL = (PROJECT / "tests/bench/sources/extension.cu").read_text()
LOAD = """import sys, torch
from torch.utils.cpp_extension import load
extension = load("edited", [sys.argv[1]], build_directory=sys.argv[2])
print(extension.scaled(torch.full((1000,), 2.0, device="cuda")).sum().item())
"""
# Each replaces text in the result of the one before, and gives the sum that the extension must then compute.
EDITS = [
    ("", "", 3000),
    ("*= 1.5F", "*= 2.5F", 5000),
    ("*= 2.5F", "*= 3.5F", 7000),
    ("*= 3.5F;", "*= 3.5F;\n  values[index] += 1;", 8000),
    ("input.contiguous().clone()", "input.contiguous() + 2", 15000),
    ("index >= count", "index >= count / 2", 9500),
]


def main() -> None:
    kiln = Path(sys.argv[1] if len(sys.argv) > 1 else PROJECT / "build/release/bin/kiln").resolve()
    with tempfile.TemporaryDirectory() as scratch:
        source, build = Path(scratch) / "extension.cu", Path(scratch) / "build"
        environment = {**os.environ, "KILN_DIR": f"{scratch}/cache"}

        def output_of(*command: str | Path) -> str:
            return subprocess.check_output(command, cwd=scratch, env=environment, text=True)

        def load(directory: Path) -> float:
            directory.mkdir(exist_ok=True)
            return float(output_of(kiln, "run", "--", sys.executable, "-c", LOAD, source, directory))

        text = ORIGINAL
        try:
            for old, new, expected in EDITS:
                text = text.replace(old, new, 1)
                source.write_text(text)
                start = time.monotonic()
                result = load(build)
                steps = json.loads(output_of(kiln, "explain", "--json", source))["steps"]
                ran = [step["tool"] + "*" * step["resumed"] for step in steps if step["outcome"] == "local"]
                print(f"{result} after {time.monotonic() - start:.1f} s. Ran, with * if resumed:", *ran, flush=True)
                if result != expected:
                    raise SystemExit(f"the sum should be {expected}")
            result = load(build.with_name("other"))
            outcome = json.loads(output_of(kiln, "explain", "--json", source))["outcome"]
            print(f"{result} from another build directory: {outcome}")
            if (result, outcome) != (EDITS[-1][2], "hit"):
                raise SystemExit("that should be a hit with the same sum")
        finally:
            output_of(kiln, "stop")


if __name__ == "__main__":
    main()
