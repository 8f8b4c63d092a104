"""A mount namespace of its own, as a container has."""

import shlex
import subprocess
from pathlib import Path


class Container:
    """`kiln` is a launcher that runs inside, in the box's directory. It ends with the box."""

    def __init__(self, box):
        self.box = box
        holder = subprocess.Popen(["unshare", "--mount", "sh", "-c", "echo; exec sleep 3600"], stdout=subprocess.PIPE)
        box.started.append(holder)
        assert holder.stdout.readline()
        self.root = Path(f"/proc/{holder.pid}/root")
        self.enter = ["nsenter", f"--target={holder.pid}", "--mount", "env", f"--chdir={box.work}"]
        self.kiln = str(box.script(f"in-{holder.pid}", f'exec {shlex.join([*self.enter, box.kiln])} "$@"'))

    def mount(self, *arguments):
        result = self.box.run(*self.enter, "mount", *arguments)
        assert result.returncode == 0, result.stderr

    def path(self, inside):
        return self.root / inside.relative_to("/")
