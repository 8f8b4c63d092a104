"""Queueing, merging, cancelling and draining."""

import os
import signal

import pytest
from box import wait_until
from worker_client import (
    EXECUTING,
    GATED,
    QUEUED,
    Code,
    client_fixture,  # noqa: F401
    code_of,
    digest_of,
    gates,
    holding,
    missing_in,
    open_gates,
    refused,
    response_of,
    serve_fixture,  # noqa: F401
    stage_of,
    until_executing,
    wait_at_gates,
)

UNIQUE = "cat /proc/sys/kernel/random/uuid"


def test_what_is_cached(client):
    action = client.action(UNIQUE)
    first, hit, fresh = client.execute(action), client.execute(action), client.execute(action, skip_cache_lookup=True)
    assert [response.cached_result for response in (first, hit, fresh)] == [False, True, False]
    assert first.result == hit.result and first.result.stdout_digest != fresh.result.stdout_digest
    assert client.GetActionResult(action_digest=action) == fresh.result
    for action in (client.action("exit 1"), client.action(UNIQUE, action={"do_not_cache": True})):
        assert code_of(client.execute(action).status) == Code.OK
        with refused(Code.NOT_FOUND):
            client.GetActionResult(action_digest=action)
    with refused(Code.INVALID_ARGUMENT, "SHA-256"):
        client.execute(action, digest_function=9)


def test_identical_actions_run_once_unless_they_are_not_to_be_cached(serve):
    client = serve("--slots", "3")
    for do_not_cache, runs in [(False, 1), (True, 3)]:
        action = client.action(GATED + UNIQUE, action={"do_not_cache": do_not_cache})
        streams = [client.Execute(action_digest=action) for _ in range(3)]
        assert len({until_executing(stream).name for stream in streams}) == 3
        wait_at_gates(client, runs)
        open_gates(client)
        assert len({response_of(stream).result.stdout_digest.hash for stream in streams}) == runs


def test_stages_and_coming_back(serve):
    client = serve("--slots", "1")
    first = client.Execute(action_digest=client.action(GATED + "echo first"))
    name = until_executing(first).name
    second = client.Execute(action_digest=client.action("echo second"))
    assert stage_of(next(second)) == QUEUED
    assert len(missing_in(client.run("true", {"f": digest_of(b"absent")}))) == 1  # Needs no slot.
    again = client.WaitExecution(name=name)
    assert stage_of(next(again)) == EXECUTING
    first.cancel()
    wait_at_gates(client, 1)
    open_gates(client)
    response = response_of(again)
    assert client.get(response.result.stdout_digest) == b"first\n"
    assert client.get(response_of(second).result.stdout_digest) == b"second\n"
    assert response_of(client.WaitExecution(name=name)) == response
    with refused(Code.NOT_FOUND):
        next(client.WaitExecution(name="operations/unknown"))


def test_a_run_ends_when_its_last_client_cancels(serve):
    client = serve()
    action = client.action(GATED)
    for cancelling in (2, 1):
        streams = [client.Execute(action_digest=action) for _ in range(2)]
        names = [until_executing(stream).name for stream in streams]
        wait_at_gates(client, 1)
        for name, stream in list(zip(names, streams, strict=True))[:cancelling]:
            client.CancelOperation(name=name)
            assert code_of(response_of(stream).status) == Code.CANCELLED
        wait_at_gates(client, 2 - cancelling)
    open_gates(client)
    assert code_of(response_of(streams[1]).status) == Code.OK
    with refused(Code.NOT_FOUND):
        client.CancelOperation(name="operations/unknown")


def test_an_action_that_nobody_waits_for_is_cancelled(serve):
    client = serve()
    stream = client.Execute(action_digest=client.action(GATED))
    name = until_executing(stream).name
    wait_at_gates(client, 1)
    stream.cancel()
    wait_at_gates(client, 0)
    with refused(Code.NOT_FOUND):
        next(client.WaitExecution(name=name))


def test_calls_that_were_dropped_leave_their_places(serve):
    client = serve()
    stream = client.Execute(action_digest=client.action(GATED + "echo done"))
    name = until_executing(stream).name
    for _ in range(50):  # 100 at a time, and in all more than may wait at once.
        heard = [client.WaitExecution(name=name) for _ in range(100)]
        client.WaitExecution(name=name).cancel()
        for call in heard:
            assert next(call).name == name
            call.cancel()
    wait_at_gates(client, 1)
    open_gates(client)
    assert client.get(response_of(stream).result.stdout_digest) == b"done\n"


