"""Inputs that a name could hide, or that no system call shows: links, variables, the processor and times."""

import os
import shutil

import pytest
from box import KERNEL
from container import Container
from needs import needs_root

COMPILERS = pytest.mark.parametrize("cc", ["gcc", "clang"])
PASS_ON = """
#include <stdio.h>
#include <stdlib.h>
#include <string>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>
[[gnu::noinline]] static const char* ask(const std::string& name) { return getenv(name.c_str()); }
int main(int count, char** words) {
  const char* flag = %s;
  words[0] = (char*)"%s";
  for (int at = 1; at < count; ++at)
    if (std::string(words[at]) == "-DFLAG") words[at] = (char*)(flag ? flag : "-O0");
  return execv(words[0], words);
}
"""


def binary_wrapper(box, expression):
    """A program named gcc that puts the value of a C++ expression in place of -DFLAG."""
    box.put("wrapper.cpp", PASS_ON % (expression, shutil.which("gcc")))
    assert box.run("g++", "-O2", "wrapper.cpp", "-o", "gcc").returncode == 0
    return "./gcc -c a.c -DFLAG"


@COMPILERS
@pytest.mark.parametrize("name", ["zoneinfo/UTC", "locale/v.h", "libv.so.h", "tmpxft_00000000_v.h"])
def test_no_name_hides_a_file(box, cc, name):
    box.env["SOURCE_DATE_EPOCH"] = "0"
    box.put("a.c", f'#include "{name}"\n__asm__(".incbin \\"data/{name}\\"");\n')
    box.put(name, "int value = 1;\n")
    box.put(f"data/{name}", "one")
    box.cached(f"{cc} -c a.c")
    box.put(name, "int value = 2;\n")
    box.changed()
    box.put(f"data/{name}", "two")
    box.changed()


def test_line_information_dates_a_source_under_any_name(box):
    source = box.put("locale/gconv/k.cu", KERNEL)
    box.cached("nvcc -DVALUE=1 -lineinfo -cubin locale/gconv/k.cu")
    os.utime(source, (1000, 1000))
    box.changed(r"miss: changed_input \(the mtime")


@pytest.mark.parametrize("place", ["sdk", ".", "../tmp"])
@pytest.mark.parametrize("way", ["pasted", "-includechips/selected/v.h", "@flags", "wrapper"])
def test_link_deep_in_a_system_directory(box, place, way):
    for number, chip in enumerate("ab"):
        box.put(f"{place}/chips/{chip}/v.h", f"int value = {number};\n")
    link = box.work / place / "chips/selected"
    link.symlink_to("a")
    box.put("flags", "-include chips/selected/v.h")
    box.wrapper("bin/gcc", "gcc", "-include chips/$(echo selected)/v.h")
    box.put("src/a.c", "#define IN(a, b) <chips/a##b/v.h>\n#include IN(sel, ected)\n" if way == "pasted" else "")
    start = {"pasted": "gcc", "wrapper": "bin/gcc"}.get(way, f"gcc {way}")
    box.cached(f"{start} -isystem {os.path.normpath(box.work / place)} -c src/a.c")
    link.unlink()
    link.symlink_to("b")
    box.changed()


@pytest.mark.parametrize("directory", [".", "$TMPDIR"])
def test_wrapper_that_lists_a_directory(simple, directory):
    listing = f'for file in {directory}/*.flags; do [ -e "$file" ] && set -- "$@" "@$file"; done'
    simple.wrapper("bin/gcc", "gcc", "-pipe", listing)
    (simple.work / "out").mkdir()
    simple.cached("bin/gcc -c a.c -o out/a.o")
    simple.put(f"{directory.replace('$TMPDIR', '../tmp')}/new.flags", "-O2")
    simple.changed()


@pytest.mark.parametrize(
    ("name", "target", "macro"),
    [
        ("MACOSX_DEPLOYMENT_TARGET", "x86_64-apple-darwin", "__ENVIRONMENT_MAC_OS_X_VERSION_MIN_REQUIRED__"),
        ("TVOS_DEPLOYMENT_TARGET", "arm64-apple-darwin", "__ENVIRONMENT_TV_OS_VERSION_MIN_REQUIRED__"),
    ],
)
def test_variable_of_a_cross_compiler(box, name, target, macro):
    box.put("a.c", f"#ifdef {macro}\nint oldest = {macro};\n#endif\n")
    box.cached(f"clang --target={target} -S a.c")
    for version in ("12.0", "11.0"):
        box.env[name] = version
        box.changed()
        box.repeat()


