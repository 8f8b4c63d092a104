"""Directories that the release at commit 6be7378 wrote. docs/testing.md says how the archive was made."""

import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from worker_client import Client, digest_of
from workers import IS_ROOT, NOBODY, Worker, home_of

ARCHIVE = Path(__file__).with_name("format-1.tar.gz")
LINE = "/usr/bin/gcc -c a.c"


@pytest.fixture
def released(box):
    """The archive's result of LINE is stale: that release did not notice the change to tmpxft_table."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(box.root, filter="data")
    box.env.update(KILN_BASE_DIR=str(box.work), NIX_CONFIG="made-up-secret-2")
    return box


def blobs_in(directory):
    return {path for path in directory.glob("store-0/blobs/*/*")}


def test_a_cache_opens_whole_but_serves_no_old_result(released):
    blobs = blobs_in(released.cache)
    statistics = released.stats()
    assert (statistics["compiles"]["hit"], statistics["compiles"]["miss"]) == (1, 2)
    assert b'max_size = "1G"' in released.launch("config").stdout
    history = released.launch("explain a.c").stdout
    assert b"a.c" in history and b"made-up-secret" not in history + released.launch("explain --json").stdout
    assert released.launch("verify").returncode == 0

    released.check(LINE, "miss: new_command; stored")
    assert [change["kind"] for change in json.loads(released.launch("explain --json a.c").stdout)["changes"]] == [
        "upgrade"
    ]
    released.repeat()
    assert released.launch("verify").returncode == 0
    assert blobs and blobs < blobs_in(released.cache)


def test_old_results_go_by_ordinary_eviction(released):
    blobs = blobs_in(released.cache)
    released.env["KILN_MAX_SIZE"] = "1M"
    released.put("large.c", '__asm__(".incbin \\"large\\"");\n')
    for _ in range(8):
        (released.work / "large").write_bytes(os.urandom(200_000))
        released.check("gcc -c large.c", "miss.*; stored")
    assert released.launch("verify").returncode == 0
    assert not blobs & blobs_in(released.cache)


def test_a_server_opens_whole_but_no_old_result_is_fetched(released, tmp_path):
    store = shutil.move(released.root / "worker", home_of(tmp_path / "server") / "store")
    for path in [Path(store), *Path(store).rglob("*")] if IS_ROOT else []:
        os.chown(path, NOBODY, NOBODY)
    shutil.rmtree(released.cache)
    with Worker(tmp_path / "server") as worker:
        assert Client(worker).has(digest_of((released.work / "stale.o").read_bytes()))
        released.use_farm(worker.url, jobs=0)
        released.check(LINE, "miss: new_command; on a worker; stored")
        assert b"made-up-secret" not in released.launch("explain a.c").stdout
