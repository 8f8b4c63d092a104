"""A command that has several sources, or compiles and links, reuses its compiles and runs the link."""

import pytest
from box import KERNEL


@pytest.fixture
def program(box):
    box.put(
        "main.c", '#include <stdio.h>\nint part(void), answer(void);\nint main() { printf("%d", part() + answer()); }\n'
    )
    box.put("part.c", "#warning careful\nint part(void) { return 10; }\n")
    box.put("part.txt", "int part(void) { return 10; }\n")
    box.put("k.cu", "#define VALUE 1\n" + KERNEL)
    set_answer(box, 1)
    return box


def set_answer(box, value):
    box.put("answer.c", f"int answer(void) {{ return {value}; }}\n")
    assert box.run("sh", "-c", "gcc -c answer.c && ar rcs libanswer.a answer.o").returncode == 0


@pytest.mark.parametrize(
    "line",
    [
        "gcc -O2 -g main.c part.c -L. -lanswer -Wl,-z,now -o program",
        "gcc -x c part.txt -x none main.c libanswer.a -o program",
        "clang -Wall -Werror -Wno-error=#warnings -fno-common -static main.c part.c -L. -lanswer -o program",
    ],
)
def test_the_program_is_the_bare_one_with_todays_library(program, line):
    program.check(line, "bypass: link")
    set_answer(program, 2)
    program.changed("bypass: link")
    assert program.outcomes()[-3:-1] == ["hit", "hit"]
    assert program.run("./program").stdout == b"12"
    assert not list((program.root / "tmp").iterdir())


@pytest.mark.parametrize(
    "options", ["", "-rdc=true -g -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90"]
)
def test_nvcc_runs_no_compiler_for_a_repeat(program, options):
    # Its temporary names are in the program's symbols.
    program.view = lambda path: (
        program.run("sh", "-c", f"{path}; objcopy -O binary -j .text {path} /dev/stdout | cksum").stdout
    )
    program.check(f"nvcc {options} k.cu main.c part.c -L. -lanswer -o program", "linked as steps")
    set_answer(program, 2)
    program.runs()
    program.changed("linked as steps")
    assert not +program.runs()
    assert program.run("./program").stdout == b"12"


@pytest.mark.parametrize("cc", ["gcc", "clang", "nvcc"])
def test_several_sources(program, cc):
    program.check(f"{cc} -MD -c main.c part.c")
    program.repeat()
    assert program.outcomes()[-2] == "hit"


@pytest.mark.parametrize("cc", ["gcc", "clang", "nvcc"])
def test_failures(program, cc):
    program.put("bad.c", "int x = missing;\n")
    program.check(f"{cc} bad.c main.c part.c -L. -lanswer -o program", "miss|hit")
    assert program.bare["status"] != 0
    program.check(f"{cc} main.c part.c -lnowhere -o program", "bypass: link")
    assert program.bare["status"] != 0


def test_a_temporary_directory_that_is_missing(program):
    line = ["gcc", "main.c", "part.c", "libanswer.a"]
    program.env["TMPDIR"] += "/missing"
    assert program.observe(program.kiln, *line) == program.observe(*line)
    assert program.run("./a.out").stdout == b"11"


def test_no_source_is_written_over(program):
    program.check("gcc main.c part.c libanswer.a -o ./part.c", "bypass: link")
    assert program.bare["status"] != 0


@pytest.mark.parametrize("options", ["-MD", "-g -gsplit-dwarf", "-fstack-usage", "@flags"])
def test_a_link_whose_files_are_named_after_its_output_runs_as_it_is(program, options):
    program.put("flags", "-O2")
    program.check(f"gcc {options} main.c part.c libanswer.a -o program", r"bypass: link \(with sources\)")


def test_clang_still_warns_of_an_option_that_nothing_uses(program):
    line = ["clang", "--param=x=1", "main.c", "part.c", "answer.c"]
    assert program.observe(program.kiln, *line) == program.observe(*line)
    assert b"unused" in program.run(*line).stderr and not program.outcomes()
