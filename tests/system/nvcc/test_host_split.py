"""The host compile runs on a stand-in for the device code, and the real code is spliced into its object."""

import shutil

import pytest
from box import TOOLKITS

SOURCE = """#include <vector>
template <class T> __global__ void fill(T* out) {
  %s
}
void run(float* out) { std::vector<int> sizes{1, 2}; fill<<<sizes[0], 1>>>(out); }
"""
SHORT = "*out = 1;"
LONG = "for (int i = 0; i < 9; ++i)\n    out[i] = sinf(out[i + 1]);"
STORED = "miss: [^;]*; stored"


def host_compiles(box):
    return sum(step["tool"] == "host" and step["outcome"] == "local" for step in box.last_steps("a.cu"))


@pytest.mark.parametrize("nvcc", TOOLKITS)
@pytest.mark.parametrize("flags", ["-O2", "-rdc=true"])
def test_a_kernel_edit_runs_no_host_compile(box, nvcc, flags):
    box.compare_all_bytes()
    box.put("a.cu", SOURCE % SHORT)
    box.check(f"{nvcc} {flags} -c a.cu", STORED)
    assert host_compiles(box) == 1
    box.put("a.cu", SOURCE % LONG)
    box.changed(STORED)
    assert host_compiles(box) == 0


@pytest.mark.parametrize("flags", ["-g -Xfatbin -compress=false", "-ccbin clang++"])
def test_where_lines_can_reach_the_object_they_count(box, flags):
    contents = box.view
    box.view = lambda path: (contents(path), box.run("readelf", "-hSW", path).stdout)
    if "clang" not in flags:
        box.compare_all_bytes()
    box.put("a.cu", SOURCE % SHORT)
    box.check(f"nvcc {flags} -c a.cu", STORED)
    for body, expected in ((SHORT.replace("1", "2"), 0), (LONG, 1)):
        box.put("a.cu", SOURCE % body)
        box.changed(STORED)
        assert host_compiles(box) == expected


def test_a_kernel_edit_that_reaches_the_host(box):
    box.put("a.cu", SOURCE % SHORT)
    box.check("nvcc -rdc=true -c a.cu", STORED)
    box.put("a.cu", SOURCE % "if (sizeof(T) == 4) fill<<<1, 1>>>((double*)out);")
    box.changed(STORED)
    assert host_compiles(box) == 1


@pytest.mark.parametrize("added", ["-g", "-fstack-usage"])
def test_a_wrapper_that_adds_an_option_is_found_out_once(box, added):
    box.script("host/g++", f'exec {shutil.which("g++")} {added} "$@"')
    box.view = lambda path: box.run("readelf", "-x", ".nv_fatbin", path).stdout
    for body, outcome in ((SHORT, "miss: [^;]*; whole: the host compiler takes options"), (LONG, STORED)):
        box.put("a.cu", SOURCE % body)
        box.check("nvcc -ccbin host/g++ -c a.cu", outcome)


def test_other_data_in_the_device_codes_section(box):
    box.put("a.cu", SOURCE % SHORT + 'asm(".section .nv_fatbin, \\"a\\"\\n.quad 7\\n.text");\n')
    box.check("nvcc -c a.cu", "miss: [^;]*; whole: the host object holds other device code too; stored")


@pytest.mark.parametrize("body", ['asm("nonsense;");', "int huge[1 << 28]; out[huge[(int)*out]] = missing;"])
def test_a_failed_device_pass_leaves_no_object(box, body):
    box.put("a.cu", SOURCE % body)
    box.check("nvcc -c a.cu", "miss: [^;]*; failed")
    assert not (box.work / "a.o").exists()
