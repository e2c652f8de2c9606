"""Taking our change out of a YAML file that somebody has edited since. Nodes may lack a YAML parser."""

from __future__ import annotations

import re
from difflib import SequenceMatcher
from typing import NamedTuple, Sequence

_LINE = re.compile(r"""( *)(- +)?(?:(["']?)(\w[\w./-]*)\3:(?=\s))?[ \t]*(#.*)?(.*?)\r?\n""")
# Not an alias, an anchor or a tag, nor a quote or a bracket that stays open.
_VALUE = re.compile(r"""(?s)(?:".*"|'.*'|\[.*\]|\{.*\})(?:\s+#[^\n]*)?|(?![|>]\d?\+)[^"'\[{&*!].*|""")


class _Line(NamedTuple):
    """A line and those that continue its value. A list's item is a step of `path` that starts with a dash."""

    path: tuple[str, ...]
    text: str
    is_header: bool = False


def revert(before: bytes, ours: Sequence[bytes], current: bytes) -> bytes | None:
    """CURRENT without the change from BEFORE to one of OURS, or None if that cannot be done safely."""
    if current == before or current in ours:
        return before
    old, new, *written = (_parse(content) for content in (before, current, *ours))
    if not (old and new and written and all(written)):
        return None
    if all(_is_gone(old, version, new) for version in written):
        return current
    results = {_merge(old, version, new) for version in written} - {None}
    return results.pop() if len(results) == 1 else None


def _parse(content: bytes) -> list[_Line]:
    """Empty unless it is plain block YAML in UTF-8, properly indented and with no key twice."""
    text = content.decode(errors="replace")
    if re.search("[\0\x85\u2028\u2029\ufeff\ufffd]|\r(?!\n)", text):
        return []
    text += "" if text.endswith("\n") else "\r\n" if "\r\n" in text else "\n"
    lines: list[_Line] = []
    stack: list[tuple[float, str]] = []
    columns: dict[tuple[str, ...], float] = {}
    seen: set[tuple[str, ...]] = set()
    while found := _LINE.match(text):
        indent, dash, _, key, _, value = found.groups("")
        column, end = len(indent + dash), found.end()
        if not (dash or key) and (not value or (value == "---" and not stack)):
            lines.append(_Line((*(step for at, step in stack if at < column), "#"), found[0]))
            text = text[end:]
            continue
        if value and (
            more := re.match(rf"(?:(?: *\r?\n)* {{{(column if key else len(indent)) + 1},}}\S.*\n)+", text[end:])
        ):
            value, end = value + "\n" + more[0], end + more.end()
        if not (key or (dash and value)) or not _VALUE.fullmatch(value.strip()) or "\t" in found[0][: column + 1]:
            return []
        # A dash counts as half a column deeper, because a list may be flush with its key.
        steps = [(len(indent) + 0.5, _item(text, len(indent), column))] if dash else []
        for at, step in steps + ([(column, key)] if key else []):
            stack = [entry for entry in stack if entry[0] < at]
            parent = tuple(name for _, name in stack)
            while step[0] == "-" and (*parent, step) in seen:
                step += " again"
            if (*parent, step) in seen or columns.setdefault(parent, at) != at:
                return []
            seen.add((*parent, step))
            stack.append((at, step))
        lines.append(_Line(tuple(step for _, step in stack), text[:end], not dash and not value))
        text = text[end:]
    # With a final newline, a block scalar at the end would have another value.
    return lines if content.endswith(b"\n") or lines[-1].text.count("\n") == 1 else []


def _item(text: str, dash: int, column: int) -> str:
    """What identifies the item at the start of TEXT: its name or its flag, or else all that it says."""
    body = re.split(rf"\n(?= {{0,{dash}}}[^\s#])", " " * column + text[column:], maxsplit=1)[0]
    name = re.search(
        rf"""(?m)^ {{{column}}}["']?(?:(?:name|schedulerName|urlPrefix)["']?:\s+["']?|(?=--))([^\s"'=]+)""", body
    )
    return "- " + (name[1] if name else " ".join(re.sub(r"(?m)^ *#.*", "", body).split()))


def _is_gone(old: list[_Line], ours: list[_Line], new: list[_Line]) -> bool:
    """Whether NEW is evidently an edit of OLD, and not one of OURS that reworded or renamed what we added."""
    removed = set(old) - set(ours)
    added, theirs = ({line.path for line in set(each) - set(old) if not line.is_header} for each in (ours, new))
    if not removed <= set(new) or 2 * len(set(old) & set(new)) <= len(set(old)) or _holds(theirs, added):
        return False
    shapes, their_shapes = (
        {tuple(re.sub("^- (?!--).*", "-", step) for step in path) for path in each} for each in (added, theirs)
    )
    return bool(removed or shapes & added or (added and not _holds(their_shapes, shapes)))


def _holds(outer: set[tuple[str, ...]], inner: set[tuple[str, ...]]) -> bool:
    return any(path[: depth + 1] in outer for path in inner for depth in range(len(path)))


def _merge(old: list[_Line], ours: list[_Line], new: list[_Line]) -> bytes | None:
    """Apply to OURS both the way back to OLD and the way on to NEW. Every line must keep its path."""
    undo, theirs = _hunks(ours, old), _hunks(ours, new)
    if any(
        start < their_end and their_start < end
        for start, end, _ in undo
        for their_start, their_end, _ in theirs
        if their_start < their_end
    ):
        return None
    parents = {line.path[:depth] for _, _, lines in theirs for line in lines for depth in range(len(line.path))}
    undone, edited = ({at for start, end, _ in hunks for at in range(start, end)} for hunks in (undo, theirs))
    undone -= {at for at, line in enumerate(ours) if line.is_header and line.path in parents}
    kept = [(at, at + 1, [line]) for at, line in enumerate(ours) if at not in undone | edited]
    for hunks in (undo + theirs, theirs + undo):  # Where both insert lines, either may have to come first.
        merged = [
            line for hunk in sorted(hunks + kept, key=lambda hunk: (hunk[0], hunk[0] < hunk[1])) for line in hunk[2]
        ]
        content = "".join(line.text for line in merged).encode()
        if _parse(content) == merged and not _relies_on_ours(old, ours, merged):
            return content
    return None


def _hunks(base: list[_Line], other: list[_Line]) -> list[tuple[int, int, list[_Line]]]:
    opcodes = SequenceMatcher(None, base, other, autojunk=False).get_opcodes()
    return [(start, end, other[low:high]) for action, start, end, low, high in opcodes if action != "equal"]


def _relies_on_ours(old: list[_Line], ours: list[_Line], merged: list[_Line]) -> bool:
    """Whether they mount our volume, or their profile would displace a default-scheduler that OLD only implies."""

    def items(lines: list[_Line], key: str) -> set[str]:
        return {
            line.path[-2] for line in lines if line.path[-3:-2] == (key,) and line.path[-1] in ("name", "schedulerName")
        }

    if items(merged, "volumeMounts") & (items(ours, "volumes") - items(merged, "volumes")):
        return True
    return bool(items(merged, "profiles") and items(ours, "profiles") and not items(old, "profiles"))
