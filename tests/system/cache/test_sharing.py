"""With no setting, the same work hits in another directory, under another name and in another shell."""

import os
import re
import shlex
import shutil

import pytest
from box import KERNEL
from places import Place

FILES = {
    "include/value.h": "#define VALUE 1\n",
    "src/a.c": "#include <stdio.h>\n#include <value.h>\n#warning careful\nint value = VALUE;\n",
    "src/where.c": "const char* where = __FILE__;\n",
    "src/k.cu": "#include <value.h>\n" + KERNEL,
}


@pytest.fixture
def one(box):
    return Place(box, "one", files=FILES)


@pytest.fixture
def two(box):
    return Place(box, "the second wörktree", files=FILES)


@pytest.mark.parametrize("start", ["{top}", "{up}"])
@pytest.mark.parametrize("command", ["gcc -c START/src/a.c", "clang -c START/src/a.c", "nvcc -c START/src/k.cu"])
def test_another_worktree_and_another_name(one, two, command, start):
    line = command.replace("START", start) + f" -I{start}/include -MD -MP"
    one.check(line + " -MT first.o -MF first.d -o first.o")
    (two.build / "sub").mkdir()
    two.check(line + " -MT 'any target' -MF sub/deps -o sub/second.o", "hit")
    two.put("include/value.h", "#define VALUE 2\n")
    two.check(line + " -MT first.o -MF first.d -o first.o", "miss: changed_input")


def test_a_result_with_the_sources_path_serves_other_build_directories_only(box, one, two):
    line = "gcc -c {top}/src/where.c -o a.o"
    one.check(line)
    Place(box, "one", "../elsewhere").check(line, "hit")
    two.check(line)
    one.check(line + " -g")
    Place(box, "one", "debug").check(line + " -g")


@pytest.mark.parametrize(
    "options",
    ["-g -fdebug-compilation-dir={top}/../out", "-fsanitize=undefined -fsanitize-undefined-strip-path-components=1"],
)
def test_an_object_that_has_a_part_of_the_path(box, one, two, options):
    options = options.replace("{top}/..", str(box.root))
    for place in (one, two):
        place.put("src/a.c", "int sum(int a, int b) { return a + b; }\n")
        place.check(f"clang {options} -c {{top}}/src/a.c")


def test_another_worktree_at_another_commit(one, two):
    for number, (place, expected) in enumerate(((two, "miss"), (one, "miss"), (two, "hit"))):
        place.check(f"gcc -O{min(number, 1)} -DCOMMIT={number} -I{{top}}/include -c {{top}}/src/a.c -o a.o", expected)


def test_only_the_first_hit_in_another_checkout_preprocesses(box, one, two):
    def preprocesses(place):
        trace = box.root / "trace"
        box.work = place.build
        words = shlex.split(place.line("gcc -I{top}/include -c {top}/src/a.c"))
        assert box.run("strace", "-fe", "execve", "-o", trace, box.kiln, *words).returncode == 0
        assert box.outcomes()[-1] == "hit"
        return "cc1" in trace.read_text()

    one.check("gcc -I{top}/include -c {top}/src/a.c")
    assert [preprocesses(place) for place in (one, two, two, Place(box, "three", files=FILES))] == [0, 1, 0, 0]


def test_cmakes_cache_names_sources_that_are_not_in_git(box):
    for top, expected in (("one", "miss"), ("two", "hit")):
        place = Place(box, top, f"../{top}-out/sub", FILES)
        shutil.rmtree(place.top / ".git")
        place.put("BUILD/../CMakeCache.txt", f"X:BOOL=1\r\nCMAKE_HOME_DIRECTORY:INTERNAL={place.top}\r\n")
        place.check("gcc -I{top}/include -c {top}/src/a.c -o a.o", expected)


def test_a_submodule_belongs_to_its_checkout(one, two):
    for place, expected in ((one, "miss"), (two, "hit")):
        place.put("src/.git", "gitdir: ../.git/modules/src\n")
        place.check("gcc -I{top}/include -c {top}/src/a.c -o a.o", expected)


@pytest.mark.parametrize("more", ["-g", "-DWHERE"])
def test_device_code_that_holds_no_path_is_reused_beside_host_code_that_does(box, one, more):
    box.compare_all_bytes()
    for place in (one, Place(box, "two", files=FILES)):
        place.put("src/k.cu", FILES["src/k.cu"] + "#ifdef WHERE\nconst char* where = __FILE__;\n#endif\n")
        box.runs()
        place.check(f"nvcc {more} -I{{top}}/include -c {{top}}/src/k.cu -o k.o")
    runs = box.runs()
    assert (runs["cicc"], runs["ptxas"], runs["fatbinary"]) == (0, 0, 0)


