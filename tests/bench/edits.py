"""What edits cost, beside a bare compile of the same text."""

import shutil
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from contenders import Contender
from timing import Compile, busy_seconds, interleaved, print_comparison, time_compile

SOURCES = Path(__file__).parent / "sources"


def nvcc(directory: Path, source: str, architectures: tuple[int, ...], flags: Sequence[str] = ()) -> Compile:
    targets = [f"-gencode=arch=compute_{number},code=sm_{number}" for number in architectures]
    program = shutil.which("nvcc") or "nvcc"
    return Compile(directory, [program, "-O3", *flags, *targets, "-c", source, "-o", "out.o"])


def bench_edits(contenders: list[Contender], root: Path, rounds: int, own: Path | None, flags: list[str]) -> None:
    """With a source of the caller's `own`, only the cold compile and the host-only edit are timed."""
    root.mkdir()
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    heavy = own or SOURCES / "sorts.cu"

    def write(source: Path, addition: str = "") -> None:
        (root / source.name).write_text(source.read_text() + addition)
        time.sleep(2)  # ccache does not trust files that were written a moment ago.

    def cpu_time(contender: Contender, job: Compile) -> float:
        before = busy_seconds()
        time_compile(contender, job)
        return busy_seconds() - before

    for contender in interleaved(contenders, rounds):
        contender.empty()
        write(heavy)
        job = nvcc(root, heavy.name, (80, 90), [f"-I{heavy.resolve().parent}", *flags])
        before = busy_seconds()
        samples["One cold file on idle cores, wall time"][contender.name].append(time_compile(contender, job))
        samples["One cold file, CPU time"][contender.name].append(busy_seconds() - before)
        write(heavy, "int host_only() { return 1; }\n")
        samples["Host-only edit, CPU time"][contender.name].append(cpu_time(contender, job))
        if own:
            continue

        write(SOURCES / "stencils.cu")
        if contender.prefix:
            time_compile(contender, nvcc(root, "stencils.cu", (80, 90)))
        job = nvcc(root, "stencils.cu", (80, 86, 90))
        samples["Third architecture added, CPU time"][contender.name].append(cpu_time(contender, job))
    for title, times in samples.items():
        print_comparison(title, times)
