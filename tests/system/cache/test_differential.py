"""After each change to an awkward project, kiln gives what the bare compiler gives.

KILN_TEST_MINUTES makes test_long_run try new seeds for that long, from KILN_TEST_SEED on.
"""

import itertools
import os
import shutil
import time
from collections import Counter

import pytest
from awkward_project import AwkwardProject
from box import Box, masked
from needs import require


def result_of(box, project, *launcher):
    outputs = [box.work / "out" / name for name in ("main.o", "main.d")]
    for path in outputs:
        path.unlink(missing_ok=True)
    # The shell inside a container would set PWD anew.
    variables = [f"PWD={box.env['PWD']}"] if project.prefix and "PWD" in box.env else []
    run = box.run(*project.prefix, *variables, *launcher, *project.command())
    view = box.view if project.compiler == "nvcc" else lambda path: path.read_bytes()
    own_notice = b"kiln: " if run.returncode else b"kiln: the workers do not have "
    text = b"".join(line for line in run.stderr.splitlines(True) if not line.startswith(own_notice))
    return run.returncode, run.stdout, masked(text), [path.exists() and view(path) for path in outputs]


def compare_after_changes(box, compiler, seed, changes):
    may_mount = os.geteuid() == 0
    require(not may_mount or shutil.which("bindfs"), "bindfs")
    project = AwkwardProject(box, seed, compiler, may_mount)
    outcomes, history = Counter(), []
    try:
        for _ in range(changes):
            history.append(project.change())
            # kiln goes first, so that nothing but the change has touched the files.
            launched = result_of(box, project, box.kiln)
            outcome = box.outcomes()[-1]
            assert launched == result_of(box, project), (seed, history[-5:], outcome, project.command(), box.env)
            outcomes["hit" if outcome.startswith("hit") else outcome.split("; ")[-1].split(" (")[0]] += 1
            # A few hits make the daemon rely on its watches.
            for _ in range(3 if outcome == "hit" and project.random.random() < 0.5 else 0):
                assert result_of(box, project, box.kiln) == launched, (seed, history[-5:], box.outcomes()[-1])
    finally:
        box.run(*project.prefix, box.kiln, "stop")
        project.close()
    return outcomes


@pytest.mark.parametrize(
    ("compiler", "seed", "changes"), [("gcc", 1, 150), ("g++", 2, 100), ("clang", 3, 80), ("nvcc", 4, 10)]
)
def test_changes_one_at_a_time(box, compiler, seed, changes):
    outcomes = compare_after_changes(box, compiler, seed, changes)
    assert min(outcomes["hit"], outcomes["stored"]) >= changes // 10, outcomes


def test_changes_with_a_worker(box, shared_worker):
    box.use_farm(shared_worker.url, jobs=0)
    outcomes = compare_after_changes(box, "gcc", 5, 60)
    assert outcomes["hit"] and any("on a worker; stored" in outcome for outcome in box.outcomes())


@pytest.mark.skipif("KILN_TEST_MINUTES" not in os.environ, reason="set KILN_TEST_MINUTES")
def test_long_run(tmp_path, shared_worker):
    deadline = time.monotonic() + 60 * float(os.environ["KILN_TEST_MINUTES"])
    outcomes, failures = Counter(), []
    for seed in itertools.count(int(os.environ.get("KILN_TEST_SEED", 100))):
        if time.monotonic() > deadline:
            break
        compiler = ("gcc", "clang", "g++", "gcc", "gcc", "clang", "nvcc")[seed % 7]
        (root := tmp_path / str(seed)).mkdir()
        box = Box(root)
        if seed % 5 == 0:
            box.use_farm(shared_worker.url, jobs=0)
        try:
            outcomes += compare_after_changes(box, compiler, seed, 20 if compiler == "nvcc" else 200)
            shutil.rmtree(root)
        except AssertionError as error:
            failures.append(seed)
            print(f"seed {seed}: {error}", flush=True)
        finally:
            for process in box.started:
                process.kill()
        print(f"after seed {seed}: {dict(outcomes)}", flush=True)
    assert outcomes["hit"] and not failures