@pytest.mark.parametrize(
    "code",
    [
        "__global__ void size(int* out) { *out = sizeof(__FILE__); }",
        "namespace { __global__ void unnamed() {} }\nvoid call() { unnamed<<<1, 1>>>(); }",
    ],
)
def test_device_code_that_depends_on_its_path(one, two, code):
    for place in (one, two):
        place.put("src/k.cu", code)
        place.check("nvcc -c {top}/src/k.cu -o k.o")


def toolkit_of(box):
    return os.path.realpath(re.search(r"_HERE_=(.*)/bin", box.run("nvcc", "--dryrun", "-c", "a.cu").stderr.decode())[1])


def test_a_toolkit_counts_by_its_contents(box, one):
    home = toolkit_of(box)
    (box.root / "link").symlink_to(home)
    copy = box.root / "venv/nvidia/cu"
    shutil.copytree(home, copy, symlinks=True, ignore=shutil.ignore_patterns("*.a", "*.so*", "nvlink", "nsight*"))
    line = "/bin/nvcc -I{top}/include -c {top}/src/k.cu -o k.o"
    one.check(home + line)
    one.check(f"{box.root}/link" + line, "hit")
    one.check(f"{home}{line} -MD")
    one.check(f"{copy}{line} -MD", "hit")
    box.runs()
    one.check(f"{box.root}/link{line} -MD")  # Its depfile has both of its paths.
    assert not box.runs()["ptxas"]
    header = next(copy.rglob("vector_types.h"))
    header.write_text(header.read_text() + "\n")
    one.check(f"{copy}{line}", "miss: changed_input")
    shutil.rmtree(copy)


def test_the_locale_counts_only_where_text_was_printed(simple):
    simple.put("loud.c", "int f(void) { int unused; return 1; }\n")
    for locale, expected in (("C", "miss"), ("C.UTF-8", "hit")):
        simple.env["LANG"] = locale
        simple.check("gcc -Wall -c a.c", expected)
        simple.check("gcc -Wall -c loud.c")


def test_the_date_counts_only_where_a_macro_asks_for_it(simple):
    simple.put("dated.c", "const char* day = __DATE__;\n")
    for seconds, expected in (("1", "miss"), ("1000000", "hit")):
        simple.env["SOURCE_DATE_EPOCH"] = seconds
        simple.check("gcc -c a.c", expected)
        simple.check("gcc -c dated.c")


@pytest.mark.parametrize("line", ["gcc -c a.c", "nvcc -c a.c"])
def test_lists_of_directories_count_by_what_they_lead_to(simple, line):
    libraries = simple.root / "libraries"
    libraries.mkdir()
    simple.env |= {"LD_LIBRARY_PATH": str(libraries), "LIBRARY_PATH": str(libraries)}
    simple.check(line)
    libraries.rmdir()
    simple.env |= {"LD_LIBRARY_PATH": str(simple.work / "lib"), "LIBRARY_PATH": str(simple.work / "specs-dir")}
    simple.check(line, "hit")
    simple.put("specs-dir/specs", "")
    simple.launch(line)
    assert simple.outcomes()[-1].startswith("miss: changed_environment (LIBRARY_PATH)")
    del simple.env["LIBRARY_PATH"]
    for folder in ("lib/glibc-hwcaps/x86-64-v2", "lib"):
        library = simple.put(f"{folder}/libz.so.1", "")
        shutil.copy(simple.run("gcc", "-print-file-name=libz.so.1").stdout.decode().strip(), library)
        simple.check(line)
        shutil.rmtree(simple.work / "lib")


def test_a_wrapper_gets_no_result_from_another_place_name_or_shell(box, one, two):
    wrapper = box.wrapper(box.root / "bin/gcc", "gcc", '-DVALUE="$(echo "$(pwd) $* $LANG" | wc -c)"')
    for place, name, locale in ((one, "a", "C"), (two, "a", "C"), (one, "long", "C"), (one, "a", "C.UTF-8")):
        place.put("BUILD/a.c", "int value = VALUE;\n")
        box.env["LANG"] = locale
        place.check(f"{wrapper} -c a.c -o {name}.o")


