"""What edits cost, beside a bare compile of the same text."""

import shutil
import time
from collections import defaultdict
from pathlib import Path

from contenders import Contender
from timing import Compile, busy_seconds, interleaved, print_comparison, time_compile

SOURCES = Path(__file__).parent / "sources"


def nvcc(directory: Path, source: str, architectures: tuple[int, ...]) -> Compile:
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]
    return Compile(directory, [shutil.which("nvcc") or "nvcc", "-O3", *targets, "-c", source, "-o", "out.o"])


def bench_edits(contenders: list[Contender], root: Path, rounds: int) -> None:
    root.mkdir()
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def write(source: str, addition: str = "") -> None:
        (root / source).write_text((SOURCES / source).read_text() + addition)
        time.sleep(2)  # ccache does not trust files that were written a moment ago.

    def cpu_time(contender: Contender, job: Compile) -> float:
        before = busy_seconds()
        time_compile(contender, job)
        return busy_seconds() - before

    for contender in interleaved(contenders, rounds):
        contender.empty()
        write("sorts.cu")
        job = nvcc(root, "sorts.cu", (80, 90))
        before = busy_seconds()
        samples["One cold file on idle cores, wall time"][contender.name].append(time_compile(contender, job))
        samples["One cold file, CPU time"][contender.name].append(busy_seconds() - before)
        write("sorts.cu", "int host_only() { return 1; }\n")
        samples["Host-only edit, CPU time"][contender.name].append(cpu_time(contender, job))

        write("stencils.cu")
        if contender.prefix:
            time_compile(contender, nvcc(root, "stencils.cu", (80, 90)))
        job = nvcc(root, "stencils.cu", (80, 86, 90))
        samples["Third architecture added, CPU time"][contender.name].append(cpu_time(contender, job))
    for title, times in samples.items():
        print_comparison(title, times)