@pytest.mark.parametrize(
    ("expression", "name"),
    [
        ('getenv("MOOD")', "MOOD"),
        ('getenv("USER")', "USER"),
        ('getenv("CI")', "CI"),
        ('ask("BUILD_MOOD_1")', "BUILD_MOOD_1"),
        ('ask(std::string(count > 0 ? "WRAP_" : "") + (char)toupper(words[1][1]))', "WRAP_C"),
    ],
)
def test_variable_that_a_binary_wrapper_reads(simple, expression, name):
    simple.cached(binary_wrapper(simple, expression))
    simple.env["JOB_NUMBER"] = "7"
    simple.repeat()
    simple.env[name] = "-O2"
    simple.changed(rf"miss: changed_environment \({name}\)")
    assert name.encode() in simple.launch("explain a.c").stdout
    del simple.env[name]
    simple.changed("hit")


@pytest.mark.parametrize(("name", "place"), [("TMPDIR", "$TMPDIR"), ("HOME", "~")])
def test_variable_that_leads_a_wrapper_to_a_file(simple, name, place):
    simple.wrapper("bin/gcc", "gcc", f'-pipe "@$(echo {place}/flags)"')
    for directory, flag in (("one", "-O0"), ("two", "-O2")):
        simple.put(f"{directory}/flags", flag)
    simple.env[name] = str(simple.work / "one")
    simple.cached("bin/gcc -c a.c")
    simple.env[name] = str(simple.work / "two")
    simple.changed()


def test_function_that_a_bash_wrapper_imports(simple):
    simple.put("bin/gcc", f'#!/bin/bash\nexec {shutil.which("gcc")} $(tuning 2>/dev/null) "$@"\n').chmod(0o755)
    simple.cached("bin/gcc -c a.c")
    simple.env["BASH_FUNC_tuning%%"] = "() { echo -O2; }"
    simple.changed()


def test_variable_that_a_preloaded_library_reads(simple):
    warn = '#include <stdio.h>\n#include <stdlib.h>\n[[gnu::constructor]] void f() { if (getenv("LOUD")) puts("!"); }\n'
    simple.put("hook.cpp", warn)
    assert simple.run("g++", "-shared", "-fPIC", "hook.cpp", "-o", "hook.so").returncode == 0
    simple.wrapper("bin/gcc", "gcc", before="export LD_PRELOAD=./hook.so")
    simple.cached("bin/gcc -c a.c")
    simple.env["LOUD"] = "1"
    simple.changed()


@pytest.mark.parametrize("line", ["gcc -c a.c", "clang -c a.c", "nvcc -c k.cu", "nvcc -cuda k.cu"])
def test_a_shells_and_a_ci_jobs_variables_do_not_count(simple, line):
    names = """USER LOGNAME HOSTNAME SHELL TERM COLORTERM DISPLAY EDITOR PAGER MAIL LS_COLORS LESSOPEN SSH_TTY TMUX
        SSH_CLIENT SSH_CONNECTION SSH_AUTH_SOCK
        XDG_SESSION_ID XDG_RUNTIME_DIR XDG_DATA_DIRS DBUS_SESSION_BUS_ADDRESS LC_TIME
        LC_PAPER CI BUILD_ID BUILD_NUMBER BUILD_TAG JOB_NAME NODE_NAME WORKSPACE GITHUB_SHA GITHUB_RUN_ID CI_JOB_ID
        SLURM_JOB_ID MAKEFLAGS MFLAGS MAKELEVEL NINJA_STATUS CC CXX CFLAGS CXXFLAGS LDFLAGS CUDA_HOME CUDA_VERSION
        CUDA_VISIBLE_DEVICES NVIDIA_VISIBLE_DEVICES TORCH_CUDA_ARCH_LIST MAX_JOBS VIRTUAL_ENV CONDA_PREFIX PYTHONPATH
        PKG_CONFIG_PATH MANPATH DEBIAN_FRONTEND http_proxy https_proxy no_proxy HTTP_PROXY NO_PROXY SSL_CERT_FILE"""
    simple.put("k.cu", KERNEL.replace("VALUE", "1"))
    assert simple.launch(line).returncode == 0
    simple.env.update(dict.fromkeys(names.split(), "1"), KILN_REMOTE_TOKEN="1")
    assert simple.launch(line).returncode == 0
    assert simple.outcomes()[-1] == "hit"


def use_native(box, way):
    box.put("native.cfg", "# for this machine\n-march=native\n")
    box.put("this.specs", "*self_spec:\n+ -march=native\n")
    box.wrapper("bin/clang", "clang", "-march=$(echo evitan | rev)")
    if way == "variable":
        box.env["CCC_OVERRIDE_OPTIONS"] = "# +-march=native"
    lines = {"config": "clang --config ./native.cfg", "specs": "gcc -specs=this.specs", "script": "bin/clang"}
    if way == "binary":
        return binary_wrapper(box, '"-march=native"')
    return f"{lines.get(way, 'clang')} -c a.c"


@needs_root
@pytest.mark.parametrize("way", ["config", "specs", "script", "binary", "variable"])
def test_native_from_elsewhere_follows_the_processor(simple, way):
    container = Container(simple)
    simple.kiln = container.kiln
    simple.cached(use_native(simple, way))
    simple.env.pop("CCC_OVERRIDE_OPTIONS", None)
    simple.cached("gcc -O1 -c a.c")
    container.mount("--bind", simple.put("cpuinfo", "model\t: another\n"), "/proc/cpuinfo")
    simple.repeat()
    simple.check(use_native(simple, way), r"miss: changed_environment \(the processor\)")


