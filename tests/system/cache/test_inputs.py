"""What must miss, and what must still hit."""

import mmap
import os
import shutil
import time

import pytest

COMPILERS = pytest.mark.parametrize("cc", ["gcc", "clang"])


def let_daemon_watch(box):
    """After a few hits the daemon stops calling stat, and relies on being told of changes."""
    time.sleep(0.05)
    for _ in range(4):
        box.repeat()


@COMPILERS
def test_touch_and_switching_back_hit(simple, cc):
    simple.cached(f"{cc} -c a.c")
    os.utime(simple.work / "value.h", (1, 1))
    simple.repeat()
    simple.put("value.h", "#define VALUE 2\n")
    simple.changed(r"miss: changed_input \(.*value.h\)")
    simple.put("value.h", "#define VALUE 1\n")
    simple.changed("hit")


@pytest.mark.parametrize("watched", [False, True])
@pytest.mark.parametrize("how", ["in place", "hard link", "mmap", "rename", "directory"])
def test_edit_that_keeps_size_and_mtime(box, how, watched):
    header = box.put("inc/value.h", "#define VALUE 1\n")
    box.put("a.c", '#include "value.h"\nint f(void) { return VALUE; }\n')
    box.cached("gcc -Iinc -c a.c")
    if watched:
        let_daemon_watch(box)
    before = header.stat()
    if how == "mmap":
        with header.open("r+b") as file, mmap.mmap(file.fileno(), 0) as view:
            view[14:15] = b"2"
            box.launch(box.line)
            assert box.outcomes()[-1].startswith("miss")
        return
    if how == "in place":
        header.write_text("#define VALUE 2\n")
    elif how == "hard link":
        os.link(header, box.root / "alias")
        (box.root / "alias").write_text("#define VALUE 2\n")
    elif how == "rename":
        box.put("new.h", "#define VALUE 2\n").rename(header)
    else:
        header.parent.rename(box.work / "old")
        box.put("inc/value.h", "#define VALUE 2\n")
    os.utime(header, ns=(before.st_atime_ns, before.st_mtime_ns))
    # kiln goes first: the bare compiler's reading would itself wake the watch.
    box.launch(box.line)
    assert box.outcomes()[-1].startswith("miss")
    box.changed("hit")


@COMPILERS
@pytest.mark.parametrize("shadow", ["first/sub/value.h", "unborn/sub/value.h", "sub/value.h"])
def test_new_header_shadows_an_old_one(box, cc, shadow):
    box.put("first/other.h", "")
    box.put("last/sub/value.h", "#define VALUE 1\n")
    box.put("a.c", '#include "sub/value.h"\nint f(void) { return VALUE; }\n')
    box.cached(f"{cc} -Ifirst -Iunborn -Ilast -c a.c")
    let_daemon_watch(box)
    box.put(shadow, "#define VALUE 2\n")
    box.changed()


@COMPILERS
def test_has_include_with_a_pasted_name(box, cc):
    box.put("a.c", "#define NAME(x) <x.h>\n#if __has_include(NAME(maybe))\nint present;\n#endif\n")
    box.cached(f"{cc} -I. -c a.c")
    box.put("maybe.h", "")
    box.changed()


@COMPILERS
def test_incbin(box, cc):
    box.put("data.bin", "one")
    box.put("a.c", '__asm__(".incbin \\"data.bin\\"");\n')
    box.cached(f"{cc} -c a.c")
    box.put("data.bin", "two")
    box.changed()


@pytest.mark.parametrize(
    ("link", "include", "targets"),
    [
        ("long-name.h", "<long-name.h>", ("a/v.h", "b/v.h")),
        ("deep/er/name.h", "<deep/er/name.h>", ("../../a/v.h", "../../b/v.h")),
        ("library", "<library/v.h>", ("a", "b")),
        ("long-name.h", "NAME(long-name)", ("a/v.h", "b/v.h")),
    ],
)
def test_link_in_a_system_directory_is_retargeted(box, link, include, targets):
    """gcc never opens these links: it opens the shorter path that they lead to."""
    box.put("sys/a/v.h", "int value = 1;\n")
    box.put("sys/b/v.h", "int value = 2;\n")
    box.put("a.c", f"#define NAME(x) <x.h>\n#include {include}\n")
    path = box.work / "sys" / link
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(targets[0])
    box.cached(f"gcc -isystem {box.work}/sys -c a.c")
    path.unlink()
    path.symlink_to(targets[1])
    box.changed()


def test_equal_headers_with_pragma_once(box):
    for name in ("one.h", "two.h"):
        os.utime(box.put(name, "#pragma once\n+1\n"), (1000, 1000))
    box.put("a.c", 'int value = 0\n#include "one.h"\n#include "two.h"\n;\n')
    box.cached("gcc -c a.c")
    os.utime(box.work / "two.h", (2000, 2000))
    box.changed()


@COMPILERS
@pytest.mark.parametrize("zone", [None, "UTC0", "", ":", "/nowhere"])
@pytest.mark.parametrize("macro", ["__TIME__", "__DATE__", "__TIMESTAMP__"])
def test_time_macros_are_not_stored(box, cc, zone, macro):
    if zone is not None:
        box.env["TZ"] = zone
    box.put("a.c", f"const char* when = {macro};\n")
    assert box.launch(f"{cc} -c a.c").returncode == 0
    assert "not stored: time_macro" in box.outcomes()[-1]


