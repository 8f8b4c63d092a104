"""A box whose commands run in a throw-away copy of a root directory, with no network but its own loopback."""

import os
import subprocess
from pathlib import Path

from box import Box
from needs import unavailable

# Its arguments are the root, an empty folder, and the directories to show at their own paths.
ENTER = """
set -e
lower=$1 scratch=$2
shift 2
mount -t tmpfs tmpfs "$scratch"
cd "$scratch"
mkdir lower upper work root
mount --bind "$lower" lower
mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay root
mount -t proc proc root/proc
mount --rbind /dev root/dev
mount -t tmpfs tmpfs root/tmp
for shared; do
  mkdir -p "root$shared"
  mount --bind "$shared" "root$shared"
done
ip link set lo up
cd root
# After a chroot, a worker could make no user namespace.
pivot_root . mnt
umount --lazy /mnt
echo ready
# As the first process it must collect orphans, such as daemons.
exec perl -e '$SIG{CHLD} = "IGNORE"; <STDIN>'
"""


class RootBox(Box):
    """What it changes outside its own directory and `shared` is gone at the end, and so are its processes."""

    def __init__(self, root, lower, shared=()):
        if os.geteuid() != 0:
            unavailable("entering another root directory needs root")
        (root / "box").mkdir()
        (root / "mounts").mkdir()
        super().__init__(root / "box")
        self.env["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
        unshare = ["unshare", "--mount", "--pid", "--net", "--kill-child"]
        self._holder = subprocess.Popen(
            [*unshare, "sh", "-c", ENTER, "sh", lower, root / "mounts", self.root, *shared],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._holder.stdout.readline() == b"ready\n"
        pid = self._holder.pid
        first = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        self.enter = ["/usr/bin/nsenter", f"--target={first}", "--mount", "--pid", "--net", "/usr/bin/env", "-C"]

    def run(self, *command, cwd=None, **options):
        return super().run(*self.enter, cwd or self.work, *command, **options)

    def spawn(self, *command, **options):
        self.started.append(subprocess.Popen([*self.enter, "/", *command], env=self.env, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.stdin.close()
        for process in (*self.started, self._holder):
            process.wait(60)
