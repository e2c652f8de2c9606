"""YAML as the scheduler's library, go-yaml v2, reads it.

It differs from PyYAML's loaders in how scalars get their types, in what a merge key may override,
and in that it stops after the first document.
"""

from __future__ import annotations

import math
import re
from typing import Any, NamedTuple

import yaml

from .document import MAX_BYTES, MAX_DEPTH, TOO_DEEP, Document, Unreadable, whole_if_possible
from .findings import Path
from .values import from_base64
from .yaml_events import events, line_of

_MAX_ALIASED = 100_000
_TAG = "tag:yaml.org,2002:"
_WORDS: dict[str, bool | float | None] = {
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
    **dict.fromkeys(("", "~", "null", "Null", "NULL"), None),
    **dict.fromkeys((".nan", ".NaN", ".NAN"), math.nan),
    **{sign + word: math.inf for sign in ("", "+", "-") for word in (".inf", ".Inf", ".INF")},
}
_INTEGER = re.compile(r"([-+]?)(?:0[xX]([0-9a-fA-F]+)|0[bB]([01]+)|0[oO]?([0-7]+)|(0|[1-9][0-9]{0,19}))")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_DOT_FLOAT = re.compile(r"\.[0-9]+(_[0-9]+)*([eE][-+]?[0-9]+(_[0-9]+)*)?")
_TIMESTAMP = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ]\d\d?:\d\d?:\d\d?.*)?", re.ASCII)
_TYPES: dict[str, tuple[type, ...]] = {"bool": (bool,), "int": (int,), "float": (int, float), "null": (type(None),)}


def read_yaml(source: bytes) -> Document:
    return _Reader(source).read()


class _Anchor(NamedTuple):
    value: Any
    nodes: int
    characters: int
    height: int


