"""The CAS, ByteStream and the action cache, and the directory behind them."""

import os

import pytest
import zstandard
from box import peak_of, wait_until
from worker_client import (
    GATED,
    ZSTD,
    Code,
    client_fixture,  # noqa: F401
    code_of,
    digest_of,
    missing_in,
    name_of,
    open_gates,
    pb,
    refused,
    response_of,
    serve_fixture,  # noqa: F401
    wait_at_gates,
)
from workers import IS_ROOT, NOBODY, open_directory


def unpacked(data):
    return zstandard.ZstdDecompressor().decompressobj().decompress(data)


def file_of(client, digest, kind="blobs"):
    return client.worker.dir / kind / digest.hash[:2] / digest.hash


def overwrite(path, data):
    path.chmod(0o755)
    path.write_bytes(data)


def test_capabilities(client):
    capabilities = client.GetCapabilities()
    cache = capabilities.cache_capabilities
    assert list(cache.supported_compressors) == list(cache.supported_batch_update_compressors) == [ZSTD]
    assert cache.action_cache_update_capabilities.update_enabled and capabilities.execution_capabilities.exec_enabled
    versions = capabilities.low_api_version, capabilities.high_api_version
    assert [(version.major, version.minor) for version in versions] == [(2, 0), (2, 3)]
    assert client.is_serving()


def test_a_server_without_slots_is_only_a_cache(serve):
    client = serve("--slots", "0")
    assert not client.GetCapabilities().execution_capabilities.exec_enabled
    assert client.get(client.put(b"kept")) == b"kept"
    with refused(Code.UNIMPLEMENTED):
        client.run("true")


def test_batches(client):
    plain, text, absent = os.urandom(100), b"text " * 1000, digest_of(b"absent")
    requests = [
        {"digest": digest_of(plain), "data": plain},
        {"digest": digest_of(text), "data": zstandard.compress(text), "compressor": ZSTD},
        {"digest": digest_of(b"")},
        {"digest": absent, "data": b"untrue"},
        {"digest": absent, "data": b"no zstd", "compressor": ZSTD},
        {"digest": absent, "data": b"absent", "compressor": 2},
        {"digest": {"hash": "../format"}},
    ]
    codes = [code_of(part.status) for part in client.BatchUpdateBlobs(requests=requests).responses]
    assert codes == [Code.OK] * 3 + [Code.INVALID_ARGUMENT] * 4
    wrong_size = pb.Digest(hash=digest_of(plain).hash, size_bytes=99)
    digests = [digest_of(plain), digest_of(text), digest_of(b""), absent, wrong_size]
    assert list(client.FindMissingBlobs(blob_digests=digests).missing_blob_digests) == [absent, wrong_size]
    parts = client.BatchReadBlobs(digests=digests).responses
    assert [part.data for part in parts] == [plain, text, b"", b"", b""]
    assert [code_of(part.status) for part in parts] == [Code.OK] * 3 + [Code.NOT_FOUND] * 2
    parts = client.BatchReadBlobs(digests=digests, acceptable_compressors=[ZSTD]).responses
    assert (parts[0].compressor, parts[0].data) == (0, plain)
    assert (parts[1].compressor, unpacked(parts[1].data)) == (ZSTD, text)


def test_a_batch_has_a_limit(client):
    data = os.urandom(client.GetCapabilities().cache_capabilities.max_batch_total_size_bytes)
    request = {"digest": digest_of(data), "data": data}
    assert code_of(client.BatchUpdateBlobs(requests=[request]).responses[0].status) == Code.OK
    assert client.BatchReadBlobs(digests=[digest_of(data)]).responses[0].data == data
    with refused(Code.INVALID_ARGUMENT, "a batch holds"):
        client.BatchUpdateBlobs(requests=[request, {"digest": digest_of(b"x"), "data": b"x"}])
    with refused(Code.INVALID_ARGUMENT, "a batch holds"):
        client.BatchReadBlobs(digests=[digest_of(data), digest_of(b"x")])
    with refused(Code.INVALID_ARGUMENT, "not a SHA-256"):
        client.FindMissingBlobs(blob_digests=[{"hash": "A" * 64}])


