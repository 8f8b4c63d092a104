"""Kiln.cmake and kiln.props.

There is no Visual Studio here. The real MSBuild, from the .NET SDK, runs kiln.props against a model of the
Visual C++ and CUDA targets, which shows what each step is given but not what the real tasks do with it.
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from box import BINARIES, ROOT
from needs import require
from wine_box import names_in_own_pdb

pytestmark = pytest.mark.extended

DOTNET = Path(os.environ.get("KILN_TEST_TOOLS", ROOT / "build/tools")) / "dotnet/lib/dotnet"
VISUAL_STUDIO = "Visual Studio 17 2022"


@pytest.fixture
def prefix(box):
    """An installation that is not on PATH."""
    prefix = box.root / "kiln prefix"
    for source, folder in (("cmake/Kiln.cmake", "share/kiln/cmake"), ("windows/kiln.props", "bin/msbuild")):
        (prefix / folder).mkdir(parents=True)
        shutil.copy(ROOT / "deploy" / source, prefix / folder)
    (prefix / "bin/kiln").symlink_to(BINARIES / "kiln")
    return prefix


def succeed(box, *command):
    result = box.run(*command, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def configure(box, prefix, languages, targets, *options):
    head = f"cmake_minimum_required(VERSION 3.22)\nproject(sample LANGUAGES {languages})\n"
    box.put("CMakeLists.txt", f"{head}include(Kiln)\n{targets}\n")
    return succeed(box, "cmake", "-B", "out", f"-DCMAKE_MODULE_PATH={prefix}/share/kiln/cmake", *options)


def build(box, *options):
    """Returns the first word of the outcome of each compile."""
    before = len(box.outcomes())
    succeed(box, "cmake", "--build", "out", *options)
    return [re.match(r"\w+", outcome)[0] for outcome in box.outcomes()[before:]]


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_module_caches_each_language(simple, prefix, generator):
    simple.put("b.cpp", "int g() { return 2; }\n")
    simple.put("c.cu", "__global__ void k() {}\n")
    targets = "add_library(sample a.c b.cpp c.cu)"
    configure(simple, prefix, "C CXX CUDA", targets, "-G", generator, "-DCMAKE_CUDA_ARCHITECTURES=80-real")
    assert build(simple) == ["miss"] * 3
    assert build(simple, "--clean-first") == ["hit"] * 3


def test_module_leaves_a_launcher_and_can_be_turned_off(simple, prefix):
    simple.put("b.cpp", "int g() { return 2; }\n")
    launcher = simple.script("launcher", f'touch {simple.work}/launched\nexec "$@"')
    targets = "add_library(sample a.c b.cpp)"
    configure(simple, prefix, "C CXX", targets, "-GNinja", f"-DCMAKE_C_COMPILER_LAUNCHER={launcher}")
    assert build(simple) == ["miss"]
    assert (simple.work / "launched").exists()
    configure(simple, prefix, "C CXX", targets, "-DKILN_ENABLE=OFF")
    assert build(simple, "--clean-first") == []


def test_module_says_when_kiln_is_missing(simple, prefix):
    (prefix / "bin/kiln").unlink()
    nowhere = ["-DCMAKE_FIND_USE_SYSTEM_ENVIRONMENT_PATH=OFF", "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF"]
    assert "kiln was not found" in include(simple, prefix, "Ninja", *nowhere)


def include(box, prefix, generator, *options):
    """Includes the module twice, as a project and its subproject would, under a generator that need not exist."""
    module = f'include("{prefix}/share/kiln/cmake/Kiln.cmake")\n'
    report = 'message("globals=[${CMAKE_VS_GLOBALS}] launcher=[${CMAKE_C_COMPILER_LAUNCHER}]")\n'
    box.put("script.cmake", f'set(CMAKE_GENERATOR "{generator}")\n{module}{module}{report}')
    return succeed(box, "cmake", *options, "-P", "script.cmake")


def test_module_leaves_a_launcher_from_the_environment(box, prefix):
    box.env["CMAKE_C_COMPILER_LAUNCHER"] = "other"
    assert "launcher=[]" in include(box, prefix, "Ninja")


def test_module_gives_visual_studio_the_props_file(box, prefix):
    (prefix / "bin/kiln").unlink()
    shutil.copy(BINARIES / "kiln", prefix / "bin")
    props = prefix / "bin/msbuild/kiln.props"
    after, before = "ForceImportAfterCppTargets", "ForceImportBeforeCppTargets"

    def with_globals(value):
        return include(box, prefix, VISUAL_STUDIO, f"-DCMAKE_VS_GLOBALS={value}")

    assert f"globals=[A=1;{after}={props}] launcher=[]" in with_globals("A=1")
    assert f"globals=[{after}=x;{before}={props}]" in with_globals(f"{after}=x")
    assert "CMake Warning" in with_globals(f"{after}=x;{before}=y")
    props.unlink()
    assert re.search(r"(?s)CMake Warning.*globals=\[A=1\]", with_globals("A=1"))


def test_header_edit_after_a_hit_rebuilds_its_users_with_clang_cl(box, prefix):
    require(shutil.which("clang-cl-19"), "clang-cl-19")
    box.put("point.h", "struct Point { int x; };\n")
    box.put("line.h", '#include "point.h"\n')
    box.put("direct.cpp", '#include "point.h"\nint direct(Point* p) { return p->x; }\n')
    box.put("indirect.cpp", '#include "line.h"\nint indirect(Point* p) { return p->x; }\n')
    box.put("apart.cpp", 'extern "C" int start() { return 0; }\n')
    # There is no Microsoft runtime to link with, and so none of the checks that call into it.
    settings = {
        "SYSTEM_NAME": "Windows",
        "BUILD_TYPE": "Debug",
        "CXX_COMPILER": "clang-cl-19",
        "LINKER": shutil.which("lld-link-19"),
        "AR": shutil.which("llvm-lib-19"),
        "RC_COMPILER": "llvm-rc-19",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "CXX_STANDARD_LIBRARIES": "",
        "EXE_LINKER_FLAGS": "/nodefaultlib /entry:start /manifest:no",
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    configure(box, prefix, "CXX", "add_executable(sample direct.cpp indirect.cpp apart.cpp)", "-GNinja", *options)
    assert "/Zi" in (box.work / "out/build.ninja").read_text()
    assert build(box) == ["miss"] * 3

    # Without its record of dependencies, Ninja knows only what the hits tell it.
    succeed(box, "ninja", "-C", "out", "clean")
    (box.work / "out/.ninja_deps").unlink()
    assert build(box) == ["hit"] * 3
    assert "no work to do" in succeed(box, "ninja", "-C", "out")
    assert names_in_own_pdb(box.work / "out/CMakeFiles/sample.dir/direct.cpp.obj", "Point", "direct")

    box.put("point.h", "struct Point { int w, x; };\n")
    rebuilt = re.findall(r"Building CXX object \S*/(\w+)\.cpp", succeed(box, "ninja", "-C", "out"))
    assert sorted(rebuilt) == ["direct", "indirect"]
    assert "no work to do" in succeed(box, "ninja", "-C", "out")


# The order of imports is that of a .vcxproj, and each step records what its task would be given.
PROJECT = """<Project DefaultTargets="ClCompile;CudaBuild;Link">
  <UsingTask TaskName="SetEnv" TaskFactory="RoslynCodeTaskFactory"
             AssemblyFile="$(MSBuildToolsPath)/Microsoft.Build.Tasks.Core.dll">
    <ParameterGroup><Name Required="true" /><Value /><Prefix Required="true" /></ParameterGroup>
    <Task><Code Type="Fragment" Language="cs">Environment.SetEnvironmentVariable(Name, Value);</Code></Task>
  </UsingTask>
  <Import Project="$(Early)" Condition="'$(Early)' != ''" />
  <PropertyGroup>
    TOOLSET
    <TLogLocation>x64/Debug/sample.tlog/</TLogLocation>
    <TrackFileAccess>true</TrackFileAccess>
    <CudaToolkitDir>/cuda 13/</CudaToolkitDir>
    <CudaToolkitNvccPath Condition="'$(CudaToolkitNvccPath)' == ''">/cuda 13/bin/nvcc.exe</CudaToolkitNvccPath>
  </PropertyGroup>
  <ItemGroup><ClCompile Include="a.cpp" /></ItemGroup>
  <Target Name="ClCompile">RECORD(compile)</Target>
  <Target Name="Link">RECORD(link)</Target>
  <Import Project="$(ForceImportAfterCppTargets)" Condition="'$(ForceImportAfterCppTargets)' != ''" />
  <Target Name="CudaBuild">
    <MSBuild Projects="$(MSBuildProjectFullPath)" Targets="CudaBuildCore" Properties="File=k.cu" />
  </Target>
  <Target Name="CudaBuildCore">RECORD(cuda)</Target>
