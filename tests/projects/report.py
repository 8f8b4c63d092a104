"""Prints what the records of all passes show."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from urllib.parse import unquote

from differences import DIFFERENT, contents_of, differences

MUST_HIT = ("warm", "workers-warm", "shared")


def outcomes_of(record: Path) -> list[str]:
    """A line of the log is a time, the outcome with its causes, a bar and the command."""
    lines = (record / "log").read_text().splitlines() if (record / "log").exists() else []
    return [line.split(" ", 1)[1].split(" | ")[0] for line in lines]


def report_pass(folder: Path) -> list[str]:
    """Returns its faults."""
    rows: Counter[str] = Counter()
    steps: defaultdict[str, Counter[str]] = defaultdict(Counter)
    faults = []
    for record in sorted(folder.iterdir()):
        bare = folder.parent / "bare" / record.name
        if (edited := folder.parent / f"bare-{folder.name}" / record.name).exists():
            # Without this, an edit that changes nothing would look like a test.
            rows["edit: changes the bare result"] += differences(bare, edited)[0] == DIFFERENT
            bare = edited
        verdict, found = differences(bare, record) if bare.exists() else ("no bare compile to compare with", [])
        contents, outcomes = contents_of(record), outcomes_of(record)
        if contents["status"] != b"0":
            found.append(f"failed, see {record / 'stderr'}")
        if not outcomes:
            found.append("kiln logged nothing")
        if folder.name in MUST_HIT:
            found += [f"no hit: {outcome}" for outcome in outcomes if not outcome.startswith(("hit", "bypass"))]
        rows.update([f"result: {verdict}", *(f"outcome: {outcome}" for outcome in outcomes)])
        rows["bare: given kiln's seed for the module id"] += (bare / "seeded").exists()
        rows["text: printed some"] += bool(contents["stdout"] or contents["stderr"])
        for tool, counts in json.loads((record / "steps").read_text()).items():
            steps[tool].update(counts)
        faults += [f"{folder.name}: {unquote(record.name)}: {fault}" for fault in found]
    print(f"{folder.name}: {len(list(folder.iterdir()))} compiles")
    for row, count in sorted((+rows).items()):
        print(f"{count:7}  {row}")
    for tool, counts in sorted(steps.items()):
        if total := counts.total():
            print(f"{total:7}  {tool}: {counts['hit']} hit, {counts['local']} here, {counts['remote']} on workers")
    return faults


def report(work: Path) -> bool:
    """Whether all is well."""
    folders = [folder for folder in sorted(work.iterdir()) if not folder.name.startswith((".", "bare", "caches"))]
    faults = [fault for folder in folders for fault in report_pass(folder)]
    print(*faults, f"{len(faults)} faults", sep="\n")
    return not faults