class _Reader:
    """An alias yields the anchor's own object and is only counted, so an explosion costs no memory."""

    def __init__(self, source: bytes) -> None:
        self._events = events(source)
        self._document = Document()
        self._anchors: dict[str, _Anchor | None] = {}
        self._nodes = self._aliased = self._characters = self._deepest = 0

    def read(self) -> Document:
        next(self._events)
        if isinstance(next(self._events), yaml.DocumentStartEvent):
            self._document.data = self._value(next(self._events), ())
            self._document.ignored_from = self._further_content(line_of(next(self._events)))
        return self._document

    def _further_content(self, line: int) -> int | None:
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent) and getattr(event, "value", None) != "":
                    return line_of(event)
        except Unreadable:
            return line
        return None

    def _value(self, event: Any, path: Path) -> Any:
        value = self._node(event, path)
        if not isinstance(value, float):
            return value
        if not math.isfinite(value):
            raise Unreadable("the scheduler cannot read .inf or .nan.", line_of(event), path)
        return whole_if_possible(value)

    def _node(self, event: Any, path: Path) -> Any:
        self._nodes += 1
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, path)
        if event.anchor is None:
            return self._content(event, path)
        self._anchors[event.anchor] = None
        nodes, characters, deepest = self._nodes - 1, self._characters, self._deepest
        self._deepest = len(path)
        value = self._content(event, path)
        if self._anchors[event.anchor] is None:  # else a node inside has taken the name
            height = self._deepest - len(path)
            self._anchors[event.anchor] = _Anchor(value, self._nodes - nodes, self._characters - characters, height)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, path: Path) -> Any:
        if event.anchor not in self._anchors:
            raise Unreadable(
                "this alias has no anchor above it. Quote a value that starts with *.", line_of(event), path
            )
        anchor = self._anchors[event.anchor]
        if anchor is None:
            raise Unreadable("this alias stands inside its own anchor.", line_of(event), path)
        self._nodes += anchor.nodes
        self._aliased += anchor.nodes
        self._characters += anchor.characters
        # The share is go-yaml's own limit.
        too_large_a_share = self._nodes > 1000 and self._aliased > 0.99 * self._nodes
        if too_large_a_share or self._aliased > _MAX_ALIASED or self._characters > 2 * MAX_BYTES:
            raise Unreadable("aliases make the configuration too large. Use fewer, or smaller anchors.", line_of(event))
        self._reach(len(path) + anchor.height, event)
        return anchor.value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise Unreadable(TOO_DEEP, line_of(event))
        self._deepest = max(self._deepest, depth)

    def _content(self, event: Any, path: Path) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._characters += len(event.value)
            return _scalar(event, path)
        self._reach(len(path) + 1, event)
        return self._sequence(path) if isinstance(event, yaml.SequenceStartEvent) else self._mapping(path)

    def _sequence(self, path: Path) -> list[Any]:
        items: list[Any] = []
        lines = self._document.track(items)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            lines[len(items)] = line_of(event)
            items.append(self._value(event, (*path, len(items))))
        return items

    def _mapping(self, path: Path) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        lines = self._document.track(fields)
        seen: set[tuple[type, object]] = set()  # 1 and "1" are different keys
        merged = False

        def put(key: object, value: Any, line: int) -> None:
            name = _key_name(key)
            if (type(key), key) in seen:
                hint = " The scheduler lets no key override one merged in with <<." if merged else " Keep one."
                self._document.duplicates.append(((*path, name), line, f"is also set on line {lines[name]}.{hint}"))
            seen.add((type(key), key))
            fields[name], lines[name] = value, line

        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            line = line_of(event)
            key = self._node(event, (*path, "?"))
            if (
                isinstance(event, yaml.ScalarEvent)
                and key == "<<"
                and (event.implicit[0] or event.tag == _TAG + "merge")
            ):
                merged = True
                for entry in self._merged_in(path, line):
                    put(*entry)
            elif isinstance(key, dict | list):
                raise Unreadable(
                    "a mapping or list stands where a key belongs. Is {{ ... }} left unrendered?", line, path
                )
            elif key is None or (isinstance(key, int) and key >= 2**63):
                raise Unreadable("this key is not a string. Quote it.", line, path)
            else:
                put(key, self._value(next(self._events), (*path, _key_name(key))), line)
        return fields

    def _merged_in(self, path: Path, line: int) -> list[tuple[str, object, int]]:
        """Each key that << brings in, with its value and line."""
        event = next(self._events)
        value = self._node(event, (*path, "<<"))
        sources = value if isinstance(event, yaml.SequenceStartEvent) else [value]
        if not all(isinstance(source, dict) for source in sources):
            raise Unreadable("<< takes a mapping, or a list of mappings written in place.", line, path)
        return [(name, item, self._document.track(source)[name]) for source in sources for name, item in source.items()]


def _key_name(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(key)


def _scalar(event: yaml.ScalarEvent, path: Path) -> object:
    text = event.value
    if event.tag is None:
        return _resolve(text) if event.implicit[0] else text
    tag = event.tag.removeprefix(_TAG) if event.tag.startswith(_TAG) else ""
    if tag in _TYPES:
        if type(value := _resolve(text)) in _TYPES[tag]:
            return value
    elif tag == "binary":
        if (data := from_base64(text)) is not None:
            return data.decode(errors="replace")
    elif tag != "timestamp" or _TIMESTAMP.fullmatch(text):
        return text
    raise Unreadable(f"the value does not fit its tag, !!{tag}.", line_of(event), path)


def _resolve(text: str) -> object:
    """Give an unquoted scalar its type."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-" and not _DOT_FLOAT.fullmatch(text):
        return text
    digits = text.replace("_", "")
    if found := _INTEGER.fullmatch(digits):
        sign, *forms = found.groups()
        number = next(int(sign + form, base) for form, base in zip(forms, (16, 2, 8, 10), strict=True) if form)
        if -(2**63) <= number < (2**63 if sign else 2**64):
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text
