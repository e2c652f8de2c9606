"""Python before 3.11.5, such as Debian 12's, mismatches a possessive repeat of a group (CPython's gh-106052)."""

import re

from fakes.playbook import ROOT


def test_no_group_is_repeated_possessively():
    """An atomic group around a plain repeat means the same, and works on every version."""
    lines = {line for path in ROOT.glob("plugins/**/*.py") for line in path.read_text().splitlines()}
    assert len(lines) > 1000
    assert {line for line in lines if re.search(r"\)(?:[*+?]|\{[0-9,]+\})\+", line)} == set()
