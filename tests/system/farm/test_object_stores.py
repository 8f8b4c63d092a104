"""Holds each back end to tests/contract, against real servers."""

import pytest
from box import BINARIES
from outside_servers import BazelWorker, BuildGrid, SeaweedS3
from workers import Worker


def check_contract(box, url, prefix=(), **variables):
    result = box.run(
        *prefix, BINARIES / "object_store_contract", env={**box.env, **variables, "KILN_CONTRACT_URL": url}
    )
    assert result.returncode == 0, result.stdout.decode()
    assert b"[  PASSED  ] 0" not in result.stdout


def test_kilns_own_server(box):
    with Worker(box.root, "--slots", "0", "--no-toolchains") as server:
        check_contract(box, server.url)


@pytest.mark.extended
def test_a_bucket(box):
    with SeaweedS3(box.root) as server:
        check_contract(box, f"s3://{server.bucket}/team", **server.read_write)


@pytest.mark.extended
def test_buildgrid(box):
    with BuildGrid(box.root / "grid", worker_flags=["--no-toolchains"]) as server:
        check_contract(box, server.url)


@pytest.mark.extended
def test_bazels_worker(box):
    with BazelWorker(box.root) as server:
        check_contract(box, server.url, server.prefix, KILN_CONTRACT_KEEPS_FIRST_RESULT="1")
