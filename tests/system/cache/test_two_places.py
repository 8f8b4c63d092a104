"""Seeded projects, built in several places under different variables, names and flags. With no setting, each output
must be the bare compiler's in that place, byte for byte.

KILN_TEST_SEED and KILN_TEST_ROUNDS choose other seeds, and more.
"""

import os
import random
import re
from collections import Counter

import pytest
from box import KERNEL
from places import Place

HASH = "constexpr unsigned hash(const char* s) { return *s ? *s + 31 * hash(s + 1) : 0; }\n"
HARMLESS = [
    "#include <stddef.h>\nsize_t size = 1;",
    '#include "generated.h"\nint generated = GENERATED;',
    '#include "../include/deep/more.h"\nint more = MORE;',
    '#include "linked.h"\nint linked = MORE;',
    "#warning careful",
    "#define IGNORE(x) 0\nint ignored = IGNORE(__FILE__);",
    "int choice = CHOICE;",
    '#if __has_include("maybe.h")\nint maybe;\n#endif',
    "#define WIDTH CHOICE\n#pragma pack(WIDTH)\nstruct Packed { char a; long b; }; int packed = sizeof(Packed);",
    "#if CHOICE == 1\nint same() { return 1; }\n#else\nint same() { return 1; }\n#endif",
]
TELLING = [
    "const char* file = __FILE__;",
    "unsigned long length = sizeof(__FILE__);",
    HASH + "constexpr unsigned kHash = hash(__FILE__); unsigned hashed = kHash;",
    "#define JOIN(a, b) a##b\nunsigned long pasted = sizeof(JOIN(__FI, LE__));",
    "constexpr unsigned long kSize = __builtin_strlen(__builtin_FILE()); unsigned long built_in = kSize;",
    "#include <where.h>\nunsigned long header = kWhere;",
    '#include "generated_where.h"\nunsigned long made = kMadeWhere;',
    "template <class T> int named(T) { return sizeof(__PRETTY_FUNCTION__); }\nint lambda = named([] {});",
    '#include "build/generated.h"\nint from_above = GENERATED;',
    "#define TEXT(x) #x\n#define PATH(x) TEXT(x/generated.h)\n#include PATH(build)\nint computed = GENERATED;",
    'asm(".pushsection .rodata\\n.incbin \\"../beside.txt\\"\\n.popsection");',
    "namespace { int hidden() { return 1; } }\nint (*shown)() = hidden;",
]
FLAGS = ["-O2", "-g", "-g3", "-fPIC", "-MD", "-MMD -MP", "-MD -MT {name} -MF deps.d", "-isystem {up}/system"]
FLAGS_OF_HOST = [
    "-gsplit-dwarf -g",
    "-g -gz",
    "-fstack-usage",
    "-g -ffile-prefix-map={top}=. -fdebug-prefix-map={build}=.",
    "-fsanitize=undefined",
    "-MD -MQ {build}/{name}",
]
VARIABLES = {
    "LANG": ["C", "C.UTF-8"],
    "LC_ALL": ["C.UTF-8"],
    "LD_LIBRARY_PATH": ["{root}/libs", "{root}/none:", "{top}/lib"],
    "LIBRARY_PATH": ["{root}/libs", "."],
    "SOURCE_DATE_EPOCH": ["1", "1700000000"],
}
# The second has a build directory of another name beside the first's.
PLACES = [("one", "build"), ("one", "release"), ("the other one", "build"), ("far/away/3", "../out")]


def make_files(pick, is_cuda):
    lines = pick.sample([line for line in HARMLESS if not is_cuda or "pack" not in line], 3) + (
        pick.sample(TELLING, 1) if pick.random() < 0.6 else []
    )
    source = "\n".join(lines) + "\n#include <own.h>\n" + (KERNEL if is_cuda else "")
    return {
        "src/a.cu" if is_cuda else "src/a.cpp": source,
        "include/where.h": "const unsigned long kWhere = sizeof(__FILE__);\n",
        "include/own.h": "#define VALUE 1\n",
        "include/deep/more.h": "#define MORE 1\n",
        "system/other.h": "",
        "BUILD/generated.h": "#define GENERATED 1\n",
        "BUILD/generated_where.h": "const unsigned long kMadeWhere = sizeof(__FILE__);\n",
    }


def build_everywhere(box, compiler, seed):
    pick = random.Random(seed)
    is_cuda = compiler == "nvcc"
    files = make_files(pick, is_cuda)
    flags = " ".join(pick.sample(FLAGS + ([] if is_cuda else FLAGS_OF_HOST), pick.randint(0, 2)))
    flags = flags.replace("-g3", "-lineinfo") if is_cuda else flags
    start = pick.choice(["{top}", "{top}", "{up}"])
    compilers = [compiler]
    # Where too much varies at once, no stored result comes near.
    choices, commits = (pick.choice([[1], [1], [1, 2]]) for _ in range(2))
    if is_cuda and seed % 2:
        home = re.search(r"_HERE_=(.*)/bin", box.run("nvcc", "--dryrun", "-c", "a.cu").stderr.decode())[1]
        (box.root / f"cuda-{seed}").symlink_to(home)
        compilers += [f"{os.path.realpath(home)}/bin/nvcc", f"{box.root}/cuda-{seed}/bin/nvcc"]
    for top, build in PLACES[: 3 if is_cuda else None]:
        place = Place(box, f"{seed}/{top}", build, files)
        place.put("BUILD/../beside.txt", top[: pick.choice([0, 9])])
        place.put("build/generated.h", f"#define GENERATED {1 if build == 'build' else 2}\n")
        if not (link := place.top / "include/linked.h").is_symlink():
            link.symlink_to("deep/more.h")
        if pick.random() < 0.1:
            place.put("include/maybe.h", "")
        for name, values in VARIABLES.items():
            box.env.pop(name, None)
            if pick.random() < 0.3:
                box.env[name] = pick.choice(values).format(root=box.root, top=place.top)
        name = pick.choice(["a.o", "a.o", "b.o", "an_object_whose_name_moves_the_line_breaks_of_its_depfile.o"])
        macros = f"-DCHOICE={pick.choice(choices)} -DCOMMIT={pick.choice(commits)}"
        line = (
            f"{pick.choice(compilers)} -std=c++17 {macros} {flags.replace('{name}', name)} -I{start}/include -I{start}"
        )
        line += f" -I{'{build}' if start == '{top}' else '.'} -c {start}/{next(iter(files))} -o {name}"
        outcome = place.check(line, "hit|miss")
        yield "failed" if box.bare["status"] else outcome.split(":")[0]
        for path in box.bare["files"]:
            path.unlink()


@pytest.mark.parametrize(("compiler", "count"), [("g++", 40), ("clang++", 25), ("nvcc", 4)])
def test_each_place_gets_the_bare_result(box, compiler, count):
    (box.root / "libs").mkdir()
    if compiler == "nvcc":
        box.compare_all_bytes()
    else:
        box.view = lambda path: path.read_bytes()
    first = int(os.environ.get("KILN_TEST_SEED", 0))
    count *= int(os.environ.get("KILN_TEST_ROUNDS", 1))
    outcomes = Counter()
    for seed in range(first, first + count):
        try:
            outcomes.update(build_everywhere(box, compiler, seed))
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {box.line}") from error
    assert outcomes["hit"] >= count // 4 and outcomes["failed"] <= count // 2, outcomes
