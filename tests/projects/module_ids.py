"""Makes bare nvcc repeatable for a file without a global symbol, whose module id holds a process id.

That id changes the length of names and so moves offsets all over a cubin, which no mask could follow.
"""

import re
import subprocess
from pathlib import Path

from binaries import parts_of
from commands import Command

WITH_PROCESS_ID = re.compile(rb"_[0-9a-f]{8}_\d+_\w+?_cu_[0-9a-f]{8}_\d")


def has_process_id(command: Command, record: Path) -> bool:
    """A device link has only its inputs' ids, among them the one that NVIDIA's build gave to cudadevrt."""
    parts = (part for file in (record / "files").iterdir() for _, part in parts_of(file.read_bytes()))
    return " -dlink " not in command.line and any(map(WITH_PROCESS_ID.search, parts))


def with_kilns_seed(command: Command, build: Path, kiln: Path, env: dict[str, str]) -> Command:
    """Unchanged if kiln passes none, as with CUDA 12."""
    plan = subprocess.run(
        command.through(kiln, "plan"), shell=True, cwd=build, env=env, capture_output=True, check=False
    )
    seed = re.search(rb"--frandom-seed (\d+)", plan.stdout)
    if not seed:
        return command
    return Command(command.line.replace("nvcc ", f"nvcc -frandom-seed={seed[1].decode()} ", 1), command.output)
