"""Running compiles under a stopwatch, and printing tables."""

import os
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from contenders import Contender


@dataclass(frozen=True)
class Compile:
    directory: Path
    arguments: list[str]


def time_compile(contender: Contender, job: Compile) -> float:
    """Seconds from start to exit."""
    command = [*contender.prefix, *job.arguments]
    start = time.perf_counter()
    result = subprocess.run(command, cwd=job.directory, env=contender.environment, capture_output=True, check=False)
    elapsed = time.perf_counter() - start
    if result.returncode:
        raise SystemExit(f"{contender.name} failed on {job.arguments}:\n{result.stderr.decode(errors='replace')}")
    return elapsed


def time_build(contender: Contender, jobs: Sequence[Compile]) -> float:
    """Seconds for all of them, one on each core."""
    start = time.perf_counter()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda job: time_compile(contender, job), jobs))
    return time.perf_counter() - start


def busy_seconds() -> float:
    """CPU time of the whole machine, so that work done in a cache's daemon counts."""
    user, nice, system, _idle, _waiting, irq, softirq = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + irq + softirq) / os.sysconf("SC_CLK_TCK")


def interleaved(contenders: Sequence[Contender], rounds: int) -> Iterator[Contender]:
    """Each contender once a round, in reverse every other round, so that drift favours none."""
    for number in range(rounds):
        yield from reversed(contenders) if number % 2 else contenders


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1000:.2f} ms"


def print_comparison(title: str, samples: dict[str, list[float]]) -> None:
    print(f"\n{title}\n\n| | median | range | kiln's ratio to it |\n|---|---|---|---|")
    for name, times in samples.items():
        middle = statistics.median(times)
        ratio = statistics.median(samples["kiln"]) / middle
        print(f"| {name} | {duration(middle)} | {duration(min(times))} to {duration(max(times))} | {ratio:.3g} |")