</Project>
"""
RECORD = r"""<Exec Command="env >\1" />
    <PropertyGroup><Read>@(CLTLogReadFiles, '|')</Read><Write>@(CLTLogWriteFiles, '|')</Write></PropertyGroup>
    <WriteLinesToFile File="\1" Lines="directory=$(CLToolPath);name=$(CLToolExe);tracking=$(TrackFileAccess);
      nvcc=$(CudaToolkitNvccPath);read=$(Read);write=$(Write)" />"""


def msbuild(box, toolset="", **properties):
    """Returns the variables and properties of the compile, CUDA and link steps."""
    require(DOTNET.exists(), DOTNET)
    box.put("sample.proj", re.sub(r"RECORD\((\w+)\)", RECORD, PROJECT.replace("TOOLSET", toolset)))
    box.env.update(DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1", DOTNET_HOST_PATH=str(DOTNET / "dotnet"))
    options = [f"-p:{name}={value}" for name, value in properties.items()]
    program = [DOTNET / "dotnet", *DOTNET.glob("sdk/*/MSBuild.dll")]
    succeed(box, *program, "-nologo", "-warnAsError", "-nodeReuse:false", *options, "sample.proj")
    records = ((box.work / step).read_text() for step in ("compile", "cuda", "link"))
    return [dict(re.findall(r"(?m)^(\w+)=(.*)", record)) for record in records]


@pytest.mark.parametrize("place", ["ForceImportAfterCppTargets", "Early"])
def test_props_redirect_the_compilers_and_leave_the_linker(box, prefix, place):
    copies = prefix / "bin/msbuild"
    compiling, cuda, linking = msbuild(box, **{place: copies / "kiln.props"})
    logs = box.work / "x64/Debug/sample.tlog"
    assert Path(compiling["directory"], compiling["name"]) == copies / "cl.exe"
    assert (compiling["tracking"], Path(compiling["KILN_TLOG_DIR"])) == ("false", logs)
    for kind in ("read", "write"):
        assert compiling[kind].split("|") == [f"{logs}/CL.{kind}.*.tlog", f"{logs}/CL.*.{kind}.*.tlog"]
        assert (logs / f"CL.{kind}.1.tlog").exists()
    assert (cuda["nvcc"], cuda["KILN_NVCC_PATH"]) == (str(copies / "nvcc.exe"), "/cuda 13/bin/nvcc.exe")
    assert linking["tracking"] == "true"
    assert "KILN_TLOG_DIR" not in {**cuda, **linking}


def test_props_keep_the_clang_cl_of_the_toolset(box, prefix):
    copies = prefix / "bin/msbuild"
    merged = box.put("x64/Debug/sample.tlog/CL.read.1.tlog", "^A.CPP\n")
    toolset = "<CLToolPath>/Program Files (x86)/Llvm/bin</CLToolPath><CLToolExe>clang-cl.exe</CLToolExe>"
    compiling, _, linking = msbuild(box, toolset, ForceImportAfterCppTargets=copies / "kiln.props")
    assert Path(compiling["directory"], compiling["name"]) == copies / "clang-cl.exe"
    assert compiling["PATH"] == f"/Program Files (x86)/Llvm/bin:{box.env['PATH']}"
    assert (linking["PATH"], linking["directory"]) == (box.env["PATH"], "/Program Files (x86)/Llvm/bin")
    assert merged.read_text() == "^A.CPP\n"


@pytest.mark.parametrize("setting", [{"KilnEnabled": "false"}, {"CLToolExe": "icx.exe"}])
def test_props_stand_aside(box, prefix, setting):
    compiling, cuda, _ = msbuild(box, ForceImportAfterCppTargets=prefix / "bin/msbuild/kiln.props", **setting)
    assert (compiling["directory"], compiling["tracking"], compiling["read"]) == ("", "true", "")
    assert "KILN_TLOG_DIR" not in compiling
    assert (cuda["nvcc"] == "/cuda 13/bin/nvcc.exe") == ("KilnEnabled" in setting)
