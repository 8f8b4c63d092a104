"""A developer's loop of edits to one file, for one architecture, beside a bare compile of the same texts."""

import re
import shutil
import sysconfig
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from contenders import Contender
from timing import Compile, busy_seconds, interleaved, print_comparison, time_compile

SOURCES = Path(__file__).parent / "sources"
STEPS = ("cold", "first kernel edit", "further kernel edit", "comment above all code", "kernel and host edit")


@dataclass(frozen=True)
class Subject:
    source: str
    flags: list[str]
    steps: tuple[str, ...] = STEPS


def extension(torch: Path) -> Subject:
    """With the options that torch.utils.cpp_extension gives it."""
    includes = [torch / "include", torch / "include/torch/csrc/api/include", sysconfig.get_paths()["include"]]
    flags = ["-DTORCH_EXTENSION_NAME=extension", "-DTORCH_API_INCLUDE_EXTENSION_H", "--expt-relaxed-constexpr"]
    flags += ["-std=c++20", "--compiler-options=-fPIC", *(f"-isystem={path}" for path in includes)]
    return Subject("extension.cu", flags, STEPS[:3])


def edited(text: str, step: str) -> str:
    if "kernel" in step:
        text = re.sub(r"(\d+)\.5F", lambda constant: f"{int(constant[1]) + 1}.5F", text)
    if "comment" in step:
        text = "// A comment.\n" + text
    return text + "int more() { return 1; }\n" if "host" in step else text


def stands_for(contender: Contender, steps: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """For each edit that it runs, the rows that its time goes into. Only kiln treats kernel edits differently."""
    if contender.name == "bare":
        return dict.fromkeys(steps[:2], steps)
    rows: dict[str, tuple[str, ...]] = {step: (step,) for step in steps}
    if contender.name == "kiln":
        return rows
    rows.pop(STEPS[2], None)
    return rows | {STEPS[1]: steps[1:3]}


def bench_loop(contenders: list[Contender], root: Path, rounds: int, subject: Subject) -> None:
    root.mkdir(exist_ok=True)
    program = shutil.which("nvcc") or "nvcc"
    job = Compile(root, [program, "-arch=sm_80", *subject.flags, "-c", subject.source, "-o", "out.o"])
    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for contender in interleaved(contenders, rounds):
        contender.empty()
        text = (SOURCES / subject.source).read_text()
        for step, rows in stands_for(contender, subject.steps).items():
            text = edited(text, step)
            (root / subject.source).write_text(text)
            if contender.name == "ccache":
                time.sleep(2)  # It does not trust files that were written a moment ago.
            before = busy_seconds()
            wall = time_compile(contender, job)
            cpu = busy_seconds() - before
            for row in rows:
                samples[f"{row}, wall time"][contender.name].append(wall)
                samples[f"{row}, CPU time"][contender.name].append(cpu)
        contender.stop()  # Paused tools would hold memory while the others run.
    for title, times in samples.items():
        print_comparison(f"{subject.source}: {title}", times)


def subjects(names: list[str], torch: Path | None) -> list[Subject]:
    known = {"thrust": Subject("thrust_kernel.cu", ["-O3"]), "device": Subject("stencils.cu", ["-O3"])}
    if torch:
        known["extension"] = extension(torch)
    if unknown := set(names) - set(known):
        raise SystemExit(f"{unknown.pop()} is not among {', '.join(known)}; the extension needs --torch")
    return [known[name] for name in names or known]
