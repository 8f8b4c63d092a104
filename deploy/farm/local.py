#!/usr/bin/env python3
"""Runs PostgreSQL, BuildGrid and kiln workers on this machine, on loopback, with all their files in one directory.

Each process has NAME.pid and NAME.log there. Started by root, they run as another user.
"""

import argparse
import json
import os
import pwd
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

HERE = Path(__file__).resolve().parent
PATIENCE_S = 120


class FarmError(Exception):
    pass


@dataclass
class Settings:
    """What `start` decided, for the later commands."""

    port: int
    user: str
    kiln: str
    bgd: list[str]
    postgres: str
    tls: str | None
    jwt_secret: str | None
    worker_flags: list[str]


def wait_for(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def free_port() -> int:
    """Below the range of outgoing connections, one of which could take it while the scheduler restarts."""
    while True:
        port = random.randrange(10000, 30000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def find_program(name: str, *fallbacks: Path) -> Path:
    for place in (name, *map(str, fallbacks)):
        if found := shutil.which(place):
            return Path(found).absolute()
    raise FarmError(f"cannot find {name}")


def with_section(config: str, key: str, value: str) -> str:
    return re.sub(rf"(?m)^{key}:\n(?: .*\n)+", lambda _: f"{key}: {value}\n", config)


class Farm:
    def __init__(self, root: Path, settings: Settings) -> None:
        self.root = root
        self.settings = settings
        self.url = f"{'grpcs' if settings.tls else 'grpc'}://127.0.0.1:{settings.port}"
        self.database_url = f"postgresql://buildgrid@/postgres?host={quote(str(root / 'postgres'))}"

    def own_directory(self, name: str) -> Path:
        """The farm's user gets only these, since root later acts on the settings and pid files beside them."""
        path = self.root / name
        path.mkdir(mode=0o700, exist_ok=True)
        if os.getuid() == 0:
            shutil.chown(path, self.settings.user)
        return path

    def spawn(self, name: str, command: Sequence[str | Path]) -> subprocess.Popen[bytes]:
        identity: dict[str, Any] = {}
        if os.getuid() == 0:
            account = pwd.getpwnam(self.settings.user)
            identity = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        environment = {
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.own_directory("home")),
            "LANG": "C.UTF-8",
            "BUILDGRID_DATABASE": self.database_url,
            "BUILDGRID_BLOBS": str(self.own_directory("blobs")),
        }
        with (self.root / f"{name}.log").open("ab") as log:
            streams: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            try:
                return subprocess.Popen(
                    command, cwd=self.root, env=environment, start_new_session=True, **streams, **identity
                )
            except PermissionError:
                raise FarmError(f"the user {self.settings.user} cannot run {command[0]}") from None

    def log(self, name: str) -> str:
        path = self.root / f"{name}.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def run(self, name: str, command: Sequence[str | Path]) -> None:
        if self.spawn(name, command).wait() != 0:
            raise FarmError(f"{command[0]} failed:\n{self.log(name)[-2000:]}")

    def serve(self, name: str, command: Sequence[str | Path], is_ready: Callable[[str], bool]) -> None:
        """Starts a server and waits for `is_ready`, which is given what it has logged."""
        earlier = len(self.log(name))
        process = self.spawn(name, command)
        (self.root / f"{name}.pid").write_text(f"{process.pid}\n")
        settled = wait_for(lambda: process.poll() is not None or is_ready(self.log(name)[earlier:]), PATIENCE_S)
        if not settled or process.poll() is not None:
            self.stop([name], signal.SIGKILL)
            raise FarmError(f"{name} did not start:\n{self.log(name)[earlier:][-2000:]}")

    def pid_of(self, name: str) -> int | None:
        """None unless it runs. Another process may have its number by now, but will not name this directory."""
        try:
            pid = int((self.root / f"{name}.pid").read_text())
            return pid if bytes(self.root) + b"/" in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        except (OSError, ValueError):
            return None

    def stop(self, names: Sequence[str], first: signal.Signals) -> None:
        for number in (first, signal.SIGKILL):
            for pid in filter(None, map(self.pid_of, names)):
                os.kill(pid, number)
            if wait_for(lambda: not any(map(self.pid_of, names)), PATIENCE_S):
                break
        for name in names:
            (self.root / f"{name}.pid").unlink(missing_ok=True)

    def start_database(self) -> None:
        programs, data = Path(self.settings.postgres), self.own_directory("postgres")
        if not (data / "PG_VERSION").exists():
            self.run("postgres", [programs / "initdb", "-D", data, "-U", "buildgrid", "--auth=trust", "--no-sync"])
        # Only a socket in a private directory. The queue is not worth a disk's delay at each commit.
        options = ["-k", str(data), "-c", "listen_addresses=", "-c", "synchronous_commit=off"]
        self.serve("postgres", [programs / "postgres", "-D", data, *options], lambda log: "ready to accept" in log)
        self.run("scheduler", [*self.settings.bgd, "migrate", "apply", self.database_url])

    def scheduler_config(self) -> str:
        channel: dict[str, Any] = {"address": f"127.0.0.1:{self.settings.port}", "insecure-mode": True}
        if tls := self.settings.tls:
            files = {"tls-server-cert": "server.pem", "tls-server-key": "server.key", "tls-client-certs": "ca.pem"}
            channel |= {"insecure-mode": False, "credentials": {key: f"{tls}/{name}" for key, name in files.items()}}
        config = with_section((HERE / "buildgrid.yml").read_text(), "server", f"[!channel {json.dumps(channel)}]")
        if secret := self.settings.jwt_secret:
            method = {"method": "jwt", "algorithm": "hs256", "secret": secret}
            config = with_section(config, "authorization", json.dumps(method))
        return config

    def start_scheduler(self) -> None:
        config = self.root / "buildgrid.yml"
        config.write_text(self.scheduler_config())
        started = self.own_directory("home") / "started"
        started.unlink(missing_ok=True)
        command = [*self.settings.bgd, "server", "start", "-v", "--pid-file", str(started), str(config)]
        self.serve("scheduler", command, lambda _: started.exists())

    def add_worker(self, flags: Sequence[str]) -> str:
        number = 1
        while (self.root / f"worker-{number}.log").exists():
            number += 1
        name = f"worker-{number}"
        command = [self.settings.kiln, "worker", "--join", self.url, "--name", name]
        command += ["--dir", str(self.own_directory(name))]
        if tls := self.settings.tls:
            command += ["--tls-ca", f"{tls}/ca.pem", "--tls-cert", f"{tls}/client.pem"]
            command += ["--tls-key", f"{tls}/client.key"]
        self.serve(name, [*command, *flags], lambda log: f"joined {self.url}" in log)
        return name

    def stop_all(self) -> None:
        self.stop([path.stem for path in self.root.glob("worker-*.pid")], signal.SIGTERM)
        # Its state is in the database, and it would wait for each client to leave.
        self.stop(["scheduler"], signal.SIGKILL)
        self.stop(["postgres"], signal.SIGINT)


def load(root: Path) -> Farm:
    try:
        return Farm(root, Settings(**json.loads((root / "farm.json").read_text())))
    except FileNotFoundError:
        raise FarmError(f"there is no farm in {root}") from None


def start(root: Path, options: argparse.Namespace, worker_flags: list[str]) -> None:
    if (root / "farm.json").exists() and any(load(root).pid_of(path.stem) for path in root.glob("*.pid")):
        raise FarmError(f"the farm in {root} is running")
    debian_initdbs = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    bin_dir = options.buildgrid and options.buildgrid.absolute() / "bin"
    settings = Settings(
        port=options.port or free_port(),
        user=options.user if os.getuid() == 0 else pwd.getpwuid(os.getuid()).pw_name,
        kiln=str(find_program(options.kiln)) if options.workers else options.kiln,
        bgd=[str(bin_dir / "python"), str(bin_dir / "bgd")] if bin_dir else [str(find_program("bgd"))],
        postgres=str(find_program("initdb", *debian_initdbs).resolve().parent),
        tls=options.tls and str(options.tls.absolute()),
        jwt_secret=options.jwt_secret and str(options.jwt_secret.absolute()),
        worker_flags=worker_flags,
    )
    root.mkdir(parents=True, exist_ok=True)
    (root / "farm.json").write_text(json.dumps(asdict(settings), indent=2) + "\n")
    for old_log in root.glob("worker-*.log"):
        old_log.unlink()  # So that the workers get their old names, and with them their caches.
    farm = Farm(root, settings)
    try:
        farm.start_database()
        farm.start_scheduler()
        for _ in range(options.workers):
            farm.add_worker(worker_flags)
    except BaseException:
        farm.stop_all()
        raise
    print(f"KILN_REMOTE={farm.url}")


def program_path(text: str) -> str:
    return os.path.abspath(text) if "/" in text else text


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Flags after -- go to `kiln worker`.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, purpose in {
        "start": "start everything, and print the KILN_REMOTE to use",
        "add-worker": "start one more worker, with the flags given to `start` unless others follow",
        "restart-scheduler": "kill BuildGrid if it runs, and start it again",
        "stop": "drain the workers and stop everything",
    }.items():
        commands.add_parser(name, help=purpose).add_argument("dir", type=Path)
    option = commands.choices["start"].add_argument
    option("--workers", type=int, default=2, help="default: 2")
    option("--port", type=int, help="default: a free one")
    option("--kiln", type=program_path, default="kiln", help="default: the one on PATH")
    option("--buildgrid", type=Path, metavar="ENV", help="a Python environment with BuildGrid; default: bgd on PATH")
    option("--user", default="nobody", help="whom root runs the farm as; default: nobody")
    option("--tls", type=Path, metavar="DIR", help="mutual TLS with ca.pem, server.pem|key and client.pem|key")
    option("--jwt-secret", type=Path, metavar="FILE", help="require tokens that are signed with this HS256 secret")
    return parser.parse_args(arguments)


def main(arguments: list[str]) -> None:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, worker_flags = parse(arguments[:end]), arguments[end + 1 :]
    root = options.dir.resolve()
    os.umask(0o022)
    if options.command == "start":
        return start(root, options, worker_flags)
    farm = load(root)
    if options.command == "add-worker":
        print(farm.add_worker(worker_flags or farm.settings.worker_flags))
    elif options.command == "restart-scheduler":
        farm.stop(["scheduler"], signal.SIGKILL)
        farm.start_scheduler()
    else:
        farm.stop_all()


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (FarmError, OSError, LookupError) as error:
        sys.exit(f"{Path(__file__).name}: {error}")