def test_clang_keeps_its_results_when_a_library_that_it_never_calls_changes(simple):
    simple.check("clang -c a.c")
    simple.put("b.c", 'asm(".incbin \\"value.h\\"");\n')
    simple.check("clang -c b.c")
    simple.launch("stop")
    entries = [simple.run("zstd", "-dc", blob).stdout for blob in simple.cache.glob("store-0/blobs/*/*")]
    assert sorted(b"libedit" in entry for entry in entries if b"libLLVM" in entry) == [False, True]


@pytest.mark.parametrize("cc", ["gcc", "clang", "nvcc"])
def test_a_macro_that_the_file_never_uses(simple, cc):
    source = "a.cu" if cc == "nvcc" else "a.c"
    simple.put("value.h", "#define VALUE 1\n#define VERSION COMMIT\n")
    simple.put("a.cu", '#include "value.h"\n' + KERNEL)
    simple.check(f"{cc} -DCOMMIT=1 -O2 -MD -c {source}")
    for macros in ("-DCOMMIT=2", "", "-D COMMIT=3 -DMORE"):
        simple.runs()
        simple.check(f"{cc} {macros} -O2 -MD -c {source}", "miss" if cc == "nvcc" else "hit")
        assert set(+simple.runs()) <= {"cc1plus"}  # As the preprocessor.


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ("", "#define JOIN(a, b) a##b\nint x = JOIN(COM, MIT);"),
        ("-g3", "int x;"),
        ("-fdirectives-only", "int x = COMMIT;"),
        ("", "#define COMMIT 1"),
        ("-g", "#if COMMIT == 1\nint x;\n#else\nint x;\n#endif"),
        ("", "#define N COMMIT\n#pragma pack(N)\nstruct S { char a; long b; }; int x = sizeof(struct S);"),
        ("", '#if COMMIT == 2\n#if __has_include("later.h")\nint x;\n#endif\n#endif'),
    ],
)
def test_a_macro_that_counts_in_a_roundabout_way(box, options, code):
    box.put("a.c", code + "\n")
    for cc in ("gcc", "clang")[: 1 if "directives" in options else 2]:
        for value in (1, 2):
            more = "-fdebug-macro" if (cc, options) == ("clang", "-g3") else ""
            box.check(f"{cc} {options} {more} -DCOMMIT={value} -c a.c")


@pytest.mark.parametrize(
    ("create", "use"),
    [
        ("g++ all.h", "g++ -include all.h"),
        ("g++ -x c++-header -include all.h -MD -c empty.cxx -o all.h.gch", "g++ -include all.h"),
        ("clang++ -Xclang -emit-pch -x c++-header -c all.h -o all.pch", "clang++ -include-pch all.pch"),
    ],
)
def test_a_precompiled_header_is_cached_and_so_its_users_hit(box, create, use):
    box.put("empty.cxx", "")
    box.put("a.cpp", "int limit() { return LIMIT; }\n")
    use += " -Winvalid-pch -Werror -c a.cpp"
    for limit, expected in ((1, "miss"), (None, "hit"), (2, "miss")):
        if limit:
            box.put("all.h", f"#include <stddef.h>\n#define LIMIT {limit}\n")
        for header in box.work.glob("*.?ch"):
            header.unlink()
        assert box.launch(create).returncode == 0
        assert re.match(f"{expected}(.*; stored)?$", box.outcomes()[-1]), box.outcomes()
        box.check(use, expected)
    # clang would refuse the stored one.
    os.utime(box.work / "all.h", (1e9, 1e9))
    box.launch(create)
    box.check(use, "miss" if "clang" in use else "hit|miss")
    assert box.bare["status"] == 0


def test_clangs_header_without_times_hits_in_a_new_checkout(box):
    for expected in ("miss", "hit"):
        box.put("all.h", "#define LIMIT 1\n")
        box.put("a.c", "int limit = LIMIT;\n")
        os.utime(box.work / "all.h", (1e9 + len(expected), 1e9 + len(expected)))
        box.check("clang -Xclang -fno-pch-timestamp -c all.h -o all.pch", expected)
        box.check("clang -include-pch all.pch -c a.c", expected)


def test_a_proof_lets_another_machine_use_a_shared_result(box, shared_worker, one, two):
    box.use_farm(shared_worker.url, remote_execute=0)
    line = "gcc -I{top}/include -c {top}/src/a.c -o a.o"
    one.check(line)
    box.become_new_machine()
    two.check(line, "hit in the shared cache")
