"""Runs a command, and keeps what it did in a directory of its own."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

from commands import Command


def record_of(folder: Path, command: Command) -> Path:
    return folder / quote(command.output, safe="")


def record(command: Command, build: Path, target: Path, kiln: Path | None, env: dict[str, str]) -> None:
    """`target` appears only when it is complete, so an interrupted pass can go on."""
    partial = target.parent.parent / f".partial-{target.name}"
    shutil.rmtree(partial, ignore_errors=True)
    (partial / "files").mkdir(parents=True)
    for name in command.files:
        (build / name).parent.mkdir(parents=True, exist_ok=True)
        (build / name).unlink(missing_ok=True)
    if kiln:
        subprocess.run([kiln, "zero"], env=env, check=True, capture_output=True)
    line = command.through(kiln) if kiln else command.line
    env = {**env, "KILN_LOG": str(partial / "log")}
    done = subprocess.run(line, shell=True, cwd=build, env=env, capture_output=True, check=False)
    (partial / "status").write_text(str(done.returncode))
    (partial / "stdout").write_bytes(done.stdout)
    (partial / "stderr").write_bytes(done.stderr)
    for name in command.files:
        if (build / name).is_file():
            shutil.copy(build / name, partial / "files")
    if kiln:
        stats = json.loads(subprocess.check_output([kiln, "stats", "--json"], env=env))
        (partial / "steps").write_text(json.dumps(stats["steps"]))
    target.parent.mkdir(exist_ok=True)
    partial.rename(target)
