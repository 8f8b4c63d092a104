"""What must not be stored, shown or sent, and whose settings count."""

import json
import os
import shutil
import socket
import subprocess

import pytest
from needs import needs_root, require
from workers import NOBODY, Worker

SECRET = "made-up-secret"


def stored_bytes(directory):
    require(shutil.which("zstd"), "zstd")
    files = [path for path in directory.rglob("*") if path.is_file()]
    return b"".join(subprocess.run(["zstd", "-dcf", path], capture_output=True).stdout for path in files)


@pytest.fixture
def worker(simple, tmp_path):
    with Worker(tmp_path / "worker") as worker:
        simple.use_farm(worker.url, jobs=0)
        yield worker


def test_unknown_variables_reach_no_store_and_no_worker(simple, worker):
    simple.env["KILN_EXTRA_VARIABLES"] = "LICENCE"
    simple.put("my.specs", "*cpp:\n+ -DKEY=%:getenv(BOARD_KEY _)\n")
    cases = [(name, "", "on a worker") for name in ("NIX_CONFIG", "CLANG_MIRROR_PASSWORD", "GCC_TOKEN")]
    cases += [("LICENCE", "", "here: it may read LICENCE"), ("BOARD_KEY", "-specs=my.specs", "here: it may read BOARD")]
    for name, option, place in cases:
        for number in "12":
            simple.env[name] = SECRET + number
            simple.check(f"gcc {option} -c a.c", f"miss: [^;]*; {place}.*; stored")
        explanation = simple.launch("explain a.c").stdout.decode()
        assert name in explanation and SECRET not in explanation
        del simple.env[name]
    simple.launch("stop")
    for directory in (simple.cache, worker.dir):
        kept = stored_bytes(directory)
        assert b"NIX_CONFIG=#" in kept and SECRET.encode() not in kept


def test_a_shared_cache_holds_no_macros_values(simple, worker):
    simple.env["KILN_REMOTE_EXECUTE"] = "0"
    simple.cached(f"gcc -DKEY={SECRET}1 -c a.c")
    simple.become_new_machine()
    kept = stored_bytes(worker.dir)
    assert b"-DKEY=#" in kept and SECRET.encode() not in kept
    simple.check(f"gcc -DKEY={SECRET}2 -c a.c")
    assert "-DKEY=#" in simple.launch("explain a.c").stdout.decode()


@needs_root
@pytest.mark.parametrize("way", ["owner", "mode", "group", "link", "own"])
def test_settings_in_the_cache_directory_count_only_if_they_are_the_users(simple, way):
    simple.cache.mkdir()
    file = simple.cache / "kiln.toml"
    if way == "link":
        file.symlink_to(simple.root / "elsewhere.toml")
    file.write_text('max_size = "7G"\n')
    file.chmod({"mode": 0o666, "group": 0o664, "own": 0o664}.get(way, 0o644))
    os.chown(file, NOBODY if way in ("owner", "link") else 0, 4242 if way == "group" else 0, follow_symlinks=False)
    assert (b'max_size = "7G"' in simple.launch("config").stdout) == (way == "own")
    notices = simple.check_and_listen("gcc -c a.c")
    assert ["is ignored" in notice for notice in notices] == ([] if way == "own" else [True])


@pytest.fixture
def listener():
    """It is on loopback. 0.0.0.0 leads there too, but kiln cannot know that."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def was_called(listener):
    try:
        listener.accept()[0].close()
    except BlockingIOError:
        return False
    return True


@pytest.mark.parametrize("allowed", [False, True])
@pytest.mark.parametrize("scheme", ["grpc", "s3"])
def test_no_token_travels_in_clear_beyond_loopback(simple, listener, scheme, allowed):
    address = f"0.0.0.0:{listener.getsockname()[1]}"
    simple.use_farm(f"grpc://{address}" if scheme == "grpc" else "s3://bucket", remote_timeout_ms=300)
    simple.env.update(KILN_REMOTE_TOKEN=SECRET, KILN_REMOTE_ALLOW_INSECURE=str(allowed), AWS_SESSION_TOKEN=SECRET)
    simple.env.update(AWS_ENDPOINT_URL=f"http://{address}", AWS_ACCESS_KEY_ID="a", AWS_SECRET_ACCESS_KEY="b")
    (notice,) = simple.check_and_listen("gcc -c a.c")
    findings = [check["finding"] for check in json.loads(simple.launch("doctor --json gcc").stdout)["checks"]]
    simple.launch("stats --server")
    assert ("remote_allow_insecure" in notice, any("unencrypted" in line for line in findings)) == (not allowed,) * 2
    assert was_called(listener) == allowed


def test_no_proxy_takes_a_token_off_loopback(simple, worker, listener):
    simple.env.update(KILN_REMOTE_TOKEN=SECRET, http_proxy=f"http://127.0.0.1:{listener.getsockname()[1]}")
    simple.check("gcc -c a.c", ".*on a worker")
    assert not was_called(listener)
