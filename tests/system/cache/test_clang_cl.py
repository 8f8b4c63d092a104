"""clang-cl on Linux, cached and on a worker."""

import shutil

import pytest

CLANG_CL = shutil.which("clang-cl") or shutil.which("clang-cl-14") or "clang-cl"
COMMAND = f"{CLANG_CL} /nologo /Brepro"  # Without /Brepro, each object has the time in it.


@pytest.mark.parametrize(
    "flags",
    [
        "/c a.c",
        "-c /Z7 /W4 /showIncludes /Foout/ /I out /DX=1 -- {work}/a.c",
        "/c /TP /EHsc -MD /Fdout/ /FS /Zi /Tp a.c /Foout/named -clang:-MD -clang:-MFout/deps.txt",
        "@flags",
    ],
)
@pytest.mark.parametrize("where", ["", "; on a worker"])
def test_cached(farm, flags, where):
    if not where:
        farm.env["KILN_REMOTE"] = "none"
    farm.put("a.c", '#include "value.h"\nint f(int unused) { return VALUE; }\n')
    (farm.work / "out").mkdir()
    (farm.work / "flags").write_text('/c "/Foout/é b.obj" /DTEXT=\\"a\\"\r\na.c\r\n', encoding="utf-16", newline="")
    farm.check(f"{COMMAND} {flags.format(work=farm.work)}", f"miss: [^;]*{where}; stored")
    farm.repeat()
    farm.put("value.h", "#define VALUE 2\n")
    farm.changed()


@pytest.mark.parametrize("parallel", ["", "/MP2"])
def test_several_sources_are_cached_apart(simple, parallel):
    simple.put("b.c", "int g(void) { return 2; }\n")
    simple.env["CL"] = "/O2"
    simple.check(f"{COMMAND} /c a.c b.c")
    simple.put("value.h", "#define VALUE 2\n")
    assert simple.launch(f"{COMMAND} /c {parallel} a.c b.c").returncode == 0
    assert sorted(outcome[:4] for outcome in simple.outcomes()[-2:]) == ["hit", "miss"]
    simple.check(f"{COMMAND} /c a.c", "hit")


@pytest.mark.parametrize(
    ("create", "use"),
    [
        (f"{COMMAND} /c /Z7 /Ycvalue.h /Fpp.pch p.c", f"{COMMAND} /c /Z7 /Yuvalue.h /Fpp.pch a.c"),
        ("clang -x c-header value.h -o p.pch", "clang -c -include-pch p.pch a.c"),
        ("gcc -x c-header value.h", "gcc -c a.c"),
    ],
)
def test_users_of_a_precompiled_header_are_cached(simple, create, use):
    simple.put("p.c", '#include "value.h"\n')
    assert simple.launch(create).returncode == 0
    simple.cached(use)
    simple.put("value.h", "#define VALUE 22\n")
    assert simple.launch(create).returncode == 0
    simple.changed()


def test_its_variables_count_here_and_on_a_worker(farm):
    farm.put("a.c", "#include <limit.h>\nint f(int a) { return a * LIMIT; }\n")
    for number in (1, 2):
        farm.put(f"include{number}/limit.h", f"#define LIMIT {number}\n")
    farm.env["INCLUDE"] = "include1"
    farm.check(f"{COMMAND} /c a.c", "miss.*on a worker; stored")
    for name, value in ("INCLUDE", "include2"), ("CL", "/O2"), ("_CL_", "/Foother.obj"):
        farm.env[name] = value
        farm.changed("miss.*on a worker; stored")
