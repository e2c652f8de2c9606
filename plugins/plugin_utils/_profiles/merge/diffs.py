"""Showing files and their differences without their secrets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from ....module_utils._base.redact import HIDDEN, hide_url_secrets, shown_url

_CONTEXT = 3
_KEY = r"""(?<!\.)keyData\\?["']?[ \t]*:"""
_ALIAS = re.compile(rf"{_KEY}\s*\*([\w-]+)", re.I)
_CLOSED = rf"""\\?"[^"]*"|'[^']*'|\[[^\[\]]*\]|{HIDDEN}(?=[,}}])"""
# An anchor or tag, then a quoted string or list of bytes, or else a block's header or a bare word, which may go on.
_VALUE = rf"(?P<value>(?:\s*[&!]\S*)*[ \t]*(?:\s*(?:{_CLOSED})|(?P<bare>(?:[|>]\S* +)?#.*|[^\n,}}]*)))"
_NEXT_LINE = re.compile(r"\n(.*)")
_LINE_LEAD = re.compile(r"(?:[-+](?= ))? *")

_URL_KEY = r"""(?<!\.)url[_-]?Prefix\\?["']?[ \t]*:"""
# What may stand before a value: space, comments, an anchor, a tag and a block's header.
_GAP = r"(?>(?:\s|(?<=\s)#.*|[&!]\S*+|[|>][-+0-9]*+(?=\s))*)"
_NEXT_KEY = r"""["']?[\w-]++["']?:(?!\S)"""
_FLOW_END = rf"[,}}\]]++[ \t]*+(?:[\r\n#{{]|\Z|{_NEXT_KEY})"
_PLAIN_WORD = rf"(?>(?:(?!{_FLOW_END})(?:[,}}\]]++|\S))+)"
_URL_VALUE = re.compile(
    rf"""{_GAP}(?:\*(?P<alias>[\w-]+)|"(?P<double>(?>(?:[^"\\]|\\[\s\S])*))|'(?P<single>(?>(?:[^']|'')*))"""
    rf"""|\\"(?P<escaped>(?>(?:(?!\\?").)*))"""
    rf"|(?P<plain>(?!{_NEXT_KEY}){_PLAIN_WORD}(?>(?:\s++(?<=[ \t])(?!#|- |{_NEXT_KEY}){_PLAIN_WORD})*)))?"
)
_URL_START = re.compile(rf"{_URL_KEY}|(?<![^\s\[{{,])&(?P<anchor>[\w-]+)", re.I)
_URL_IN_NOTE = re.compile(r"(?<=[:,] the extender ).+?(?=, the extender |\.?$)", re.M)
_ESCAPED_DELIMITER = re.compile(r"\\(?:x|u00|U000000)(40|3[fF]|23)")


def redact(text: str) -> str:
    """Hide extenders' private keys and the secrets in URLs, in YAML, JSON or a note. Lines keep their places."""
    text = _hide_url_prefixes(_hide_keys(text))
    return hide_url_secrets(_URL_IN_NOTE.sub(lambda found: shown_url(found[0]), text))


def _hide_url_prefixes(text: str) -> str:
    aliases = {value["alias"] for value in _url_values(text, set()) if value["alias"]}
    pieces, position = [], 0
    for value in _url_values(text, aliases):
        if value.lastgroup:
            start, end = value.span(value.lastgroup)
            pieces += [text[position:start], _hide_scalar(text[start:end])]
            position = end
    return "".join([*pieces, text[position:]])


def _url_values(text: str, anchors: set[str]) -> Iterator[re.Match[str]]:
    """What follows each urlPrefix, and each of these anchors."""
    position = 0
    while found := _URL_START.search(text, position):
        position = found.end()
        if (not found["anchor"] or found["anchor"] in anchors) and (value := _URL_VALUE.match(text, position)):
            yield value
            position = value.end()


def _hide_scalar(scalar: str) -> str:
    """A URL that has a secret and takes several lines is shown on the first of them."""
    first, *rest = lines = scalar.split("\n")
    url = "".join(line.strip().removesuffix("\\") for line in lines)
    url = _ESCAPED_DELIMITER.sub(lambda found: chr(int(found[1], 16)), url)
    shown = shown_url(url)
    if shown == url:
        return scalar
    shown += "\r" if first.endswith("\r") else ""
    return "\n".join([shown, *(re.sub(r"\S[^\r]*", HIDDEN, line) for line in rest)])


def _hide_keys(text: str) -> str:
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
    return "".join([*pieces, text[position:]])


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
