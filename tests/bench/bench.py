#!/usr/bin/env python3
"""Times kiln beside the bare compiler, ccache and sccache. docs/performance.md has the method."""

import argparse
import itertools
import json
import re
import shlex
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from contenders import Ccache, Contender, Kiln, Sccache
from edit_loop import bench_loop, subjects
from edits import bench_edits
from farm import bench_farm, enter_own_network
from timing import Compile, duration, interleaved, print_comparison, time_build, time_compile

BINARIES = Path(__file__).resolve().parents[2] / "build/release/bin"
HITS_IN_A_ROW = 20
OWN_HEADERS = 300


def compiles_of(build: Path, pattern: str) -> list[Compile]:
    database = build / "compile_commands.json"
    if not database.exists():
        raise SystemExit(f"{database} is missing: configure with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    entries = [entry for entry in json.loads(database.read_text()) if re.search(pattern, entry["file"])]
    if not entries:
        raise SystemExit(f"no source in {database} matches {pattern}")
    return [Compile(Path(entry["directory"]), shlex.split(entry["command"])) for entry in entries]


def many_headers(root: Path, compiler: str) -> Compile:
    """A source with headers of its own, spread over 20 include directories, and the system's."""
    is_cl = compiler.startswith("clang-cl")
    lines = [] if is_cl else ["#include <vector>"]  # Linux has no C++ library for it.
    for number in range(OWN_HEADERS):
        header = root / f"include{number % 20}/part{number}.h"
        header.parent.mkdir(parents=True, exist_ok=True)
        header.write_text(f"#pragma once\ninline int part{number}(int x) {{ return x * {number}; }}\n")
        lines.append(f"#include <{header.name}>")
    source, qualifier = ("main.cu", "__global__") if compiler == "nvcc" else ("main.cpp", "")
    (root / source).write_text("\n".join([*lines, f"{qualifier} void fill(float* out) {{ *out = 1; }}\n"]))
    time.sleep(2)  # ccache does not trust files that were written a moment ago.
    includes = [f"-I{root}/include{number}" for number in range(20)]
    program = shutil.which(compiler) or compiler
    outputs = ["/Z7", "/showIncludes", "/Fomain.obj"] if is_cl else ["-MD", "-MF", "main.d", "-o", "main.o"]
    return Compile(root, [program, *includes, "-c", source, *outputs])


def measure_hits(caches: list[Contender], jobs: list[Compile], rounds: int) -> dict[str, list[float]]:
    """One sample is the mean over `jobs`, run one at a time. Warns about any that was no hit."""
    samples: dict[str, list[float]] = {cache.name: [] for cache in caches}
    for cache in interleaved(caches, rounds):
        before = cache.hits()
        repeats = 1 if isinstance(cache, Sccache) else max(1, HITS_IN_A_ROW // len(jobs))
        samples[cache.name] += [statistics.mean(time_compile(cache, job) for job in jobs) for _ in range(repeats)]
        if (hits := cache.hits() - before) < repeats * len(jobs):
            print(f"warning: only {hits} of {repeats * len(jobs)} compiles were hits for {cache.name}")
    return samples


def bench_build(contenders: list[Contender], jobs: list[Compile], rounds: int) -> None:
    cold: dict[str, list[float]] = {contender.name: [] for contender in contenders}
    for contender in interleaved(contenders, rounds):
        contender.empty()
        cold[contender.name].append(time_build(contender, jobs))
    print_comparison(f"Cold build of {len(jobs)} files, all cores busy", cold)
    caches = [contender for contender in contenders if contender.prefix]
    print_comparison("Warm hit, mean over the files", measure_hits(caches, jobs, rounds))


def bench_hit(contenders: list[Contender], root: Path, rounds: int) -> None:
    caches = [contender for contender in contenders if contender.prefix]
    for compiler in ("nvcc", "g++", "clang-cl-19"):
        job = many_headers(root / compiler, compiler)
        for cache in caches:
            cache.empty()
            time_compile(cache, job)
        depfile = job.directory / "main.d"
        headers = len(depfile.read_text().replace("\\", "").split()) - 2 if depfile.exists() else OWN_HEADERS
        title = f"Warm hit, {compiler}, {headers} headers, 20 include directories"
        print_comparison(title, measure_hits(caches, [job], rounds))


def bench_checkout(program: str, root: Path, rounds: int) -> None:
    for compiler, base_dir in itertools.product(("nvcc", "g++"), ("", "auto")):
        caches: list[Contender] = []
        jobs = {}
        for name in ("first checkout", "kiln"):
            cache = Kiln(program, root / "cache")
            cache.name = name
            cache.environment["KILN_BASE_DIR"] = base_dir
            caches.append(cache)
            top = root / f"{compiler}-{base_dir}-{name}".replace(" ", "-")
            (top / ".git").mkdir(parents=True)
            jobs[name] = many_headers(top, compiler)
        samples: dict[str, list[float]] = {cache.name: [] for cache in caches}
        try:
            caches[0].empty()
            cold, first = (time_compile(cache, jobs[cache.name]) for cache in caches)
            for contender in interleaved(caches, rounds * HITS_IN_A_ROW):
                samples[contender.name].append(time_compile(contender, jobs[contender.name]))
            print_comparison(f"Hit in a second checkout, {compiler}, base_dir = {base_dir!r}", samples)
            print(f"\nThe miss took {duration(cold)}, and the second checkout's first compile {duration(first)}.")
            print(f"{caches[0].hits()} of {2 * rounds * HITS_IN_A_ROW + 1} compiles were hits")
        finally:
            caches[0].stop()


def bench_scale(program: str, root: Path, rounds: int) -> None:
    job = many_headers(root / "source", "nvcc")
    caches = {count: Kiln(program, root / f"cache-{count}") for count in (10_000, 100_000)}
    try:
        for count, cache in caches.items():
            cache.name = str(count)
            time_compile(cache, job)
            filler = Path(program).with_name("fill_cache")
            subprocess.run([filler, root / f"filler-{count}", str(count)], env=cache.environment, check=True)
        hits = measure_hits(list(caches.values()), [job], rounds)
        print("\n| entries | hit | daemon's peak memory | daemon start and first hit |\n|---|---|---|---|")
        for count, cache in caches.items():
            memory = cache.peak_memory_mb()
            firsts = []
            for _ in range(rounds):
                cache.stop()
                firsts.append(time_compile(cache, job))
            hit, first = statistics.median(hits[cache.name]), statistics.median(firsts)
            print(f"| {count} | {duration(hit)} | {memory:.0f} MB | {duration(first)} |")
    finally:
        for cache in caches.values():
            cache.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kiln", default=str(BINARIES / "kiln"))
    parser.add_argument("--ccache", default=shutil.which("ccache"), help="empty to leave it out")
    parser.add_argument("--sccache", default=shutil.which("sccache"), help="empty to leave it out")
    parser.add_argument("--rounds", type=int, default=4)
    modes = parser.add_subparsers(dest="mode", required=True)
    build = modes.add_parser("build", help="cold builds and hits; rewrites the build directory's objects")
    build.add_argument("directory", type=Path)
    build.add_argument("--only", default="", metavar="REGEX", help="just the sources that match")
    modes.add_parser("hit", help="hits on a generated source with many headers")
    loop = modes.add_parser("loop", help="kernel edits and a comment, on one architecture")
    loop.add_argument("--torch", type=Path, metavar="DIRECTORY", help="PyTorch's package, for its headers")
    loop.add_argument("files", nargs="*", metavar="FILE", help="thrust, device or extension; all by default")
    edits = modes.add_parser("edits", help="one heavy file: cold, after a host edit, and with another architecture")
    farm = modes.add_parser("farm", help="a client's costs with a worker in another network namespace; needs root")
    for mode in (edits, farm):
        mode.add_argument("source", type=Path, nargs="?", help="a .cu file of your own; only a copy is edited")
        mode.add_argument("flags", nargs=argparse.REMAINDER, help="its nvcc options, without architectures")
    modes.add_parser("checkout", help="kiln's hits in a second checkout")
    modes.add_parser("scale", help="kiln with 10,000 and 100,000 entries")
    options = parser.parse_args()
    if options.mode == "farm":
        enter_own_network()

    with tempfile.TemporaryDirectory(prefix="kiln-bench-") as scratch:
        root = Path(scratch)
        if options.mode == "farm":
            bench_farm(options.kiln, root, options.rounds, options.source, options.flags)
            return
        if alone := {"scale": bench_scale, "checkout": bench_checkout}.get(options.mode):
            alone(options.kiln, root, options.rounds)
            return
        kinds = ((Ccache, options.ccache), (Sccache, options.sccache), (Kiln, options.kiln))
        contenders = [Contender(None, root / "bare"), *(kind(path, root / kind.name) for kind, path in kinds if path)]
        print("; ".join(contender.version() for contender in contenders))
        try:
            if options.mode == "build":
                bench_build(contenders, compiles_of(options.directory, options.only), options.rounds)
            elif options.mode == "loop":
                for subject in subjects(options.files, options.torch):
                    bench_loop(contenders, root / "source", options.rounds, subject)
            elif options.mode == "edits":
                bench_edits(contenders, root / "source", options.rounds, options.source, options.flags)
            else:
                bench_hit(contenders, root / "source", options.rounds)
        finally:
            for contender in contenders:
                contender.stop()


if __name__ == "__main__":
    main()