@COMPILERS
def test_only_an_expanded_time_macro_counts(box, cc):
    box.put("a.c", "#define UNUSED __TIME__\nint value;\n")
    box.cached(f"{cc} -c a.c")
    box.put("a.c", "#define JOIN(a, b) a##b\nconst char* when = JOIN(__TI, ME__);\n")
    box.launch(box.line)
    assert "not stored: time_macro" in box.outcomes()[-1]


def test_source_date_epoch_fixes_the_time(box):
    box.put("a.c", "const char* when = __DATE__;\n")
    box.env["SOURCE_DATE_EPOCH"] = "0"
    box.cached("gcc -c a.c")
    box.env["SOURCE_DATE_EPOCH"] = "1000000"
    box.changed()


def test_variables(box):
    box.put("one/value.h", "int value = 1;\n")
    box.put("two/value.h", "int value = 2;\n")
    box.put("a.c", "#include <value.h>\n")
    box.env["CPATH"] = "one"
    box.cached("gcc -c a.c")
    box.env["BUILD_NUMBER"] = "7"
    box.repeat()
    box.env["CPATH"] = "two"
    box.changed()
    box.env["KILN_EXTRA_VARIABLES"] = "BUILD_NUMBER"
    box.repeat("miss")


def test_variable_that_a_wrapper_reads(simple):
    simple.wrapper("bin/gcc", "gcc", "$my_flags")
    simple.cached("bin/gcc -c a.c")
    simple.env["my_flags"] = "-O2"
    simple.changed(r"miss: changed_environment \(my_flags\)")


def test_path_and_temporary_directory_count_only_by_effect(simple):
    original = simple.env["PATH"]
    for name in ("random-1", "random-2"):
        directory = simple.root / name
        directory.mkdir()
        simple.env.update(PATH=f"{directory}:{original}", TMPDIR=str(directory))
        simple.check("gcc -c a.c", "miss" if name == "random-1" else "hit")
        directory.rmdir()
    simple.wrapper("bin/as", "as", "--defsym extra=1")
    simple.env.update(PATH=f"{simple.work}/bin:{original}", TMPDIR=str(simple.root / "tmp"))
    simple.changed()


def test_assembler_appears_or_changes_on_path(simple):
    (simple.work / "bin").mkdir()
    simple.env["PATH"] = f"{simple.work}/bin:{simple.env['PATH']}"
    simple.cached("gcc -c a.c")
    for number in (1, 2):
        simple.wrapper("bin/as", "as", f"--defsym extra={number}")
        simple.changed(r"miss: changed_input \(.*bin/as\); stored")


def test_compiler_behind_a_link_is_replaced(simple):
    link = simple.work / "cc"
    link.symlink_to(shutil.which("gcc"))
    simple.cached("./cc -c a.c")
    link.unlink()
    link.symlink_to(shutil.which("clang"))
    simple.changed()


@pytest.mark.parametrize("restored", [False, True])
def test_header_edited_by_someone_else_during_the_compile(simple, restored):
    for name in ("ready", "go"):
        os.mkfifo(simple.root / name)
    # The pipes are inherited, so the trace does not show them.
    simple.script("bin/gcc", f'{shutil.which("gcc")} "$@"\necho >&3\nread -r line')
    shell = f'exec "$0" bin/gcc -c a.c 3>{simple.root}/ready <{simple.root}/go'
    compiling = simple.start(f"sh -c '{shell}' {simple.kiln}")
    with (simple.root / "ready").open() as ready, (simple.root / "go").open("w") as go:
        ready.readline()
        simple.put("value.h", "#define VALUE 2\n")
        if restored:
            simple.put("value.h", "#define VALUE 1\n")
        go.write("\n")
    assert compiling.wait() == 0
    assert "not stored: edited_during_compile" in simple.outcomes()[-1]


def test_input_from_a_pipe_is_not_stored(box):
    box.put("a.c", "int value = VALUE;\n")
    assert box.launch("gcc -include /dev/stdin -c a.c", input=b"#define VALUE 1\n").returncode == 0
    assert "not stored: special_input" in box.outcomes()[-1]


def test_precompiled_header_that_appears(simple):
    simple.cached("gcc -c a.c")
    simple.put("other.h", "#define VALUE 2\n")
    assert simple.launch("gcc -x c-header other.h -o value.h.gch").returncode == 0
    simple.changed("miss: changed_input .*; stored")
    simple.repeat()


def test_directory_reached_through_a_link_is_in_debug_information(simple):
    (simple.root / "alias").symlink_to("work")
    simple.cached("gcc -g -c a.c")
    simple.env["PWD"] = "/"
    simple.repeat()
    simple.env["PWD"] = str(simple.root / "alias")
    simple.changed()


def test_response_file_and_native(simple):
    simple.put("my flags", "-c\r\n'a.c'\r\n-march=native\r\n")
    simple.cached("gcc '@my flags'")
    simple.put("my flags", "-c a.c -O2")
    simple.changed()
