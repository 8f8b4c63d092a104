"""Scripts that the tests take from the manual, so that the two cannot drift apart."""

import re

from box import ROOT


def recipe(title):
    """The block of docs/ci.md whose first comment starts so."""
    blocks = re.findall(r"(?ms)^```\w+\n(.*?)^```", (ROOT / "docs/ci.md").read_text())
    [block] = [block for block in blocks if re.match(rf"(#!.*\n)?# {title}", block)]
    return block