def test_streams(client):
    data = os.urandom(1000) * 6000
    name, packed = name_of(digest_of(data)), zstandard.compress(data)
    assert not client.QueryWriteStatus(resource_name=f"uploads/1/blobs/{name}").complete
    assert client.write(f"main/uploads/1/compressed-blobs/zstd/{name}/extra", packed, chunk=100) == len(packed)
    assert client.QueryWriteStatus(resource_name=f"uploads/1/blobs/{name}").complete
    assert client.write(f"uploads/2/compressed-blobs/zstd/{name}", packed) == -1
    assert client.write(f"uploads/3/blobs/{name}", data) == len(data)
    assert client.read(f"other/blobs/{name}") == data
    assert client.read(f"blobs/{name}", read_offset=70_000, read_limit=300_000) == data[70_000:370_000]
    assert client.read(f"blobs/{name}", read_offset=len(data)) == b""
    assert unpacked(client.read(f"compressed-blobs/zstd/{name}", read_offset=5)) == data[5:]
    assert unpacked(client.read(f"compressed-blobs/zstd/{name_of(digest_of(b''))}")) == b""
    for offset in (-1, len(data) + 1):
        with refused(Code.OUT_OF_RANGE):
            client.read(f"blobs/{name}", read_offset=offset)
    with refused(Code.INVALID_ARGUMENT, "read_limit"):
        client.read(f"compressed-blobs/zstd/{name}", read_limit=1)


def test_bad_streams_store_nothing(client):
    digest = digest_of(b"right")
    plain, packed = (f"uploads/1/{kind}/{name_of(digest)}" for kind in ("blobs", "compressed-blobs/zstd"))
    for resource, data in [(plain, b"wrong"), (plain, b"righ"), (packed, zstandard.compress(bytes(1 << 24)))]:
        with refused(Code.INVALID_ARGUMENT):
            client.write(resource, data)
    for parts in (
        [],
        [pb.WriteRequest(resource_name=plain, data=b"right")],
        [pb.WriteRequest(resource_name=plain, write_offset=1, data=b"right", finish_write=True)],
    ):
        with refused(Code.INVALID_ARGUMENT):
            client.Write(iter(parts))
    for name in ["", "blobs/../5", f"blobs/{digest.hash}", f"blobs/{digest.hash}/5x", "compressed-blobs"]:
        with refused(Code.INVALID_ARGUMENT):
            client.read(name)
    with refused(Code.NOT_FOUND):
        client.get(digest)
    assert os.listdir(client.worker.dir / "incoming") == []


def test_a_large_stream_takes_little_memory(serve):
    client = serve("--slots", "0")
    data = bytes(200 << 20)
    assert client.get(client.put(data)) == data
    assert peak_of(client.worker.process.pid) < 120 << 20


def test_a_tree_in_pages(client):
    root = client.put_tree({"a": {"b": {"f": b"1"}}, "twin": {"b": {"f": b"1"}}, "z": {"f": b"2"}})
    (whole,) = client.GetTree(root_digest=root)
    assert len(whole.directories) == 4 and not whole.next_page_token
    first, second = client.GetTree(root_digest=root, page_size=3)
    assert [*first.directories, *second.directories] == list(whole.directories)
    assert list(client.GetTree(root_digest=root, page_token=first.next_page_token)) == [second]
    with refused(Code.NOT_FOUND):
        list(client.GetTree(root_digest=digest_of(b"no root")))
    with refused(Code.INVALID_ARGUMENT):
        list(client.GetTree(root_digest=root, page_token="what"))


@pytest.mark.parametrize("last", ["file", "in tree", "tree", "stdout", "stderr"])
def test_a_result_is_a_hit_only_with_all_its_blobs(client, last):
    blobs = {name: os.urandom(9) for name in ("file", "in tree", "stdout", "stderr")}
    blobs["tree"] = pb.Tree(children=[{"files": [{"digest": digest_of(blobs["in tree"])}]}]).SerializeToString()
    result = pb.ActionResult(
        output_files=[{"path": "f", "digest": digest_of(blobs["file"])}],
        output_directories=[{"path": "d", "tree_digest": digest_of(blobs["tree"])}],
        stdout_digest=digest_of(blobs["stdout"]),
        stderr_digest=digest_of(blobs["stderr"]),
    )
    action = digest_of(last.encode())
    assert client.UpdateActionResult(action_digest=action, action_result=result) == result
    for name in blobs.keys() - {last}:
        client.put(blobs[name])
    with refused(Code.NOT_FOUND):
        client.GetActionResult(action_digest=action)
    client.put(blobs[last])
    assert client.GetActionResult(action_digest=action) == result


def test_inline_contents(client):
    action = client.action("echo a >a; echo b >b; head -c 4000000 /dev/zero >big; echo out", outputs=["a", "b", "big"])
    wishes = {"inline_output_files": ["big", "a"], "inline_stdout": True}
    for result in (client.execute(action, **wishes).result, client.GetActionResult(action_digest=action, **wishes)):
        assert [file.contents for file in result.output_files] == [b"a\n", b"", b""]
        assert result.stdout_raw == b"out\n"

    def update(digest):
        result = {"output_files": [{"path": "f", "digest": digest, "contents": b"inline"}]}
        client.UpdateActionResult(action_digest=action, action_result=result)

    update(digest_of(b"inline"))
    assert client.get(client.GetActionResult(action_digest=action).output_files[0].digest) == b"inline"
    for digest in (digest_of(b"other"), {"hash": "../format"}):
        with refused(Code.INVALID_ARGUMENT):
            update(digest)


