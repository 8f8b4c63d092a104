"""`kiln plan`, `kiln stats` and `kiln trace`, and the journal behind them."""

import itertools
import json
import subprocess

from box import KERNEL, TWO

SOURCE = "#define VALUE 1\n" + KERNEL


def as_json(box, line):
    result = box.launch(line)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_plan_shows_steps_and_what_would_hit_without_compiling(box):
    box.put("k.cu", SOURCE)
    line = "nvcc -arch=sm_80 -DMINE=1 -Xcompiler -Wall -c k.cu"
    plan = as_json(box, f"plan --json {line}")
    assert plan["verdict"] == "miss: new_command"
    verdicts = {step["tool"]: step["verdict"] for step in plan["steps"]}
    assert (verdicts["cudafe++"], verdicts["ptxas"]) == ("miss", "depends on an earlier step")
    added = plan["host_additions"]
    assert {"__CUDACC__", "__NVCC__"} <= set(added["macros"]) and "cuda_runtime.h" in added["flags"]
    assert "MINE=1" not in added["macros"] and "-Wall" not in added["flags"]
    assert [path.name for path in box.work.iterdir()] == ["k.cu"]
    assert sum(box.stats()["compiles"].values()) == 0 and not +box.runs()

    box.launch(line)
    (box.work / "k.o").unlink()
    plan = as_json(box, f"plan --json {line}")
    assert plan["verdict"] == "hit" and {step["verdict"] for step in plan["steps"]} == {"always runs", "hit"}
    plan = as_json(box, f"plan --json {line} -Xptxas -O1")
    verdicts = {step["tool"]: step["verdict"] for step in plan["steps"]}
    assert (verdicts["cicc"], verdicts["ptxas"]) == ("hit", "miss")
    assert not (box.work / "k.o").exists() and box.stats()["compiles"]["hit"] == 0


def test_plan_of_other_commands(simple):
    simple.put("p.cpp", "int p;\n")
    assert "__NVCC__" in as_json(simple, "plan --json nvcc -c p.cpp")["host_additions"]["macros"]
    assert b"bypass: link" in simple.launch("plan gcc a.o").stdout
    assert [step["arguments"][-1] for step in as_json(simple, "plan --json gcc a.c -lm")["steps"]][1:] == ["-lm"]
    assert b"'-DA=x y'" in simple.launch("plan gcc -c '-DA=x y' a.c").stdout
    simple.script("cl", "exit 1")
    plan = as_json(simple, "plan --json ./cl /c /Zi /Fdx.pdb a.c")
    assert plan["rewritten"] == {"removed": ["/Zi", "/Fdx.pdb"], "added": ["/Z7"], "variables": []}
    assert not (simple.work / "x.pdb").exists()
    assert simple.launch("plan").returncode == 2


def test_statistics_by_compiler_and_architecture_and_of_the_last_build(simple):
    simple.put("k.cu", SOURCE)
    for _ in range(2):
        simple.launch(f"nvcc {TWO} -c k.cu")
    simple.launch("gcc -c a.c")
    simple.launch("stop")
    total, last = simple.stats(), as_json(simple, "stats --json --last-build")
    assert total["compilers"]["nvcc"] == {"hit": 1, "miss": 1, "bypass": 0, "failed": 0}
    assert total["architectures"]["sm_90"] == {"hit": 2, "local": 2, "remote": 0}
    assert last["compiles"] == {"hit": 1, "miss": 1, "bypass": 0, "failed": 0}
    assert last["architectures"]["sm_90"] == {"hit": 2, "local": 0, "remote": 0}
    assert last["time_saved_seconds"] > total["time_saved_seconds"] > 0  # The cold build had extra runs.
    assert "| sm_80 | 2 | 2 | 0 |" in simple.launch("stats --markdown").stdout.decode().splitlines()


def test_statistics_of_a_server(farm):
    before = as_json(farm, "stats --server --json")
    farm.launch("gcc -c a.c")
    assert as_json(farm, "stats --server --json") != before
    assert farm.launch("stats --server --markdown").stdout.startswith(b"| Server |")
    assert as_json(farm, "stats --json --last-build")["remote"]["bytes_sent"] > 0
    assert b"KILN_REMOTE" in farm.launch("stats --server", env={**farm.env, "KILN_REMOTE": "none"}).stderr


def test_trace_has_a_lane_for_each_slot_and_worker(farm):
    farm.put("k.cu", SOURCE)
    farm.launch("gcc -c a.c")
    farm.launch(f"nvcc {TWO} -c k.cu", env={**farm.env, "KILN_REMOTE": "none", "KILN_JOBS": "2"})
    assert farm.launch("trace -o out.json").returncode == 0
    trace = json.loads((farm.work / "out.json").read_text())
    assert trace == as_json(farm, "trace --json")
    events = trace["traceEvents"]
    places = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    bars = [event for event in events if event["ph"] == "X"]
    assert [places[bar["pid"]] == "local" for bar in bars] == [False] + [True] * 11
    assert {"k.cu cicc sm_80", "k.cu ptxas sm_90", "a.c gcc"} <= {bar["name"] for bar in bars}
    assert {bar["tid"] for bar in bars} == {1, 2}
    for first, second in itertools.combinations(bars, 2):
        if (first["pid"], first["tid"]) == (second["pid"], second["tid"]):
            assert first["ts"] + first["dur"] <= second["ts"]


def test_the_journal_is_bounded_and_outlives_a_torn_record(simple):
    simple.env["KILN_MAX_SIZE"] = "5M"
    simple.launch("gcc -c a.c")
    journal = simple.cache / "store-0/journal"
    for _ in range(10):
        subprocess.run(
            ["xargs", "-I{}", simple.kiln, "gcc", "-c", "a.c"],
            input=b"x\n" * 100,
            cwd=simple.work,
            env=simple.env,
            check=True,
        )
        simple.stats()
    assert 50_000 < sum(path.stat().st_size for path in journal.iterdir()) < 150_000
    simple.launch("stop")
    with max(journal.iterdir()).open("ab") as file:
        file.write(b"\xf0\0\0\0torn")
    simple.put("value.h", "#define VALUE 2\n")
    simple.launch("gcc -c a.c")
    simple.launch("stop")
    assert as_json(simple, "explain --json a.c")["changes"][0]["kind"] == "header"
