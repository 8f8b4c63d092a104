"""The launchers under comparison, each with a cache of its own."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path


class Contender:
    """The bare compiler. Subclasses put a launcher in front of it."""

    name = "bare"

    def __init__(self, program: str | None, cache: Path) -> None:
        self.prefix = [program] if program else []
        self.cache = cache
        self.environment = {**os.environ, **self.variables()}

    def variables(self) -> dict[str, str]:
        return {}

    def ask(self, *arguments: str) -> str:
        command = [*self.prefix, *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True, check=False).stdout

    def version(self) -> str:
        return self.ask("--version").splitlines()[0] if self.prefix else "bare compiler"

    def hits(self) -> int:
        return 0

    def start(self) -> None:
        pass

    def stop(self) -> None:
        pass

    def empty(self) -> None:
        self.stop()
        shutil.rmtree(self.cache, ignore_errors=True)
        self.start()


class Ccache(Contender):
    name = "ccache"

    def variables(self) -> dict[str, str]:
        return {"CCACHE_DIR": str(self.cache)}

    def hits(self) -> int:
        """Direct-mode hits only, which are its fastest."""
        return int(dict(line.split() for line in self.ask("--print-stats").splitlines())["direct_cache_hit"])


class Served(Contender):
    def start(self) -> None:
        self.ask("--start-server")

    def stop(self) -> None:
        self.ask("--stop-server")


class Sccache(Served):
    name = "sccache"

    def variables(self) -> dict[str, str]:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            port = str(free.getsockname()[1])
        return {"SCCACHE_DIR": str(self.cache), "SCCACHE_SERVER_PORT": port, "SCCACHE_IDLE_TIMEOUT": "0"}

    def hits(self) -> int:
        counts = json.loads(self.ask("--show-stats", "--stats-format=json"))["stats"]["cache_hits"]["counts"]
        return sum(count for language, count in counts.items() if language in ("C/C++", "CUDA"))


class Kiln(Served):
    name = "kiln"

    def variables(self) -> dict[str, str]:
        return {"KILN_DIR": str(self.cache)}

    def hits(self) -> int:
        return int(json.loads(self.ask("stats", "--json"))["compiles"]["hit"])

    def peak_memory_mb(self) -> float:
        return int((self._daemon() / "status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        fields = (self._daemon() / "stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def _daemon(self) -> Path:
        for process in Path("/proc").glob("[0-9]*"):
            try:
                if b"\0serve\0--dir\0" + bytes(self.cache) + b"\0" in (process / "cmdline").read_bytes():
                    return process
            except OSError:
                continue
        raise SystemExit("kiln's daemon is not running")
