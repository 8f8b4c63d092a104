"""The commands of a CMake/Ninja build directory."""

import json
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

# A compiler where the shell expects a program, so also inside a custom command.
COMPILER = re.compile(r"(^|&& )(?=(?:\S*[/-])?(?:nvcc|gcc|g\+\+|cc|c\+\+|clang|clang\+\+)(?:-[\d.]+)? )")


@dataclass(frozen=True)
class Command:
    line: str
    output: str

    @property
    def compiles(self) -> bool:
        """CMake starts its host links and archives with an empty command, and gives them no launcher."""
        return not self.line.startswith(": && ") and COMPILER.search(self.line) is not None

    @property
    def files(self) -> list[str]:
        """The output, and then the depfile if there is one."""
        words = shlex.split(self.line)
        return [self.output, *(words[at + 1] for at, word in enumerate(words) if word == "-MF")]

    def through(self, *launcher: Path | str) -> str:
        return COMPILER.sub(lambda found: f"{found[1]}{shlex.join(map(str, launcher))} ", self.line)


def commands_of(build: Path, targets: list[str]) -> list[Command]:
    """In an order in which they can run."""

    def ninja(*tool: str) -> str:
        return subprocess.check_output(["ninja", "-C", build, "-t", *tool], text=True)

    written, expanded = json.loads(ninja("compdb")), json.loads(ninja("compdb", "-x"))
    known = {a["command"]: Command(b["command"], b["output"]) for a, b in zip(written, expanded, strict=True)}
    # The database lacks commands without an input, which compile nothing.
    return [known.get(line, Command(line, "")) for line in ninja("commands", *targets).splitlines()]
