"""One cache directory in several hands, and in other places."""

import os
import shlex
import shutil
import signal
import stat

import pytest
from box import BINARIES, Box, wait_until
from container import Container
from needs import needs_root
from project import Project
from workers import UNPRIVILEGED, open_directory


@pytest.fixture
def open_box():
    """A box that root and the unprivileged user can both work in."""
    root = open_directory()
    root.chmod(0o755)
    box = Box(root)
    for name in ("kiln", "kilnd"):
        shutil.copy(BINARIES / name, root)
    box.kiln = str(root / "kiln")
    box.other = box.script("as-other", f'exec {shlex.join([*UNPRIVILEGED, box.kiln])} "$@"')
    (root / "log").touch()
    for path in (box.work, root / "tmp", root / "log"):
        path.chmod(0o777)
    yield box
    for daemon in box.daemons():
        os.kill(daemon, signal.SIGKILL)


@needs_root
def test_two_users_each_get_a_store(open_box):
    project = Project(open_box)
    open_box.cache.mkdir()
    open_box.cache.chmod(0o1777)
    for kiln in (open_box.other, open_box.kiln):
        assert project.build(kiln=kiln)["stored"] == 8
    assert len(open_box.daemons()) == 2
    assert len({store.stat().st_uid for store in open_box.cache.glob("store-*")}) == 2
    # Not even root uses or clears another's store.
    open_box.run(open_box.other, "stop")
    open_box.launch("clear")
    open_box.launch("stop")
    assert project.build()["stored"] == 8
    assert project.build(kiln=open_box.other) == {"hit": 8}
    assert project.notices == []
    for kiln in (open_box.other, open_box.kiln):
        project.assert_sound(kiln)


@needs_root
def test_a_user_who_may_not_write_there_compiles_uncached(open_box):
    project = Project(open_box)
    project.build()
    assert project.build(kiln=open_box.other) == {"fallback": 8}
    project.said_once("Permission denied")
    project.assert_sound()


@needs_root
def test_two_containers_see_other_files_under_one_name(box):
    project = Project(box)
    containers = {value: Container(box) for value in (101, 102)}
    for value, container in containers.items():
        project.set_value(value)
        for source in project.sources:
            project.expected(source)
        container.mount("--bind", box.put(f"{value}.h", f"#define VALUE {value}\n"), box.work / "value.h")
    project.set_value(1)
    views = {1: box.kiln} | {value: container.kiln for value, container in containers.items()}

    def build_in(value):
        project.value = value
        return project.build(kiln=views[value])

    assert [build_in(value)["stored"] for value in views] == [8, 8, 8]
    assert [build_in(value)["hit"] for value in views] == [8, 8, 8]
    assert len(box.daemons()) == 3
    # Each daemon now takes the store that another has filled.
    for kiln in views.values():
        box.run(kiln, "stop")
    assert [build_in(value)["stored"] for value in (101, 102, 1)] == [8, 8, 8]
    assert project.notices == []
    assert [project.faults(kiln) for kiln in views.values()] == [[], [], []]


def test_what_departed_containers_left_is_removed(simple):
    simple.launch("start")
    simple.launch("stop")
    (run,) = simple.cache.glob("run-*")
    for name in ("old.daemon", "old.start", "old.socket", "new.daemon"):
        (run / name).touch()
    for path in set(run.iterdir()) - {run / "new.daemon"}:
        os.utime(path, (0, 0))
    simple.cached("gcc -c a.c")
    assert not list(run.glob("old.*"))
    assert len(list(run.glob("*.daemon"))) == 2


def test_a_directory_too_deep_for_a_socket_path(box):
    box.cache = box.root.joinpath(*["déep directory" * 10] * 8)
    box.env["KILN_DIR"] = str(box.cache)
    project = Project(box, sources=24)
    assert project.build(jobs=24)["stored"] == 24
    assert project.notices == [] and len(box.daemons()) == 1
    project.assert_sound()


@pytest.mark.parametrize("was_stopped", [True, False], ids=["after stop", "while running"])
@pytest.mark.parametrize("is_awaited", [False, True], ids=["to a new place", "over a running daemon"])
@pytest.mark.extended
def test_a_cache_that_ci_saved_and_restored(box, was_stopped, is_awaited):
    project = Project(box, kernels=1)
    project.build()
    if was_stopped:
        box.launch("stop")
    # Like a zip file, this keeps no modes, times, sockets or empty directories.
    saved = {path.relative_to(box.cache): path.read_bytes() for path in box.cache.rglob("*") if path.is_file()}
    box.become_new_machine()
    box.cache = box.root / "elsewhere"
    box.env["KILN_DIR"] = str(box.cache)
    if is_awaited:
        box.launch("zero")
    for name, contents in saved.items():
        (box.cache / name).parent.mkdir(parents=True, exist_ok=True)
        (box.cache / name).unlink(missing_ok=True)
        (box.cache / name).write_bytes(contents)
    wait_until(lambda: not box.daemons())
    for source in [*project.sources, "value.h"]:
        text = (box.work / source).read_text()
        (box.work / source).unlink()
        box.put(source, text)
    assert project.build() == {"hit": 9}
    assert project.notices == []
    assert stat.S_IMODE((box.cache / "store-0").stat().st_mode) == 0o700
    project.assert_sound()
