"""Faults that no caller hears of are in the daemon's and the worker's logs."""

import shutil
import socket

from box import wait_until
from workers import Worker


def daemon_log(box):
    path = box.cache / "store-0/daemon.log"
    return path.read_text() if path.exists() else ""


def test_a_healthy_daemon_logs_nothing(simple):
    simple.cached("gcc -c a.c")
    assert simple.launch("stop").returncode == 0
    assert daemon_log(simple) == ""


def test_a_port_in_use_and_a_journal_that_cannot_be_written(simple):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        simple.env["KILN_HTTP_PORT"] = str(taken.getsockname()[1])
        simple.cached("gcc -c a.c")
    assert "cannot serve the dashboard" in daemon_log(simple)

    simple.stats()
    journal = simple.cache / "store-0/journal"
    shutil.rmtree(journal)
    journal.touch()
    simple.repeat()
    wait_until(lambda: "cannot write the journal" in daemon_log(simple))


def test_a_farm_that_is_down(simple):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        simple.use_farm(f"grpc://127.0.0.1:{unused.getsockname()[1]}", remote_token="s3cret")
        (notice,) = simple.check_and_listen("gcc -c a.c")
    assert notice in daemon_log(simple) and "s3cret" not in daemon_log(simple)


def test_a_worker_keeps_what_it_says(box):
    with Worker(box.root, "--toolchain", shutil.which("true")) as worker:
        assert "found no programs of" in (worker.dir / "worker.log").read_text()
