"""Front ends stay paused behind a file's headers, and each edit resumes copies of them."""

import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest
from box import TOOLKITS, is_running, wait_until

SOURCE = '#include "scale.cuh"\n%s__global__ void %s(float* out) { *out = scaled(%s); }\n'
HEADER = "__device__ inline float scaled(float x) { int unused; return x * %d; }\n"
BOTH = {"cudafe++", "cicc"}


class Loop:
    """Edits a.cu, and compares each compile with the bare one."""

    def __init__(self, box, nvcc="nvcc"):
        self.box, self.line, self.number = box, f"{nvcc} -MD -c a.cu", 0
        box.env["KILN_JOBS"] = "2"
        box.put("scale.cuh", HEADER % 2)

    def write(self, value=None, name="kernel", before=""):
        self.number += 1
        self.box.put("a.cu", SOURCE % (before, name, value or self.number))

    def edit(self, expected="miss: [^;]*; stored", **changes):
        """Returns the tools that were resumed."""
        self.write(**changes)
        self.box.check(self.line, expected)
        return self.resumed()

    def resumed(self):
        return {step["tool"].removesuffix("_fingerprint") for step in self.box.last_steps("a.cu") if step["resumed"]}

    def warm_up(self):
        for _ in range(2):
            self.write()
            assert self.box.launch(self.line).returncode == 0
        assert len(self.paused()) == 2
        return self

    def paused(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            try:
                is_tool = (process / "comm").read_text().strip() in BOTH
                if is_tool and f"KILN_DIR={self.box.cache}\0".encode() in (process / "environ").read_bytes():
                    found.append(int(process.name))
            except OSError:
                continue
        return found


@pytest.fixture
def loop(box):
    return Loop(box).warm_up()


@pytest.mark.parametrize("nvcc", TOOLKITS)
def test_the_first_edit_pauses_and_further_ones_resume(box, nvcc):
    loop = Loop(box, nvcc)
    assert (loop.edit(), loop.paused()) == (set(), [])
    assert loop.edit() == set()
    paused = loop.paused()
    assert loop.edit() == BOTH
    assert b"unused" in box.bare["stderr"]  # It was printed before the pause.
    assert "cudafe++" in loop.edit("miss: [^;]*; failed", value="missing")
    assert loop.edit(name="renamed") == BOTH  # And so has another module id.
    assert loop.paused() == paused
    box.repeat()
    assert not list((box.root / "tmp").iterdir())

    box.launch("stop")
    wait_until(lambda: not loop.paused())


def test_a_copy_that_is_called_off_at_once_leaves_its_tool_paused(loop):
    """An error ends cudafe++ within milliseconds, at times before cicc's copy has made a call."""
    paused = loop.paused()
    for _ in range(15):
        loop.write(value="missing")
        assert loop.box.launch(loop.line).returncode != 0
        assert loop.paused() == paused


def test_an_edit_before_the_pause_point_moves_it(loop):
    for factor, resumed in ((3, set()), (4, BOTH)):
        loop.box.put("scale.cuh", HEADER % factor)
        loop.box.check(loop.line, "miss: [^;]*; stored")
        assert loop.resumed() == resumed
    assert loop.edit() == BOTH
    wait_until(lambda: len(loop.paused()) == 2)


def test_they_hold_nothing_of_the_build_and_are_the_kernels_first_victims(loop):
    for tool in loop.paused():
        held = [os.readlink(link) for link in (Path(f"/proc/{tool}/cwd"), *Path(f"/proc/{tool}/fd").iterdir())]
        assert all(re.match(r"/$|socket:|anon_inode:seccomp|/memfd:", target) for target in held), held
        assert Path(f"/proc/{tool}/oom_score_adj").read_text() == "1000\n"


@pytest.mark.parametrize(
    "change",
    [
        lambda: os.umask(0o077),
        lambda: os.nice(1),
        lambda: resource.setrlimit(resource.RLIMIT_AS, (1 << 40, 1 << 40)),
        lambda: os.environ.update(UNHEARD_OF="1"),
    ],
    ids=["umask", "priority", "limit", "variable"],
)
def test_they_serve_only_a_caller_with_the_same_surroundings(loop, change):
    def in_launcher():
        os.environ.clear()
        os.environ.update(loop.box.env)
        change()

    loop.write()
    assert loop.box.launch(loop.line, env=None, preexec_fn=in_launcher).returncode == 0
    assert loop.resumed() == set()


def test_a_builds_bookkeeping_is_no_difference(loop):
    loop.box.env |= {"MAKEFLAGS": "s", "KILN_BUILD": "another:/"}
    assert loop.edit() == BOTH


def test_their_inputs_count(box):
    library = box.put("lib/libm.so.6", "")
    shutil.copy(box.run("gcc", "-print-file-name=libm.so.6").stdout.decode().strip(), library)
    box.env["LD_LIBRARY_PATH"] = str(library.parent)
    loop = Loop(box).warm_up()
    assert loop.edit() == BOTH
    for expected in ("miss", "hit"):
        if expected == "miss":
            library.rename(box.root / "old")
            library.write_bytes((box.root / "old").read_bytes() + b"\0")
        box.runs()
        box.repeat(expected)
        assert box.runs()["cicc"] == (expected == "miss")
        assert "cicc" not in loop.resumed()


def test_a_tool_that_was_killed_or_stopped_means_a_fresh_run(loop):
    killed, stopped = loop.paused()
    os.kill(killed, signal.SIGKILL)
    os.kill(stopped, signal.SIGSTOP)
    assert loop.edit() == set()
    os.kill(stopped, signal.SIGCONT)
    assert loop.edit() == BOTH


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_launcher_that_is_ended_leaves_no_copy_running(loop, how):
    slow = "constexpr long sum(int n) { return n < 2 ? 1 : sum(n - 1) + sum(n - 2); }\n"
    loop.write(before=slow + "".join(f"const long n{n} = sum(22) + {n};\n" for n in range(20000)))
    before = set(loop.paused())
    launcher = loop.box.start(loop.line)
    copies = wait_until(lambda: set(loop.paused()) - before)
    launcher.send_signal(how)
    assert launcher.wait(30) == -how
    wait_until(lambda: not any(map(is_running, copies)))
    loop.edit()


def test_a_module_id_from_a_seed_is_never_that_of_an_earlier_edit(box):
    """Without a global symbol, the id comes from an argument that changes with each edit."""
    ids = set()
    for number in range(4):
        box.put(
            "a.cu",
            f"namespace {{ __global__ void k(int* out) {{ *out = {number}; }} void* volatile use = (void*)k; }}\n",
        )
        assert box.launch("nvcc -rdc=true -c a.cu").returncode == 0
        ids |= set(re.findall(rb"__fatbinwrap_\w+", box.run("nm", "a.o").stdout))
    assert len(ids) == 4


@pytest.mark.parametrize("setting", [{"KILN_PAUSE_TOOLS": "0"}, {"KILN_MAX_MEMORY": "20M"}])
def test_none_stays_against_the_settings(box, setting):
    loop = Loop(box)
    box.env |= setting
    for _ in range(2):
        loop.edit()
    assert loop.paused() == []


def test_they_give_way_to_a_compile_that_needs_the_memory(loop):
    loop.box.put("b.c", "int b;\n")
    assert loop.box.launch("gcc -c b.c", env=loop.box.env | {"KILN_MAX_MEMORY": "500M"}).returncode == 0
    wait_until(lambda: not loop.paused())


def test_an_idle_daemon_exits_and_takes_them_along(box):
    box.env["KILN_IDLE_TIMEOUT"] = "5"
    loop = Loop(box).warm_up()
    wait_until(lambda: not loop.paused() and not box.daemons())
