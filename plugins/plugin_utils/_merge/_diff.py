"""Showing files and their differences without their secrets."""

from __future__ import annotations

import re
from difflib import SequenceMatcher

HIDDEN = "<hidden>"

_CONTEXT = 3
_URL_PASSWORD = re.compile(r"""((?::\\?/\\?/|urlPrefix["']?: *["']?)[^\s:/"]*:)[^\s/"]*@""")
_KEY = r"""(?<!\.)keyData\\?["']?[ \t]*:"""
_ALIAS = re.compile(rf"{_KEY}\s*\*([\w-]+)", re.I)
_CLOSED = rf"""\\?"[^"]*"|'[^']*'|\[[^\[\]]*\]|{HIDDEN}(?=[,}}])"""
# An anchor or tag, then a quoted string or list of bytes, or else a block's header or a bare word, which may go on.
_VALUE = rf"(?P<value>(?:\s*[&!]\S*)*[ \t]*(?:\s*(?:{_CLOSED})|(?P<bare>(?:[|>]\S* +)?#.*|[^\n,}}]*)))"
_NEXT_LINE = re.compile(r"\n(.*)")
_LINE_LEAD = re.compile(r"(?:[-+](?= ))? *")


def redact(text: str) -> str:
    """Hide extenders' private keys and the passwords in URLs, in YAML, JSON or a diff. Lines keep their places."""
    anchors = [rf"&{name}(?![\w-])" for name in _ALIAS.findall(text)]
    secret = re.compile(f"(?:{'|'.join([_KEY, *anchors])}){_VALUE}", re.I)
    pieces, position = [], 0
    while found := secret.search(text, position):
        start, end = found.span("value")
        if found["bare"] is not None:
            end = _end_of_block(text, found.start(), end)
        first, *rest = text[start:end].split("\n")
        lines = [f" {HIDDEN}" if first.strip() else first]
        lines += [line[: _lead(line)] + HIDDEN if line[_lead(line) :].strip() else line for line in rest]
        pieces += [text[position:start], "\n".join(lines)]
        position = end
    return _URL_PASSWORD.sub(rf"\1{HIDDEN}@", "".join([*pieces, text[position:]]))


def diff(before: str, after: str, before_name: str, after_name: str) -> str:
    """A unified diff. A secret that has changed shows as a changed line, with neither value."""
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    old_shown, new_shown = redact(before).split("\n"), redact(after).split("\n")
    lines = []
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        lines.append(f"@@ -{_range(group[0][1], group[-1][2])} +{_range(group[0][3], group[-1][4])} @@")
        for action, old_from, old_to, new_from, new_to in group:
            lines += [(" " if action == "equal" else "-") + line for line in old_shown[old_from:old_to]]
            lines += ["+" + line for line in new_shown[new_from:new_to] if action != "equal"]
    return "\n".join([f"--- {before_name}", f"+++ {after_name}", *lines, ""]) if lines else ""


def _range(start: int, end: int) -> str:
    return f"{start + 1 if end > start else start},{end - start}"


def _lead(line: str) -> int:
    """The width of the indentation, with a diff's marker."""
    found = _LINE_LEAD.match(line)
    return found.end() if found else 0


def _end_of_block(text: str, key_start: int, end: int) -> int:
    """A value goes on over the lines that are indented deeper than its key, and over a list flush with it."""
    if text[end : end + 1] != "\n":
        return end
    key_line = text[text.rfind("\n", 0, key_start) + 1 : end]
    depth = _lead(key_line)
    for found in _NEXT_LINE.finditer(text, end):
        line = found[1]
        if line.strip(" \r+-"):
            if _lead(line) <= depth and not re.fullmatch(r"- +[0-9]+\s*", line[_lead(line) :]):
                break
            end = found.end()
    return end
