#!/usr/bin/env python3
"""Replays a repository's commits on some of its sources, and compares kiln's results with the bare compiler's.

The bare compiler runs again only if a file in its depfile has changed. In COMMAND, {} stands for the source and
{root} for the checkout. The script stops at the first object, depfile or text that differs.
"""

import argparse
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))

from box import Box  # noqa: E402


def git(directory: Path, *arguments: str | Path) -> str:
    return subprocess.run(["git", "-C", directory, *arguments], check=True, capture_output=True, text=True).stdout


def contents_of_dependencies(depfile: Path) -> list[bytes | None]:
    paths = [Path(word) for word in depfile.read_text().split()[2:] if word != "\\"] if depfile.exists() else []
    return [path.read_bytes() if path.exists() else None for path in paths]


class Replay:
    def __init__(self, box: Any, root: Path, command: str) -> None:
        self.box, self.root, self.command = box, root, command
        self.last: dict[str, tuple[list[bytes | None], Any]] = {}
        self.outcomes: Counter[str] = Counter()

    def compile(self, source: str) -> str:
        stem = Path(source).stem
        depfile = self.box.work / f"{stem}.d"
        line = self.command.replace("{}", str(self.root / source)).replace("{root}", str(self.root))
        self.box.line = f"{line} -MD -MF {depfile.name} -o {stem}.o"
        dependencies, self.box.bare = self.last.get(source, (None, None))
        if dependencies == contents_of_dependencies(depfile):
            outcome = self.box.repeat("hit")
        else:
            outcome = self.box.check(self.box.line, "hit|miss: [^;]*; stored")
            self.last[source] = (contents_of_dependencies(depfile), self.box.bare)
        if outcome != "hit":
            ran = {step["tool"] for step in self.box.last_steps(f"{stem}.o") if step["outcome"] == "local"}
            outcome = "ran " + (" and ".join(sorted(ran & {"cicc", "host"})) or "only front ends")
        self.outcomes[outcome] += 1
        return str(outcome)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("repository", type=Path)
    parser.add_argument("command", metavar="COMMAND", help="one quoted line, without its outputs")
    parser.add_argument("sources", nargs="+", help="relative to the repository")
    parser.add_argument("--until", default="HEAD", metavar="COMMIT")
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--touching", default=".", metavar="PATH", help="only the commits that change this")
    options = parser.parse_args()
    listed = git(options.repository, "rev-list", f"-{options.count + 1}", options.until, "--", options.touching)
    with tempfile.TemporaryDirectory(prefix="kiln-replay-") as scratch:
        box, root = Box(Path(scratch)), Path(scratch) / "checkout"
        git(Path(scratch), "clone", "--shared", "--no-checkout", options.repository.resolve(), root)
        replay = Replay(box, root, options.command)
        try:
            for commit in reversed(listed.split()):
                git(root, "checkout", "--quiet", "--detach", commit)
                print(
                    commit[:8], *(f"{Path(name).name}: {replay.compile(name)};" for name in options.sources), flush=True
                )
        finally:
            box.launch("stop")
    print(f"All {replay.outcomes.total()} results are the bare compiler's:", dict(replay.outcomes))


if __name__ == "__main__":
    main()
