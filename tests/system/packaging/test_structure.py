"""The check of the sources' structure finds each kind of fault."""

import shutil
import subprocess
import sys

import pytest
from box import ROOT


@pytest.mark.parametrize(
    "name, added, complaint",
    [
        ("daemon/store/store.h", "", None),
        ("daemon/store/store.h", '#include "daemon/pipeline/costs.h"', "includes daemon/pipeline/costs.h"),
        ("daemon/pipeline/costs.cpp", 'bool is_slow = tool == "cicc";', "names the tool cicc"),
        ("daemon/inputs/facts/path_facts.cpp", "bool here = kIsWindows;", "asks which system"),
        ("daemon/stray.cpp", "", "no target"),
        ("daemon/store/more/part.cpp", "", "both files and folders"),
        ("daemon/CMakeLists.txt", "add_folder(daemon/worker/cas USES daemon/store)", "uses daemon/store"),
    ],
)
def test_fault(tmp_path, name, added, complaint):
    for top in ("common", "client", "daemon"):
        shutil.copytree(ROOT / top, tmp_path / top)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    with (tmp_path / name).open("a") as file:
        file.write(added + "\n")
    result = subprocess.run([sys.executable, ROOT / ".ci/structure.py", tmp_path], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "") if complaint is None else complaint in result.stderr
