#!/usr/bin/env python3
"""Builds a CMake/Ninja project bare and through kiln, and compares what every compile did.

Configure BUILD without a launcher. Its outputs are overwritten, and --edit changes a source while its pass runs.
WORK keeps each compile's files, text and log. What it holds is not run again, so passes can be added call by call,
for different files. The exit status is 1 if a compile failed, differs from the bare one, or should have hit.
"""

import argparse
import re
from pathlib import Path

from commands import commands_of
from passes import Edit, Passes
from report import report

PASSES = ["bare", "cold", "warm", "workers"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path, metavar="BUILD")
    parser.add_argument("work", type=Path, metavar="WORK")
    parser.add_argument("--targets", nargs="+", default=[], help="Ninja's targets; by default, its default")
    parser.add_argument("--files", metavar="REGEX", help="only the compiles whose output matches, and no other command")
    parser.add_argument("--passes", nargs="*", choices=PASSES, default=PASSES, help="by default, all")
    parser.add_argument(
        "--edit",
        nargs=4,
        action="append",
        default=[],
        metavar=("NAME", "FILE", "OLD", "NEW"),
        help="one more pass on the cold pass's cache, with the first OLD in FILE replaced; repeatable",
    )
    options = parser.parse_args()
    commands = commands_of(options.build, options.targets)
    if options.files:
        commands = [command for command in commands if command.compiles and re.search(options.files, command.output)]
    if not any(command.compiles for command in commands):
        parser.error("no compile is selected")
    passes = Passes(options.build.resolve(), options.work.resolve(), commands)
    if "bare" in options.passes:
        passes.bare()
    for name in ("cold", "warm"):
        if name in options.passes:
            passes.local(name)
    for name, file, old, new in options.edit:
        passes.edit(Edit(name, Path(file), old.encode(), new.encode()))
    if "workers" in options.passes:
        passes.workers()
    return 0 if report(passes.work) else 1


if __name__ == "__main__":
    raise SystemExit(main())
