"""The passes over a build. Each leaves a record of every compile in a folder of its name."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from commands import Command
from module_ids import has_process_id, with_kilns_seed
from records import record, record_of

sys.path.append(str(Path(__file__).resolve().parents[1] / "system/support"))

from box import BINARIES  # noqa: E402
from workers import Worker  # noqa: E402

KILN = BINARIES / "kiln"


@dataclass(frozen=True)
class Edit:
    name: str
    file: Path
    old: bytes
    new: bytes

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The mtime comes back too, since -lineinfo puts it into objects."""
        text, stamp = self.file.read_bytes(), self.file.stat()
        if self.old not in text:
            raise SystemExit(f"{self.file} does not hold {self.old.decode()!r}")
        self.file.write_bytes(text.replace(self.old, self.new, 1))
        os.utime(self.file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns + 10**9))  # The same in every call.
        try:
            yield
        finally:
            self.file.write_bytes(text)
            os.utime(self.file, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))


@dataclass(frozen=True)
class Passes:
    build: Path
    work: Path
    commands: list[Command]

    def bare(self) -> None:
        self._run("bare", None, dict(os.environ))

    def local(self, name: str) -> None:
        with self._cache("local") as env:
            self._run(name, KILN, env)

    def edit(self, edit: Edit) -> None:
        """Every command goes through kiln. The bare compiler repeats those that the edit can reach."""
        with edit.applied():
            reached = Passes(self.build, self.work, self._reached_by(edit.file))
            reached._run(f"bare-edit-{edit.name}", None, dict(os.environ))
            self.local(f"edit-{edit.name}")

    def workers(self) -> None:
        """From an empty cache, again with that cache, and as a new machine that has only the server's."""
        for cache in ("farm", "new-machine", "worker"):
            shutil.rmtree(self.work / "caches" / cache, ignore_errors=True)
        with Worker(self.work / "caches/worker", "--slots", "1") as worker:
            with self._cache("farm", KILN_REMOTE=worker.url, KILN_JOBS="0") as env:
                self._run("workers", KILN, env)
                self._run("workers-warm", KILN, env)
            with self._cache("new-machine", KILN_REMOTE=worker.url) as env:
                self._run("shared", KILN, env)

    @contextmanager
    def _cache(self, name: str, **settings: str) -> Iterator[dict[str, str]]:
        env = {**os.environ, "KILN_DIR": str(self.work / "caches" / name), "KILN_REMOTE": "none", **settings}
        try:
            yield env
        finally:
            subprocess.run([KILN, "stop"], env=env, check=False, stdout=subprocess.DEVNULL)

    def _reached_by(self, file: Path) -> list[Command]:
        """Going by the bare pass's command lines and depfiles, and not by anything that kiln says."""
        changed, reached = {os.path.realpath(file)}, []
        for command in self.commands:
            words = command.line.split()
            for depfile in (record_of(self.work / "bare", command) / "files").glob("*.d"):
                words += depfile.read_text().split()
            if changed & {os.path.realpath(self.build / word) for word in set(words)}:
                changed.add(os.path.realpath(self.build / command.output))
                reached.append(command)
        return reached

    def _run(self, name: str, kiln: Path | None, env: dict[str, str]) -> None:
        for command in self.commands:
            target = record_of(self.work / name, command)
            if not command.compiles:
                (self.build / command.output).parent.mkdir(parents=True, exist_ok=True)
                if subprocess.run(command.line, shell=True, cwd=self.build, check=False).returncode:
                    raise SystemExit(f"{name}: failed: {command.line}")
            elif target.exists():
                # Later commands must find this pass's outputs, and not the last one's.
                for file in command.files:
                    if (kept := target / "files" / Path(file).name).exists():
                        shutil.copy(kept, self.build / file)
            else:
                print(f"{name}: {command.output}", file=sys.stderr, flush=True)
                record(command, self.build, target, kiln, env)
                if not kiln and has_process_id(command, target):
                    with self._cache("plans") as planning:
                        seeded = with_kilns_seed(command, self.build, KILN, planning)
                    shutil.rmtree(target)
                    record(seeded, self.build, target, None, env)
                    (target / "seeded").touch()
