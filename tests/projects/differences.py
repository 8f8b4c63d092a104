"""How a record of a compile differs from the bare compiler's."""

from itertools import zip_longest
from pathlib import Path

from binaries import parts_of

IDENTICAL, PROCESS_ID, DIFFERENT = "identical", "equal but for nvcc's process id", "DIFFERENT"


def contents_of(record: Path) -> dict[str, bytes]:
    contents = {name: (record / name).read_bytes() for name in ("status", "stdout", "stderr")}
    return contents | {file.name: file.read_bytes() for file in (record / "files").iterdir()}


def differences(bare: Path, other: Path) -> tuple[str, list[str]]:
    """The verdict, and the first part that differs in each file or stream."""
    expected, actual = contents_of(bare), contents_of(other)
    if expected == actual:
        return IDENTICAL, []
    found = [f"{name}: only one has it" for name in expected.keys() ^ actual.keys()]
    for name in sorted(expected.keys() & actual.keys()):
        pairs = zip_longest(parts_of(expected[name]), parts_of(actual[name]))
        found += [f"{name}: {(one or two)[0]}" for one, two in pairs if one != two][:1]
    return DIFFERENT if found else PROCESS_ID, found
