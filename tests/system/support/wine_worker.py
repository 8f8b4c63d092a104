"""Starts `kilnd.exe worker` under Wine. KILN_WINDOWS_KILND names another build than the usual one."""

import os
import re
import signal
from pathlib import Path

from box import wait_until
from wine_box import BINARIES

KILND = Path(os.environ.get("KILN_WINDOWS_KILND", BINARIES / "kilnd.exe"))


class WineWorker:
    """A worker of a WineBox, which offers the toolchains on the box's PATH unless the flags say otherwise.

    Without --join it listens on a free port, is ready on return, and has .port and .url. Workers of one box
    share .dir unless they have a --dir. A Path among the flags becomes a Windows path.
    """

    def __init__(self, box, *flags, env=None):
        flags = list(flags)
        if "--listen" not in flags and "--join" not in flags:
            flags += ["--listen", "127.0.0.1:0"]
        if "--dir" not in flags:
            flags += ["--dir", box.root / "worker"]
        self.dir = flags[flags.index("--dir") + 1]
        self.running = box.start(KILND, "worker", *flags, env=env, cwd=box.root)
        self.process = self.running.process
        if "--listen" in flags:
            self.port = int(wait_until(self._port, 120))
            self.url = f"{'grpcs' if '--tls-cert' in flags else 'grpc'}://127.0.0.1:{self.port}"

    def printed(self):
        return b"".join(self.running.output()).decode()

    def _port(self):
        assert self.process.poll() is None, self.printed()
        found = re.search(r"(?m)^listening on \S+:(\d+)\r?\n", self.printed())
        return found and found[1]

    def press_ctrl_c(self):
        self.process.send_signal(signal.SIGINT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
