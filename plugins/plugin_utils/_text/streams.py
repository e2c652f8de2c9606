"""Parsing JSON and YAML that is too large to hold: a document comes a field at a time, and `items` one by one.

No message quotes the text, which may hold secrets.
"""

from __future__ import annotations

import enum
import functools
import json
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import yaml

from ...module_utils._base.errors import StowageError
from .yaml_edit import KubeLoader

CUT_SHORT = "It is cut short."
_NOT_OBJECTS = "It holds something other than Kubernetes objects."
_NOT_SPACE = re.compile(r"\S")
_NOT_TEXT = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


class Part(enum.Enum):
    #: A key of a document, with its value. If `items` is a list, it comes empty, and its items follow.
    FIELD = enum.auto()
    ITEM = enum.auto()
    END = enum.auto()


Piece = tuple[Part, str, object]


def json_pieces(chunks: Iterator[str]) -> Iterator[Piece]:
    """Any number of documents. One that is a list is taken for `items`."""
    reader = _Json(chunks)
    while reader.peek():
        if reader.peek() == "[":
            yield from reader.items()
        else:
            for _ in reader.members("{", "}"):
                name = str(reader.value())
                reader.take(":")
                if name == "items" and reader.peek() == "[":
                    yield from reader.items()
                else:
                    yield Part.FIELD, name, reader.value()
        yield Part.END, "", None


class _Json:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks, self._decode = chunks, json.JSONDecoder().raw_decode
        self._text, self._at, self._first_line = "", 0, 1

    def _read_more(self) -> bool:
        """At least doubles what is left, so that a large value is not parsed over and over."""
        self._first_line += self._text.count("\n", 0, self._at)
        self._text, self._at = self._text[self._at :], 0
        had = len(self._text)
        for chunk in self._chunks:
            self._text += chunk
            if len(self._text) > 2 * had:
                break
        return len(self._text) > had

    def _invalid(self, at: int) -> StowageError:
        line = self._first_line + self._text.count("\n", 0, at)
        return StowageError(f"It is not valid JSON (line {line}).")

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self._text, self._at)):
            if not self._read_more():
                return ""
        self._at = found.start()
        return found[0]

    def take(self, sign: str) -> None:
        if (found := self.peek()) != sign:
            raise self._invalid(self._at) if found else StowageError(CUT_SHORT)
        self._at += 1

    def value(self) -> object:
        if not self.peek():
            raise StowageError(CUT_SHORT)
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # The parser points at the start of an unfinished string, word or escape.
                if error.pos < len(self._text) - len(r"\u0000") and not error.msg.startswith("Unterminated"):
                    raise self._invalid(error.pos) from None
                if not self._read_more():
                    raise StowageError(CUT_SHORT) from None
            except ValueError:  # A number with thousands of digits.
                raise self._invalid(self._at) from None
            else:
                if end < len(self._text):  # Or else a number might go on.
                    self._at = end
                    return value
                if not self._read_more():
                    raise StowageError(CUT_SHORT)

    def members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops before each member, for the caller to read it."""
        self.take(opening)
        if self.peek() != closing:
            yield
        while self.peek() != closing:
            self.take(",")
            yield
        self.take(closing)

    def items(self) -> Iterator[Piece]:
        yield Part.FIELD, "items", []
        for _ in self.members("[", "]"):
            yield Part.ITEM, "", self.value()


def yaml_pieces(chunks: Iterator[str]) -> Iterator[Piece]:
    try:
        reader = _Yaml(chunks)
        for event in iter(reader.event, None):
            if isinstance(event, yaml.MappingStartEvent):
                yield from reader.fields()
                yield Part.END, "", None
            elif isinstance(event, yaml.NodeEvent) and reader.value(event) is not None:
                raise StowageError(_NOT_OBJECTS)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise StowageError(
            "It is cut short, or is not valid YAML" + (f" (line {mark.line + 1})." if mark else ".")
        ) from None


class _Yaml:
    """Builds values from the parser's events. PyYAML's own way holds a whole document, and is several times slower."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._loader = KubeLoader(SimpleNamespace(read=lambda _: next(filter(None, chunks), "")))
        self.event = self._loader.get_event
        self._plain = functools.lru_cache(maxsize=4096)(self._resolve)
        #: Each anchor's value, and how many characters it would take without aliases.
        self._anchors: dict[str, tuple[object, int]] = {}
        self._aliased = 0

    def _resolve(self, text: str) -> object:
        tag = self._loader.resolve(yaml.ScalarNode, text, (True, False))
        try:
            construct = self._loader.yaml_constructors[tag] if tag in _NOT_TEXT else None
            return construct(self._loader, yaml.ScalarNode(tag, text)) if construct else text
        except ValueError:  # Such as 0x_, which only looks like a number.
            return text

    def _key(self, event: Any) -> str:
        if type(event) is yaml.ScalarEvent and not event.anchor:
            return event.value
        if not isinstance(key := self.value(event), str):
            raise StowageError(_NOT_OBJECTS)
        return key

    def fields(self) -> Iterator[Piece]:
        while type(event := self.event()) is not yaml.MappingEndEvent:
            name, event = self._key(event), self.event()
            if name == "items" and type(event) is yaml.SequenceStartEvent:
                yield Part.FIELD, name, []
                while type(event := self.event()) is not yaml.SequenceEndEvent:
                    yield Part.ITEM, "", self.value(event)
            else:
                yield Part.FIELD, name, self.value(event)

    def value(self, start: Any) -> object:
        kind, end, aliased = type(start), start, self._aliased
        value: Any
        if kind is yaml.ScalarEvent:
            value = self._plain(start.value) if start.implicit[0] else start.value
        elif kind is yaml.MappingStartEvent:
            value = {}
            while type(end := self.event()) is not yaml.MappingEndEvent:
                key = self._key(end)
                value[key] = self.value(self.event())
            if "<<" in value:
                merged = value.pop("<<")
                for other in merged if isinstance(merged, list) else [merged]:
                    value = {**other, **value} if isinstance(other, dict) else value
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(end := self.event()) is not yaml.SequenceEndEvent:
                value.append(self.value(end))
        else:
            return self._alias(start)
        if start.anchor:
            self._anchors[start.anchor] = value, end.end_mark.index - start.start_mark.index + self._aliased - aliased
        return value

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise StowageError(f"Its YAML alias in line {event.start_mark.line + 1} refers to nothing, or to itself.")
        value, size = self._anchors[event.anchor]
        self._aliased += size
        # A script that shares one spec among its pods writes aliases too, and stays well within this.
        if self._aliased > 2**20 + 50 * event.start_mark.index:
            raise StowageError("Its YAML aliases expand to far more than the file holds.")
        return value