def test_the_least_recently_used_go_first(serve):
    client = serve("--max-size", "1MB")
    in_result, asked_for, unused = (client.put(os.urandom(300_000)) for _ in range(3))
    action = digest_of(b"action")
    client.UpdateActionResult(action_digest=action, action_result={"stdout_digest": in_result})
    client.GetActionResult(action_digest=action)
    assert client.has(asked_for)
    newest = client.put(os.urandom(300_000))
    assert [client.has(digest) for digest in (in_result, asked_for, unused, newest)] == [True, True, False, True]
    assert sum(path.stat().st_size for path in client.worker.dir.rglob("*") if path.is_file()) < 1_000_000
    with refused(Code.INVALID_ARGUMENT, "larger than the limit"):
        client.put(bytes(500_001))


def test_inputs_of_a_running_action_stay(serve):
    client = serve("--max-size", "1MB")
    inputs = {name: client.put(os.urandom(400_000)) for name in "ab"}
    running = client.Execute(action_digest=client.action(GATED, inputs))
    wait_at_gates(client, 1)
    with refused(Code.RESOURCE_EXHAUSTED, "in use"):
        client.put(os.urandom(400_000))
    assert all(client.has(digest) for digest in inputs.values())
    open_gates(client)
    assert code_of(response_of(running).status) == Code.OK
    assert client.has(client.put(os.urandom(400_000)))


def test_a_restart_keeps_what_is_whole(serve):
    client = serve()
    kept, damaged = client.action("echo kept"), client.action("echo damaged")
    client.execute(kept), client.execute(damaged)
    rotten, deleted = client.put(b"rotten"), client.put(b"deleted")
    client.worker.kill()
    overwrite(file_of(client, rotten), b"ROTTEN")
    result = file_of(client, damaged, "results")
    overwrite(result, result.read_bytes()[:-1] + b"\x7f" if result.read_bytes()[-1] != 0x7F else b"")

    client = serve()
    file_of(client, deleted).unlink()
    assert client.execute(kept).cached_result and not client.execute(damaged).cached_result
    lost = sorted(map(name_of, [rotten, deleted]))
    assert missing_in(client.run("true", {"a": rotten, "b": deleted})) == lost
    assert not client.has(rotten) and not client.has(deleted)
    assert client.printed("cat a b", {"a": b"rotten", "b": b"deleted"}) == "rottendeleted"


def test_a_restart_keeps_the_order_of_use_and_a_lower_limit(serve):
    client = serve("--slots", "0")
    digests = [client.put(os.urandom(400_000)) for _ in range(3)]
    assert client.worker.stop() == 0
    for age, digest in enumerate(digests):
        os.utime(file_of(client, digest), (1000 + age, 1000 + age))
    client = serve("--slots", "0")
    assert client.has(digests[0]) and client.worker.stop() == 0
    client = serve("--slots", "0", "--max-size", "1MB")
    assert [client.has(digest) for digest in digests] == [True, False, True]


def test_directories_that_a_worker_leaves_alone(serve):
    first = serve()
    assert "another worker uses" in serve.refusal()
    first.worker.kill()
    (first.worker.dir / "format").write_text("kiln worker 2\n")
    assert "format that this worker does not know" in serve.refusal()
    foreign = open_directory()
    (foreign / "actions").mkdir()
    assert "is not empty" in serve.refusal("--dir", foreign)
    assert os.listdir(foreign) == ["actions"]


@pytest.mark.skipif(not IS_ROOT, reason="mounting a small disk needs root")
def test_a_full_disk(serve):
    disk = open_directory()
    mount = f'mount -t tmpfs -o size=4m,uid={NOBODY} disk "$0" && exec "$@"'
    client = serve("--dir", disk, wrapper=["unshare", "--mount", "sh", "-c", mount, disk])
    with refused(Code.RESOURCE_EXHAUSTED, "No space"):
        for _ in range(5):
            client.put(os.urandom(1 << 20))
    assert client.has(client.put(os.urandom(1 << 20)))
    client.fail(Code.RESOURCE_EXHAUSTED, "full disk", "head -c 5000000 /dev/zero >out")
    wait_until(lambda: not os.listdir(f"/proc/{client.worker.process.pid}/root{disk}/actions"))
    assert client.printed("echo recovered") == "recovered\n"
