"""JSON as the scheduler reads it. The json module cannot tell the line of a key."""

from __future__ import annotations

import json
import re
from typing import Any

from .document import MAX_DEPTH, TOO_DEEP, Document, Unreadable
from .findings import Path

_SPACE = re.compile(r"[ \t\r\n]*")
_SCALAR = re.compile(r'"(?>(?:[^"\\]++|\\.)*)"|true|false|null|-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?')
# Go's idea of white space, which is wider than JSON's.
_BLANKS = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def looks_like_json(source: bytes) -> bool:
    """The scheduler takes whatever starts with a brace for JSON, and does not fall back on YAML."""
    return source.decode(errors="replace").lstrip(_BLANKS).startswith("{")


def read_json(source: bytes) -> Document:
    return _Reader(source.decode(errors="replace")).read()


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._at = 0
        self._line = 1
        self._document = Document(is_json=True)

    def read(self) -> Document:
        self._document.data = self._value(())
        if self._peek():
            raise self._expected("the end of the file")
        return self._document

    def _expected(self, what: str) -> Unreadable:
        return Unreadable(f"not valid JSON: expected {what}. A file that starts with {{ is read as JSON.", self._line)

    def _peek(self) -> str:
        space = _SPACE.match(self._text, self._at)
        if space and space[0]:
            self._line += space[0].count("\n")
            self._at = space.end()
        return self._text[self._at : self._at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self._at += found
        return found

    def _value(self, path: Path) -> Any:
        if self._take("{"):
            return self._members({}, "}", path)
        if self._take("["):
            return self._members([], "]", path)
        found = _SCALAR.match(self._text, self._at)
        if not found:
            raise self._expected("a value")
        self._at = found.end()
        try:
            return json.loads(found[0], parse_int=lambda digits: int(digits) if len(digits) < 400 else float(digits))
        except ValueError:
            raise self._expected("a string on one line, with valid escapes") from None

    def _members(self, into: dict[str, Any] | list[Any], closing: str, path: Path) -> Any:
        if len(path) >= MAX_DEPTH:
            raise Unreadable(TOO_DEEP, self._line)
        lines = self._document.track(into)
        while not self._take(closing):
            if into and not self._take(","):
                raise self._expected(f"a comma or {closing}")
            first, line = self._peek(), self._line
            if isinstance(into, list):
                lines[len(into)] = line
                into.append(self._value((*path, len(into))))
                continue
            if first != '"':
                raise self._expected("a key in double quotes")
            key = self._value(path)
            if not self._take(":"):
                raise self._expected("a colon")
            if key in into:
                self._document.duplicates.append(((*path, key), line, f"is also set on line {lines[key]}. Keep one."))
            into[key], lines[key] = self._value((*path, key)), line
        return into
