"""Lines move without a change to the code. What tells of a line must follow, and the rest is reused."""

import pytest
from box import TOOLKITS
from toolkits import has_open_ir

HEADER = """__device__ inline float twice(float x) {
  if (x > 3) return sqrtf(x);
  return x + x;
}
"""
KERNEL = """#include "twice.cuh"
__global__ void kernel(float* out, int count) {
  for (int i = 0; i < count; ++i) {
    if (i & 1) out[i] = twice(out[i]) * 2;
    else out[i] = twice(out[i + 1]) * 2;
  }
  %s
}
int host() { return %s; }
"""
OPEN_TOOLKITS = [nvcc for nvcc in TOOLKITS if has_open_ir(nvcc)]


def put(box, above=0, above_header=0, device="", host="0", top=""):
    box.put("twice.cuh", "// A comment.\n" * above_header + HEADER)
    box.put("a.cu", top + "// A comment.\n" * above + KERNEL % (device, host))


@pytest.mark.parametrize("nvcc", OPEN_TOOLKITS)
@pytest.mark.parametrize("flags", ["", "-lineinfo"])
def test_the_back_end_does_not_run_again(box, nvcc, flags):
    put(box, above=20)
    box.cached(f"{nvcc} -O2 {flags} --no-compress -c a.cu")
    for above, above_header in ((30, 0), (30, 50)):
        box.runs()
        put(box, above, above_header)
        box.check(box.line, "miss: [^;]*; stored")
        runs = box.runs()
        assert (runs["cicc"], runs["ptxas"], runs["as"]) == (0, 1 if flags else 0, 0)


@pytest.mark.parametrize("nvcc", OPEN_TOOLKITS)
@pytest.mark.extended
def test_line_information_where_lines_of_two_files_meet(box, nvcc):
    """cicc might leave out a position that equals the one before. The newest architectures have another back end."""
    newest = box.run(nvcc, "--list-gpu-code").stdout.decode().split()[-1]
    for architecture in ("sm_80", newest):
        for above_header in (30, *range(5)):
            put(box, 0, above_header)
            box.check(f"{nvcc} -arch={architecture} -lineinfo --no-compress -fatbin a.cu", "miss: [^;]*; stored")
        assert box.runs()["cicc_fingerprint"] >= 2


@pytest.mark.parametrize(
    "use",
    [
        {"device": "out[0] = __LINE__;"},
        {"device": "assert(count);", "top": "#include <cassert>\n"},
        {"device": "out[0] = at();", "top": "__device__ int at(int line = __builtin_LINE()) { return line; }\n"},
        {"device": "int unused;"},
        {"host": "__LINE__"},
        {"host": "at()", "top": "int at(int line = __builtin_LINE()) { return line; }\n"},
        {"host": "std::source_location::current().line()", "top": "#include <source_location>\n"},
        {"host": "[](int unused) { return 1; }(0)"},
    ],
    ids=lambda use: use.get("device") or use["host"],
)
def test_what_tells_of_a_line_follows_it(box, use):
    put(box, **use)
    box.check("nvcc -std=c++20 -Xcompiler -Wextra,-Wunused -MD -c a.cu", "miss: [^;]*; stored")
    put(box, above=1, **use)
    box.changed("miss: [^;]*; stored")


def test_clang_names_a_lambda_by_its_line(box):
    use = {"host": "*name([] {})", "top": "template <class T> const char* name(T) { return __PRETTY_FUNCTION__; }\n"}
    put(box, **use)
    box.check("nvcc -ccbin clang++ -c a.cu", "miss: [^;]*; stored")
    put(box, above=1, **use)
    box.changed("miss: [^;]*; stored")
