"""Reads the lists that tests go by: files here, and tables of docs/, which then cannot go stale."""

import re
from pathlib import Path

from support import ROOT


def lines(file):
    text = Path(__file__).with_name(file).read_text()
    return [line for line in text.splitlines() if line and not line.startswith("#")]


def rows(page, heading):
    """For each row of the table under a heading, its cells."""
    section = re.search(
        rf"^#+ {heading}\n(.*?)(?=^#|\Z)",
        (ROOT / "docs/reference" / page).read_text(),
        re.MULTILINE | re.DOTALL,
    )
    table = [line for line in section[1].splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in table[2:]]


def quoted(cell):
    return re.findall("`(.+?)`", cell)


def excused(heading):
    """The names in the first column of a table in compatibility.md, whose second has the reason."""
    return {name for names, reason in rows("compatibility.md", heading) if reason for name in quoted(names)}
