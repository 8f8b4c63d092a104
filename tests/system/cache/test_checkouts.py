"""Hits across checkouts, under KILN_BASE_DIR."""

import os
import re
import shlex

import pytest
from box import KERNEL

SOURCE = '#include "value.h"\n#include "config.h"\nconst char* name = __FILE__;\nint value = VALUE + CONFIG;\n'
CUDA = KERNEL + "__device__ const char* where() { return __builtin_FILE(); }\n__global__ void idle() { int unused; }\n"


class Checkout:
    def __init__(self, box, source, build):
        self.box, self.source, self.build = box, box.root / source, box.root / build
        box.put(self.source / "include/value.h", "#warning careful\n#define VALUE 1\n")
        box.put(self.source / "a.c", SOURCE)
        box.put(self.source / "a.cu", SOURCE + CUDA)
        box.put(self.build / "config.h", "#define CONFIG 1\n")

    def compile(self, template, shared=True):
        """Returns the outcome. The text and the depfile must be the bare compiler's."""
        box = self.box
        box.work = self.build
        box.env["KILN_BASE_DIR"] = f"{self.source}:{self.build}" if shared else ""
        line = f"{template} -I{{source}}/include -I{{build}} -MD -MF a.d -o a.o"
        words = [word.format(source=self.source, build=self.build) for word in shlex.split(line)]
        results = []
        for prefix in ([], [box.kiln]):
            result = box.run(*prefix, *words)
            assert result.returncode == 0, result.stderr
            results.append((result.stderr, (self.build / "a.d").read_text().replace("\\\n", "").split()))
        assert results[0] == results[1]
        self.code = (self.build / "a.o").read_bytes()
        return box.outcomes()[-1]


@pytest.fixture
def first(box):
    return Checkout(box, "first", "first/build")


@pytest.fixture
def second(box):
    return Checkout(box, "second checkout", "elsewhere/out")


@pytest.mark.parametrize(
    "template",
    [
        "gcc -g -c {source}/a.c",
        "clang -g -fcolor-diagnostics -c {source}/a.c",
        "nvcc --no-compress -c {source}/a.cu",
        "nvcc --no-compress -g -G -dc {source}/a.cu",
        "nvcc --no-compress -lineinfo -ccbin clang++ -c {source}/a.cu",
    ],
)
def test_second_checkout_hits_and_names_its_own_files(box, first, second, template):
    assert first.compile(template) == "miss: new_command; stored"
    assert second.compile(template) == "hit"
    assert b"/kiln-root/0/a.c" in second.code and bytes(box.root) not in second.code
    box.put(second.source / "include/value.h", "#define VALUE 2\n")
    assert second.compile(template).startswith("miss: changed_input")
    assert first.compile(template) == "hit"


def test_device_steps_are_shared_after_a_host_edit(box, first, second):
    first.compile("nvcc -c {source}/a.cu")
    box.runs()
    box.put(second.source / "a.cu", SOURCE + CUDA + "int more;\n")
    second.compile("nvcc -c {source}/a.cu")
    runs = box.runs()
    assert (runs["cicc"], runs["ptxas"]) == (0, 0)


def test_response_file_with_paths(box, first, second):
    for checkout, expected in ((first, "miss"), (second, "hit")):
        box.put(checkout.build / "flags", f'-I"{checkout.source}/more"')
        assert checkout.compile("gcc @flags -c {source}/a.c").startswith(expected)


def test_without_the_setting_nothing_is_shared(first, second):
    first.compile("gcc -c {source}/a.c")
    for checkout in (first, second):
        assert checkout.compile("gcc -c {source}/a.c", shared=False).startswith("miss")
        assert bytes(checkout.source) in checkout.code and b"kiln-root" not in checkout.code


@pytest.mark.parametrize("options", ["--coverage", "-flto -g", "-DHOME={source}"])
def test_object_that_may_hold_its_path_is_not_shared(first, second, options):
    template = f"gcc {options} -c {{source}}/a.c"
    assert first.compile(template).endswith("stored")
    assert second.compile(template).startswith("miss")
    assert first.compile(template) == "hit"


@pytest.mark.parametrize("way", ["include", "link", "variable", "parent", "descent"])
def test_other_ways_into_a_root_are_not_taken_for_the_callers(box, first, second, way):
    """Both checkouts get equal files, but the second one's compile reads the header at `used`."""
    used = first.build / "extra.h"
    include = {"include": used, "parent": "../extra.h", "descent": "build/extra.h"}.get(way, "alias.h")
    if way == "variable":
        box.env["CPATH"], used = str(first.build / "sub"), first.build / "sub/alias.h"
    for checkout in (first, second):
        box.put(checkout.source / "a.c", f'#include "{include}"\n')
        for header in (checkout.build / "extra.h", checkout.build / "sub/alias.h", checkout.source / "extra.h"):
            box.put(header, "int value = 1;\n")
        if way == "link":
            os.symlink(used, checkout.source / "alias.h")
    if way in ("parent", "descent"):
        used = box.put(second.build.parent / "extra.h" if way == "parent" else second.source / "build/extra.h", "")
    if way == "parent":
        for checkout in (first, second):
            box.put(checkout.build / "config.h", '#include "../extra.h"\n')
            box.put(checkout.source / "a.c", '#include "config.h"\n')
    assert first.compile("gcc -c {source}/a.c").endswith("stored")
    used.write_text("int value = 2;\n")
    assert second.compile("gcc -c {source}/a.c").startswith("miss")
    assert second.code != first.code