@pytest.mark.parametrize("way", ["config", "specs", "binary", "variable"])
def test_native_from_elsewhere_stays_here(farm, way):
    farm.check(use_native(farm, way), "miss: new_command; here: it may depend on this machine.*; stored")


def test_a_gpu_that_only_a_wrapper_asks_for_is_not_stored(box):
    box.put("k.cu", KERNEL)
    box.wrapper("bin/nvcc", "nvcc", "-arch=native")
    box.check("bin/nvcc -DVALUE=1 -cubin k.cu", ".*not stored: special_input")


@needs_root
def test_wrapper_that_asks_for_the_machines_name(simple):
    line = binary_wrapper(simple, '[] { utsname host; uname(&host); return host.nodename[0] == 65 ? "-O1" : "-O2"; }()')
    for name, outcome in (("A", "miss: new"), ("A", "hit"), ("B", "miss: changed_environment (the machine's name")):
        shell = f'hostname {name} && "$0" {line} && "$0" stop'
        assert simple.run("unshare", "--uts", "sh", "-c", shell, simple.kiln).returncode == 0
        assert simple.outcomes()[-1].startswith(outcome)


def test_pwd_that_leads_elsewhere_for_the_daemon(simple):
    (simple.root / "here").symlink_to("/proc/self/cwd")
    simple.cached("gcc -g -c a.c")
    for name in ("/proc/self/cwd", str(simple.root / "here")):
        simple.env["PWD"] = name
        simple.changed("miss: new_command; stored")
        simple.repeat()


@COMPILERS
@pytest.mark.parametrize(
    "text", ['#pragma GCC dependency "a.y"', '#define DO(x) _Pragma(#x)\nDO(GCC dependency "a.y")']
)
def test_pragma_dependency(box, cc, text):
    box.env["KILN_IGNORE_SOURCE_TIMES"] = "1"
    os.utime(box.put("a.y", ""), (1000, 1000))
    os.utime(box.put("a.c", f"{text}\nint value;\n"), (2000, 2000))
    box.cached(f"{cc} -c a.c")
    os.utime(box.work / "a.y", (3000, 3000))
    box.changed()
    os.utime(box.work / "a.c", (4000, 4000))
    box.changed()


def test_letters_in_a_binary_file_do_not_make_times_count(box):
    """The loader's cache is such a file."""
    box.put("noise.h", "/*\0*/\nint de, pe, nd, en, cy;\n")
    box.put("a.c", '#include "noise.h"\n')
    box.cached("gcc -c a.c")
    os.utime(box.work / "a.c", (4000, 4000))
    box.repeat()


@pytest.mark.parametrize("option", ["-I", "-isystem"])
def test_only_the_headers_in_clangs_precompiled_header_are_dated(simple, option):
    header = simple.put("inc/base.h", "#pragma once\nstatic inline int base(void) { return 1; }\n")
    simple.put("all.h", "#include <base.h>\n")
    simple.put("b.c", '#include <base.h>\n#include "value.h"\nint f(void) { return base() + VALUE; }\n')
    assert simple.run("clang", option, "inc", "-x", "c-header", "all.h", "-o", "all.pch").returncode == 0
    simple.env["KILN_IGNORE_SOURCE_TIMES"] = "1"
    simple.cached(f"clang {option} inc -include-pch all.pch -c b.c")
    for name in ("value.h", "b.c"):
        os.utime(simple.work / name, (1000, 1000))
    simple.repeat()
    os.utime(header, (1000, 1000))
    (simple.work / "b.o").unlink()
    simple.check(simple.line, "miss")


@pytest.mark.parametrize("kind", ["script", "binary"])
def test_wrapper_that_compares_times(simple, kind):
    os.utime(simple.put("stamp", ""), (1000, 1000))
    simple.wrapper("bin/gcc", "gcc", "$flag", "[ stamp -nt value.h ] && flag=-O2")
    newer = '[] { struct stat file; stat("stamp", &file); return file.st_mtime > 1000 ? "-O2" : nullptr; }()'
    simple.cached("bin/gcc -c a.c" if kind == "script" else binary_wrapper(simple, newer))
    os.utime(simple.work / "stamp", (4e9, 4e9))
    simple.changed()


def test_wrapper_that_reads_the_clock_or_the_kernel(simple):
    for before, reason in (
        ("date >/dev/null", "time_macro"),
        ("now=$EPOCHSECONDS", "time_macro"),
        ("read -r line </proc/uptime", "special_input"),
    ):
        simple.wrapper("bin/gcc", "gcc", before=before)
        simple.check("bin/gcc -c a.c", f".*not stored: {reason}")