def test_stages_only_advance_for_calls_that_join_at_any_moment(client):
    for number in range(20):
        action = client.action(f"echo {number} joined")
        for stream in [client.Execute(action_digest=action) for _ in range(30)]:
            operations = list(stream)
            stages = [stage_of(operation) for operation in operations]
            assert stages == sorted(set(stages))
            assert response_of(operations).result.stdout_digest == digest_of(b"%d joined\n" % number)


@pytest.mark.parametrize("method", ["Execute", "WaitExecution"])
def test_a_request_that_cannot_be_parsed_does_not_stop_the_next(client, method):
    call = client.channel.unary_stream(f"/build.bazel.remote.execution.v2.Execution/{method}")
    for _ in range(2):
        with refused(Code.INTERNAL):
            next(call(b"\xff", timeout=300))
    client.succeed(f"echo {method}")


def test_a_full_queue_refuses_and_the_heartbeat_goes_on(serve):
    client = serve("--slots", "1")
    action = client.action(GATED)
    streams = []
    for _ in range(2048):
        streams.append(client.Execute(action_digest=action))
        next(streams[-1])
    with refused(Code.RESOURCE_EXHAUSTED, "queue is full"):
        client.run("true")
    assert client.GetCapabilities().execution_capabilities.exec_enabled
    wait_at_gates(client, 1)
    open_gates(client)
    assert {code_of(response_of(stream).status) for stream in streams} == {Code.OK}
    client.succeed("true")


def test_actions_that_are_known_to_be_large_take_turns(serve):
    client = serve("--slots", "4", "--max-memory", "100MB")
    client.succeed(holding(60) + "sleep 0.3")
    first = client.Execute(action_digest=client.action(GATED + "echo 1"))
    until_executing(first)
    second = client.Execute(action_digest=client.action("echo 2"))
    assert stage_of(next(second)) == QUEUED
    wait_at_gates(client, 1)
    open_gates(client)
    earlier, later = (response_of(stream).result.execution_metadata for stream in (first, second))
    ended, started = earlier.execution_completed_timestamp, later.execution_start_timestamp
    assert (ended.seconds, ended.nanos) < (started.seconds, started.nanos)


def test_the_younger_action_gives_way_and_runs_again(serve):
    client = serve("--slots", "2", "--max-memory", "100MB")
    older = client.Execute(action_digest=client.action(holding(45) + GATED + "echo older"))
    wait_at_gates(client, 1)
    (older_gate,) = gates(client)
    younger = client.Execute(action_digest=client.action(GATED + holding(70) + "sleep 0.5; echo younger"))
    wait_at_gates(client, 2)
    open_gates(client, but=older_gate)
    wait_until(lambda: len(os.listdir(client.worker.dir / "actions")) == 1)
    open_gates(client)
    assert client.get(response_of(older).result.stdout_digest) == b"older\n"
    wait_at_gates(client, 1)
    open_gates(client)
    assert client.get(response_of(younger).result.stdout_digest) == b"younger\n"


def test_sigterm_drains(serve):
    client = serve("--slots", "1")
    running = client.Execute(action_digest=client.action(GATED + "echo finished"))
    wait_at_gates(client, 1)
    queued = client.Execute(action_digest=client.action("true"))
    next(queued)
    client.worker.process.terminate()
    assert code_of(response_of(queued).status) == Code.UNAVAILABLE
    assert not client.is_serving()
    with refused(Code.UNAVAILABLE, "stopping"):
        client.run("false")
    open_gates(client)
    assert response_of(running).result.stdout_digest == digest_of(b"finished\n")
    assert client.worker.process.wait(60) == 0
    assert os.listdir(client.worker.dir / "actions") == []


def test_a_second_signal_ends_the_drain(serve):
    client = serve()
    running = client.Execute(action_digest=client.action(GATED))
    wait_at_gates(client, 1)
    client.worker.process.terminate()
    wait_until(lambda: not client.is_serving())
    client.worker.process.send_signal(signal.SIGINT)
    assert code_of(response_of(running).status) == Code.UNAVAILABLE
    assert client.worker.process.wait(60) == 0
