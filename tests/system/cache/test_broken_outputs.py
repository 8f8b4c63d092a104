"""Outputs that lack a part, and objects that could not be linked together."""

import os
import re
import resource
import shutil
import signal
from pathlib import Path

import pytest
from box import KERNEL, TOOLKITS, is_running, wait_until
from container import Container
from needs import needs_root
from workers import Worker

LARGE = """template <int N> __global__ void k(float* o) {
  float x = o[0];
#pragma unroll
  for (int i = 0; i < 60; i++) x = x * o[i + N] + N;
  o[1] = x;
}
template __global__ void k<1>(float*);
template __global__ void k<2>(float*);
"""
# Makes one of a tool's writes to a file fail, or cuts that file short as the tool ends.
SABOTAGE = r"""
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
__attribute__((destructor)) static void sabotage(void) {
  glob_t found;
  struct stat file;
  if (strcmp(program_invocation_short_name, TOOL)) return;
  fflush(NULL);
  if (!*FILES) (void)!write(open("/dev/null", O_RDONLY), "lost", 4);
  else if (!glob("/proc/self/fd/200/" FILES, 0, NULL, &found) && !stat(found.gl_pathv[0], &file))
    (void)!ftruncate(open(found.gl_pathv[0], O_WRONLY), file.st_size - 200);
}
"""


def sabotage(box, tool, files):
    box.put("sabotage.c", SABOTAGE)
    options = [f'-DTOOL="{tool}"', f'-DFILES="{files}"', "-shared", "-fPIC"]
    assert box.run("gcc", *options, "sabotage.c", "-o", "libsabotage.so").returncode == 0
    box.env["LD_PRELOAD"] = str(box.work / "libsabotage.so")


@pytest.mark.parametrize(
    ("tool", "files"),
    [
        ("cicc", "*.ptx"),
        ("cicc", "*.stub.c"),
        ("ptxas", "*.cubin"),
        ("fatbinary", "*.fatbin.c"),
        ("cudafe++", "*1.cpp"),
    ],
)
def test_a_step_that_is_cut_short_gives_way_to_nvcc(box, tool, files):
    box.put("a.cu", LARGE)
    sabotage(box, tool, files)
    box.check("nvcc -c a.cu", "miss: new_command; whole: .* (is cut short|changed its outputs .*); stored")


@pytest.mark.parametrize("tool", ["as", "cc1"])
def test_a_failed_write_is_noticed_whatever_the_output_looks_like(simple, tool):
    sabotage(simple, tool, "")
    simple.check("gcc -c a.c", rf".*not stored: incomplete_output \(a write by {tool} failed\)")


def test_a_worker_keeps_no_result_after_a_failed_write(simple, tmp_path):
    sabotage(simple, "as", "")
    with Worker(tmp_path / "worker") as worker:
        simple.use_farm(worker.url, jobs=0)
        notices = simple.check_and_listen("gcc -c a.c", ".*here: it failed on a worker; not stored: incomplete_output")
    assert notices == ["a step failed on a worker but not here: a write by as failed"]


def test_a_limit_on_file_sizes(box):
    def with_limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    box.put("a.cu", LARGE)
    assert box.launch("nvcc -arch=sm_80 -ptx a.cu").returncode == 0
    box.launch("nvcc -arch=sm_80 -cubin a.ptx", preexec_fn=with_limit)
    box.check("nvcc -arch=sm_80 -cubin a.ptx", "miss: new_command; .*stored")


