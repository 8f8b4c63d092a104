"""The stated limits of response files and of a worker, with the product under a cap on its memory.

Past a limit the work would be endless or huge, so the timeouts of Box and Client are the cap on time.
"""

import os
import resource
import shutil

import pytest
from box import BINARIES, peak_of, wait_until
from worker_client import (
    GATED,
    Code,
    code_of,
    digest_of,
    name_of,
    pb,
    refused,
    serve_fixture,  # noqa: F401
)

MIB = 1 << 20
# How each compiler is told of a response file, and a command's source.
SPELLINGS = {"gcc": ("@", "a.c"), "clang-cl": ("@", "a.c"), "nvcc": ("-optf ", "a.cu")}


def cap(megabytes, threads):
    """The kernel counts each thread's whole stack as data, used or not."""
    return [shutil.which("prlimit"), f"--data={(megabytes + 8 * threads) * MIB}", f"--stack={8 * MIB}:"]


class Command:
    """Runs a stand-in for the compiler, since a real one would follow every response file."""

    def __init__(self, box, compiler):
        self.box = box
        self.mark, source = SPELLINGS[compiler]
        box.put(source, "")
        box.kiln = str(box.script("capped", f'exec {" ".join(cap(512, 80))} {BINARIES}/kiln "$@"'))
        self.line = f"{box.script(f'bin/{compiler}', 'echo ran; exit 3')} -c {source} {self.mark}0"

    def put(self, number, *named, text=""):
        self.box.put(str(number), text + "".join(f" {self.mark}{other}" for other in named))

    def chain(self, length, times=1):
        for number in range(length - 1):
            self.put(number, *[number + 1] * times)
        self.put(length - 1, text="-DLAST")

    def outcome(self):
        result = self.box.launch(self.line)
        assert (result.returncode, result.stdout, result.stderr) == (3, b"ran\n", b"")
        (daemon,) = self.box.daemons()
        assert resource.prlimit(daemon, resource.RLIMIT_DATA)[0] != resource.RLIM_INFINITY
        return self.box.outcomes()[-1]

    def is_within_limits(self):
        return self.outcome().startswith("miss")

    def refusal(self):
        outcome = self.outcome()
        assert outcome.startswith("bypass: response_file"), outcome
        return outcome


@pytest.fixture(params=SPELLINGS)
def command(box, request):
    return Command(box, request.param)


def test_response_files_nest_32_deep(command):
    command.chain(32)
    assert command.is_within_limits()
    command.chain(33)
    assert "over 32 deep" in command.refusal()


def test_a_response_file_that_names_itself_twice(command):
    command.put(0, 0, 0)
    assert "over 32 deep" in command.refusal()


def test_a_command_has_1000_response_files(command):
    command.put(1)
    command.put(0, *[1] * 999)
    assert command.is_within_limits()
    command.put(0, *[1] * 1000)
    assert "over 1000 files" in command.refusal()
    command.chain(32, times=2)
    assert "over 1000 files" in command.refusal()


def test_response_files_hold_16_mib(command):
    command.put(1, text="-DX".ljust(MIB - 100))
    command.put(0, *[1] * 16)
    assert command.is_within_limits()
    command.put(0, *[1] * 17)
    assert "over 16 MiB in all" in command.refusal()
    with open(command.box.work / "0", "w") as sparse:
        sparse.truncate(1 << 40)
    assert "the limit is 16777216 bytes" in command.refusal()


def test_a_command_with_100000_arguments(command):
    command.put(0, text=" ".join(f"-I dir{number}" for number in range(50_000)))
    assert command.is_within_limits()


@pytest.fixture
def capped(serve):
    """A client of a worker that has 1 GiB, and must still work afterwards."""
    client = serve("--slots", "1", wrapper=cap(1024, 64))
    yield client
    client.succeed("true")


def test_a_request_has_16_mib(capped):
    data = bytes(16 * MIB)
    with refused(Code.RESOURCE_EXHAUSTED, "larger than max"):
        capped.write(f"uploads/1/blobs/{name_of(digest_of(data))}", data, chunk=len(data))
    assert capped.write(f"uploads/1/blobs/{name_of(digest_of(data))}", data, chunk=len(data) - 200) == len(data)
    with refused(Code.INVALID_ARGUMENT, "longer than 8192"):
        capped.read("/" * (16 * MIB - 200))