def test_toolkit_named_by_a_relative_path(box, first):
    """cicc runs in another directory under the setting, where such a path leads nowhere."""
    real = re.search(r"_HERE_=(.*)", box.run("nvcc", "--dryrun", "-c", "a.cu").stderr.decode())[1]
    (first.build / "cuda").symlink_to(os.path.dirname(real))
    box.put(first.source / "a.cu", "__global__ void wave(float* out) { *out = sinf(*out); }\n")
    assert first.compile("cuda/bin/nvcc -c {source}/a.cu").endswith("stored")


def test_device_error_names_the_real_path(box, first):
    box.work, box.env["KILN_BASE_DIR"] = first.build, str(first.source)
    box.put(first.source / "a.cu", "#ifdef __CUDA_ARCH__\nint x = missing;\n#endif\n")
    box.check(f"nvcc -c {first.source}/a.cu", "miss: new_command; failed")


def test_a_back_end_error_names_its_pass(box):
    box.env["KILN_BASE_DIR"] = str(box.work)
    box.put("a.cu", "struct Big { char bytes[40000]; };\n__global__ void take(Big big, char* out) { *out = 1; }\n")
    result = box.launch("nvcc -arch=sm_80 -c a.cu")
    assert result.returncode and b"parameter space" in result.stderr
    assert result.stderr.endswith(b"\nkiln: the device pass for sm_80 failed\n")


@pytest.fixture
def app(box):
    """A box that works in the root app, beside app-deps."""
    box.put("app-deps/check.h", "static const char* checker(void) { return __FILE__; }\n")
    box.put("app/a.c", "#include <check.h>\nconst char* name = __FILE__;\nint main(void) { return !checker(); }\n")
    box.work /= "app"
    box.env["KILN_BASE_DIR"] = str(box.work)
    return box


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_a_sibling_whose_name_starts_alike_keeps_its_path(app, cc):
    assert app.launch(f"{cc} -g -I{app.work}-deps -c {app.work}/a.c").returncode == 0
    code = (app.work / "a.o").read_bytes()
    assert b"/kiln-root/0/a.c" in code and b"/kiln-root/0-" not in code
    assert f"{app.work}-deps/check.h".encode() in code and not re.search(rb"/app[/\0]", code)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
@pytest.mark.parametrize(
    "options",
    [
        "-fmacro-prefix-map={root}/=",
        "-g -ffile-prefix-map={root}=.",
        "-g -ffile-prefix-map={parent}=/src",
        "-Wp,-fmacro-prefix-map={root}=.",
        "-g -fprofile-generate -frandom-seed=1",
    ],
)
def test_the_builds_own_maps_and_profiles_get_the_bare_result(app, cc, options):
    options = options.format(root=app.work, parent=app.work.parent)
    app.cached(f"{cc} {options} -I{app.work}-deps -c {app.work}/a.c")


def test_coverage_finds_the_sources(app):
    assert app.launch(f"gcc --coverage -I{app.work}-deps {app.work}/a.c -c").returncode == 0
    assert app.run("sh", "-c", "gcc --coverage a.o && ./a.out").returncode == 0
    assert b"int main" in app.run("gcov", "-t", "a.o").stdout


@pytest.mark.parametrize("source", ["a.s", "a.i", "a.S"])
def test_clang_takes_the_maps_for_any_language(app, source):
    app.put(source, "")
    app.cached(f"clang -Werror -c {source}")


@pytest.mark.parametrize(
    "template", ["clang -fprofile-generate", "clang -funique-internal-linkage-names", "gcc -fdiagnostics-format=json"]
)
def test_a_path_that_is_compressed_hashed_or_quoted_stays_in_its_checkout(box, first, second, template):
    for checkout in (first, second):
        box.put(checkout.source / "a.c", "static int f(void) { return 1; }\nint g(void) { return f(); }\n")
        assert checkout.compile(template + " -c {source}/a.c").startswith("miss")


def test_a_wrappers_variable_that_names_a_checkout(box, first, second):
    wrapper = box.wrapper(box.root / "bin/gcc", "gcc", '-include "$EXTRA"')
    box.env["EXTRA"] = str(first.source / "extra.h")
    for checkout in (first, second):
        box.put(checkout.source / "extra.h", "int extra = 1;\n")
    first.compile(f"{wrapper} -c {{source}}/a.c")
    box.put(first.source / "extra.h", "int extra = 2;\n")
    assert second.compile(f"{wrapper} -c {{source}}/a.c").startswith("miss")