@needs_root
@pytest.mark.extended
def test_a_temporary_directory_that_runs_full(box):
    box.put("a.cu", LARGE)
    (box.work / "keep").mkdir()
    assert box.run("nvcc", "-c", "a.cu", "--keep", "--keep-dir", "keep").returncode == 0
    pages = sum(-(-path.stat().st_size // 4096) for path in (box.work / "keep").iterdir())
    container = Container(box)
    box.kiln, box.env["KILN_JOBS"] = container.kiln, "1"
    container.mount("-t", "tmpfs", "tmpfs", box.work / "keep")
    for lacking in (8, 10):
        box.launch("clear")
        container.mount("-o", f"remount,size={(pages - lacking) * 4}k", box.work / "keep")
        box.launch("nvcc -c a.cu", env={**box.env, "TMPDIR": str(box.work / "keep")})
        box.check("nvcc -c a.cu")


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [grandchild for child in children for grandchild in descendants(child)]


@pytest.mark.parametrize("whole_group", [False, True])
def test_a_killed_launcher_leaves_no_compiler_and_no_object(box, whole_group):
    os.mkfifo(box.work / "wait.h")
    box.put("a.c", 'int early = 1;\n#include "wait.h"\nint late = 2;\n')
    box.launch("start")
    launcher = box.start("gcc -pipe -c a.c", start_new_session=True)
    wait_until((box.work / "a.o").exists)
    processes = descendants(launcher.pid)
    os.killpg(launcher.pid, signal.SIGKILL) if whole_group else launcher.kill()
    wait_until(lambda: not any(map(is_running, processes)))
    assert len(processes) >= 3 and not (box.work / "a.o").exists()


UNNAMED = "extern int parts;\n#include <step.h>\nnamespace { __global__ void idle() {} }\n"
COUNTS = "static int counted = parts += STEP * ((void*)idle != nullptr);\n"


def module_id(box, path):
    return re.search(rb"_GLOBAL__N_(\w+?)4idle", box.run("nm", path).stdout)[1]


@pytest.mark.parametrize("nvcc", TOOLKITS[:2])
@pytest.mark.parametrize("phase", ["-c", "-dc"])
@pytest.mark.extended
def test_objects_without_a_global_symbol_link_together(box, nvcc, phase):
    """One name is used for all of them, and they differ only in a macro, a header or their project."""
    box.put("main.cpp", '#include <stdio.h>\nint parts;\nint main() { printf("%d", parts); }\n')
    objects = []
    for project, header, option in (("a", 1, ""), ("a", 2, ""), ("a", 2, "-DUNUSED"), ("b", 1, "")):
        box.put(f"{project}/part.cu", UNNAMED + COUNTS)
        box.put(f"{project}/step.h", f"#define STEP {header}\n")
        box.env["KILN_BASE_DIR"] = str(box.work / project)
        assert box.launch(f"{nvcc} -I. {option} {phase} part.cu", cwd=box.work / project).returncode == 0
        objects.append(shutil.move(box.work / project / "part.o", box.work / f"{len(objects)}.o"))
    assert len({module_id(box, path) for path in objects}) == 4
    assert box.run("nvcc", "main.cpp", *objects).returncode == 0
    assert box.run("./a.out").stdout == b"6"


def test_a_worker_does_not_make_up_an_id_from_its_process_id(box, tmp_path):
    old = [nvcc for nvcc in TOOLKITS if b"frandom-seed" not in box.run(nvcc, "--help").stdout]
    if not old:
        pytest.skip("needs a CUDA before 12.9 in KILN_TEST_TOOLKITS")
    box.put("a.cu", UNNAMED.replace("#include <step.h>", "#define STEP 1") + COUNTS)
    with Worker(tmp_path / "worker") as worker:
        box.use_farm(worker.url, jobs=0, send_toolchain=1)
        assert box.launch(f"{old[0]} -c a.cu").returncode == 0
    assert "cudafe++ here: its module id needs a process id of this machine" in box.outcomes()[-1]


def test_explicit_instantiations_with_no_exported_id_are_shared_between_checkouts(box):
    for project, outcome in (("a", "miss"), ("b", "hit")):
        box.put(f"{project}/k.cu", f"template <int VALUE>\n{KERNEL}template __global__ void fill<1>(float*);\n")
        box.env["KILN_BASE_DIR"] = str(box.work / project)
        assert box.launch("nvcc -c k.cu", cwd=box.work / project).returncode == 0
        assert box.outcomes()[-1].startswith(outcome)
