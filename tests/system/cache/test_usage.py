"""The commands, and the ways to put kiln in front of a compiler."""

import re
import shutil
import tomllib

import pytest
from box import KERNEL


def test_statistics_zero_and_clear(simple):
    simple.cached("gcc -c a.c")
    simple.launch("gcc -E a.c")
    text = simple.launch("stats").stdout.decode()
    assert re.search(r"Hits +1 +\(50.0%\)\nMisses +1\n.*\nBypasses +1\n  preprocess_only +1\n", text)
    assert simple.launch("-s").stdout == simple.launch("--show-stats").stdout == text.encode()
    stats = simple.stats()
    assert stats["steps"]["cc1"] == {"hit": 1, "local": 1, "remote": 0}
    assert stats["time_saved_seconds"] > 0
    simple.launch("-z")
    assert set(simple.stats()["compiles"].values()) == {0}
    simple.repeat()
    simple.launch("-C")
    assert simple.stats()["cache"]["size_bytes"] == 0
    simple.repeat("miss")


def test_start_and_stop(box):
    assert box.launch("--start-server").returncode == 0
    assert len(box.daemons()) == 1
    assert box.launch("--stop-server").stdout == b"The daemon has stopped.\n"
    assert box.launch("stop").stdout == b"No daemon is running.\n"


def test_help_version_and_mistakes(box):
    assert b"kiln COMPILER ARGS" in box.launch("--help").stdout
    assert box.launch("help").stdout == box.launch("").stdout == box.launch("--help").stdout
    assert re.fullmatch(rb"kiln \d+\.\d+\.\d+\n", box.launch("--version").stdout)
    for line, status, word in (("stast", 127, b"stast"), ("stats --jsno", 2, b"--jsno"), ("./nvcc", 127, b"nvcc")):
        result = box.launch(line)
        assert result.returncode == status and result.stderr.startswith(b"kiln: ") and word in result.stderr


def test_config_prints_a_file_that_kiln_reads(box):
    box.env["KILN_MAX_SIZE"] = "3G"
    text = box.launch("config").stdout.decode()
    assert re.search(r'max_size = "3G" +# KILN_MAX_SIZE', text)
    file = box.root / "home/.config/kiln/kiln.toml"
    file.parent.mkdir(parents=True)
    file.write_text(text)
    box.env = {"HOME": box.env["HOME"]}
    assert tomllib.loads(box.launch("config").stdout.decode()) == tomllib.loads(text)


def test_disable_and_recache(simple):
    simple.env["KILN_DISABLE"] = "1"
    assert simple.launch("gcc -c a.c").returncode == 0
    assert not simple.cache.exists()
    del simple.env["KILN_DISABLE"]
    simple.cached("gcc -c a.c")
    simple.env["KILN_RECACHE"] = "1"
    simple.repeat("miss: recache; stored")


@pytest.mark.parametrize("copies", [False, True])
def test_links_named_as_compilers_do_not_recurse(box, copies):
    box.put("a.cu", KERNEL)
    box.launch("start")
    for directory in ("first", "second"):
        (box.root / directory).mkdir()
        for name in ("nvcc", "gcc", "g++"):
            if copies:
                shutil.copy(box.kiln, box.root / directory / name)
            else:
                (box.root / directory / name).symlink_to(box.kiln)
        box.env["PATH"] = f"{box.root / directory}:{box.env['PATH']}"
    for _ in range(2):
        result = box.run("nvcc", "-DVALUE=1", "-c", "a.cu")
        assert (result.returncode, result.stderr) == (0, b"")
    # To one copy, the next looks like a wrapper.
    assert box.outcomes() == [f"miss: new_command; {'whole: a wrapper; ' * copies}stored", "hit"]


def test_prefix_in_a_makefile(simple):
    simple.put("Makefile", "a.o: a.c\n")
    for _ in range(2):
        assert simple.run("make", "-B", f"CC={simple.kiln} {simple.kiln} gcc").returncode == 0
    assert simple.outcomes() == ["miss: new_command; stored", "hit"]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_launcher(box, generator):
    box.put("value.h", "#define VALUE 1\n")
    box.put("a.cu", '#include "value.h"\n' + KERNEL)
    box.put("main.cpp", "int main() {}\n")
    box.put(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(p CXX CUDA)\nadd_executable(p a.cu main.cpp)\n"
        "target_include_directories(p PRIVATE .)\n",
    )
    launchers = [f"-DCMAKE_{language}_COMPILER_LAUNCHER={box.kiln}" for language in ("CUDA", "CXX")]
    assert box.run("cmake", "-B", "b", "-G", generator, "-DCMAKE_CUDA_ARCHITECTURES=80", *launchers).returncode == 0

    def build(*options):
        box.launch("zero")
        assert box.run("cmake", "--build", "b", *options).returncode == 0
        compiles = box.stats()["compiles"]
        return compiles["hit"], compiles["miss"]

    assert build() == (0, 2)
    assert build("--clean-first") == (2, 0)
    assert build() == (0, 0)
    box.put("value.h", "#define VALUE 2\n")
    assert build() == (0, 1)  # So the restored depfile named the header.


def test_command_line_of_a_pytorch_extension(box):
    box.put("a.cu", KERNEL)
    box.cached(
        "nvcc --generate-dependencies-with-compile --dependency-output a.o.d -DVALUE=1 -isystem /usr/include/none "
        "--expt-relaxed-constexpr --compiler-options \"'-fPIC'\" '-DPYBIND11_STDLIB=\"_libstdcpp\"' -std=c++17 "
        "-gencode=arch=compute_80,code=compute_80 -gencode=arch=compute_80,code=sm_80 -c -c a.cu -o a.o"
    )