def test_a_stored_message_has_16_mib(capped):
    large = capped.put(bytes(16 * MIB + 1))
    capped.fail(Code.INVALID_ARGUMENT, "a message's limit", "true", large)
    response = capped.execute(capped.put(pb.Action(command_digest=large, input_root_digest=digest_of(b""))))
    assert code_of(response.status) == Code.INVALID_ARGUMENT and "a message's limit" in response.status.message
    with refused(Code.INVALID_ARGUMENT, "a message's limit"):
        capped.execute(large)
    with refused(Code.INVALID_ARGUMENT, "no Directory"):
        list(capped.GetTree(root_digest=large))


def field(number, content=b""):
    return bytes([number << 3 | 2, len(content)]) + content


@pytest.mark.parametrize("method", ["BatchReadBlobs", "BatchUpdateBlobs"])
def test_a_batch_of_millions_of_empty_entries(capped, method):
    with refused(Code.INVALID_ARGUMENT, "at most 250000 blobs"):
        path = f"/build.bazel.remote.execution.v2.ContentAddressableStorage/{method}"
        capped.channel.unary_unary(path)(field(2) * (8 * MIB), timeout=300)


@pytest.mark.parametrize("entry", [field(1), field(15), field(1, field(15) * 63)], ids=["file", "unknown", "nested"])
def test_a_stored_message_of_millions_of_entries_is_not_parsed(capped, entry):
    directory = capped.put(entry * (16 * MIB // len(entry)))
    capped.fail(Code.INVALID_ARGUMENT, "more than 500000 entries", "true", directory)
    with refused(Code.INVALID_ARGUMENT, "more than 500000 entries"):
        list(capped.GetTree(root_digest=directory))
    assert peak_of(capped.worker.process.pid) < 200 * MIB


def test_a_stored_message_has_500000_entries(capped):
    capped.fail(Code.INVALID_ARGUMENT, "cannot be named ''", "true", field(1) * 500_000)
    capped.fail(Code.INVALID_ARGUMENT, "more than 500000 entries", "true", field(1) * 500_001)


def test_the_directories_of_a_tree_hold_64_mib(capped):
    children = {name: pb.Digest(hash=name * 64, size_bytes=16 * MIB) for name in "abcd"}
    root = pb.Directory(directories=[{"name": name, "digest": digest} for name, digest in children.items()])
    capped.fail(Code.INVALID_ARGUMENT, "directories take more than", "true", root)


def test_inputs_are_128_levels_deep(capped):
    def nested(depth, names, digest):
        for _ in range(depth):
            digest = capped.put(pb.Directory(directories=[{"name": name, "digest": digest} for name in names]))
        return digest

    # These describe 2 to the 128th directories, and then twice as many.
    wide = nested(128, "ab", digest_of(b""))
    capped.fail(Code.INVALID_ARGUMENT, "more than 200000 inputs", "true", wide)
    capped.fail(Code.INVALID_ARGUMENT, "more than 128 directories deep", "true", nested(1, "ab", wide))
    assert sum(len(page.directories) for page in capped.GetTree(root_digest=wide)) == 129


def test_outputs_are_128_levels_deep(capped):
    assert capped.succeed(f"mkdir -p out{'/d' * 127}", outputs=["out"]).output_directories
    capped.fail(Code.RESOURCE_EXHAUSTED, "128", f"mkdir -p out{'/d' * 1000}", outputs=["out"])
    capped.fail(Code.INVALID_ARGUMENT, "too long", "true", outputs=["d/" * 128 + "d"])
    # Python could not remove a tree this deep.
    wait_until(lambda: not os.listdir(capped.worker.dir / "actions"))


def test_a_queue_has_2048_operations_and_4096_listeners(serve):
    client = serve("--slots", "1", wrapper=cap(1024, 64 + 4 * os.cpu_count()))
    action = client.action(GATED)
    streams = [client.Execute(action_digest=action) for _ in range(2048)]
    names = [next(stream).name for stream in streams]
    with refused(Code.RESOURCE_EXHAUSTED, "queue is full"):
        client.execute(action)
    listeners = [client.WaitExecution(name=name) for name in names]
    assert [next(listener).name for listener in listeners] == names
    with refused(Code.RESOURCE_EXHAUSTED, "too many clients"):
        next(client.WaitExecution(name=names[0]))
    assert client.is_serving()
    assert len(os.listdir(f"/proc/{client.worker.process.pid}/task")) < 64 + 4 * os.cpu_count()
