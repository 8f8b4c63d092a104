"""Cache directories that are full, read-only, deleted, damaged or of a later format."""

import os
import shutil
import signal

import pytest
from box import is_running, wait_until
from container import Container
from needs import needs_root
from project import Project


def on_small_disk(box, size):
    container = Container(box)
    box.cache.mkdir()
    container.mount("-t", "tmpfs", "-o", f"size={size}", "tmpfs", box.cache)
    box.kiln = container.kiln
    return container


def fill(path):
    with pytest.raises(OSError, match="No space"), path.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def flip_a_bit(path, random):
    data = bytearray(path.read_bytes())
    data[random.randrange(len(data))] ^= 1 << random.randrange(8)
    path.write_bytes(data)


def truncate(path, random):
    os.truncate(path, random.randrange(path.stat().st_size))


def overwrite(path, random):
    path.write_bytes(random.randbytes(path.stat().st_size))


def delete(path, _random):
    path.unlink()


@needs_root
def test_a_disk_smaller_than_the_limit_keeps_the_newest_results(box):
    project = Project(box, object_size=500_000)
    disk = on_small_disk(box, "30m").path(box.cache)
    for value in range(10):
        project.set_value(value)
        project.build(jobs=1)
    project.said_once("nearly full")
    assert project.build() == {"hit": 8}
    assert shutil.disk_usage(disk).free > 2_000_000
    project.assert_sound()


@needs_root
@pytest.mark.parametrize("is_running", [True, False], ids=["running", "stopped"])
def test_a_disk_that_something_else_fills(box, is_running):
    project = Project(box)
    hog = on_small_disk(box, "30m").path(box.cache) / "hog"
    project.build()
    if not is_running:
        box.launch("stop")
    for value in (2, 3, 1):
        fill(hog)
        project.set_value(value)
        project.build()
    assert any("No space left" in notice for notice in project.notices)
    assert len(project.notices) <= 2
    hog.unlink()
    project.set_value(4)
    wait_until(lambda: project.build()["hit"] == 8)
    project.assert_sound()


@needs_root
def test_a_read_only_directory(box):
    project = Project(box)
    project.build()
    box.launch("stop")
    container = Container(box)
    container.mount("--bind", "-o", "ro", box.cache, box.cache)
    assert project.build(kiln=container.kiln) == {"fallback": 8}
    project.said_once("Read-only file system")
    container.mount("-o", "remount,bind,rw", box.cache)
    assert project.build(kiln=container.kiln) == {"hit": 8}
    project.assert_sound(container.kiln)


@pytest.mark.parametrize("part", ["", "store-0", "store-0/index", "store-0/blobs", "store-0/scratch", "format"])
def test_deletion_in_mid_build(box, part):
    project = Project(box)
    project.build()
    with project.building():
        for _ in range(3):
            goal = project.compiles + project.random.randrange(5, 20)
            wait_until(lambda goal=goal: project.compiles >= goal)
            box.run("rm", "-rf", box.cache / part)
    # Until its next look, the old daemon answers from the files that it has open.
    index = box.cache / "store-0/index/CURRENT"
    wait_until(lambda: project.build()["hit"] == 8 and index.exists() and len(box.daemons()) == 1)
    project.assert_sound()


@pytest.mark.parametrize("damage", [flip_a_bit, truncate, overwrite, delete])
def test_damaged_blobs_are_compiled_again(box, damage):
    project = Project(box, sources=15, kernels=1)
    project.build()
    for _ in range(2):
        for blob in sorted((box.cache / "store-0/blobs").glob("*/*")):
            if project.random.random() < 0.4 and blob.stat().st_size != 0:
                damage(blob, project.random)
        assert project.build()["miss"] > 0
    assert project.notices == []
    # A build mends only the blobs that it needs.
    assert all(fault.endswith("is damaged") for fault in project.faults())
    project.assert_sound()


@pytest.mark.parametrize("damage", [flip_a_bit, truncate, overwrite, delete])
@pytest.mark.parametrize("files", ["CURRENT", "MANIFEST-*", "*.sst", "*.log"])
def test_a_damaged_index_needs_no_one_to_mend_it(box, files, damage):
    project = Project(box, sources=4)
    project.build()
    box.launch("stop")
    project.set_value(2)
    project.build()
    (daemon,) = box.daemons()
    os.kill(daemon, signal.SIGKILL)
    wait_until(lambda: not is_running(daemon))
    (*_, victim) = sorted((box.cache / "store-0/index").glob(files))
    damage(victim, project.random)
    for value in (1, 2):
        project.set_value(value)
        assert "fallback" not in project.build()
    if project.notices:
        project.said_once("starts empty")
    project.assert_sound()


def test_damage_that_a_running_daemon_meets(box):
    project = Project(box, sources=60, object_size=100)
    project.build()
    box.launch("stop")
    box.launch("start")
    for table in (box.cache / "store-0/index").glob("*.sst"):
        with table.open("r+b") as file:
            file.write(bytes(table.stat().st_size))
    assert "fallback" not in project.build()
    project.said_once("starts empty: the cache's index was damaged")
    project.assert_sound()


def test_a_later_format_is_left_untouched(box):
    project = Project(box)
    box.cache.mkdir()
    (box.cache / "format").write_text("2\n")
    before = box.cache.stat().st_mtime_ns
    project.build()
    project.said_once("has format 2, and this kiln knows 1")
    for command in ("clear", "stats", "verify", "start", "doctor gcc"):
        result = box.launch(command)
        assert result.returncode == 1 and b"has format 2" in result.stdout + result.stderr
    assert box.cache.stat().st_mtime_ns == before and (box.cache / "format").read_text() == "2\n"


def test_a_format_file_that_a_power_cut_left_empty(box):
    project = Project(box)
    project.build()
    box.launch("stop")
    (box.cache / "format").write_text("")
    assert project.build() == {"hit": 8}
    assert (box.cache / "format").read_text() == "1\n"
