"""The events of a YAML file, as the scheduler's library, go-yaml v2, would produce them.

That library is a port of an older libyaml, so libyaml does the parsing. Where their scanners have drifted apart,
a character is swapped for a stand-in that makes libyaml agree, and swapped back in the scalars.
"""

from __future__ import annotations

import codecs
import io
import re
from collections.abc import Iterator
from typing import Any

import yaml

from ..._text.decoding import encoding_of
from .document import TOO_DEEP, Unreadable

# Unicode reserves these for a program's internal use.
_SLASH, _BACKSLASH, _COLON, _BOM = "\ufdd0\ufdd1\ufdd2\ufdd3"
_STAND_INS = {
    b"\\\\": b"\\\\",
    b"\\/": f"\\{_SLASH}".encode(),  # no escape in go-yaml
    b"\\'": f"{_BACKSLASH}'".encode(),  # an escape only in go-yaml
    b":": _COLON.encode(),  # before a comma or closing bracket, part of the word in go-yaml
    codecs.BOM_UTF8: _BOM.encode(),  # after the start, an ordinary character in go-yaml
}
_DRIFTED = re.compile(rb"\\[\\/']|(?<=[\w/.-]):(?=[,\]}])|\xef\xbb\xbf")
_RESTORED = str.maketrans({_SLASH: "/", _BACKSLASH: "\\", _COLON: ":", _BOM: "\ufeff"})
_PASTED = {
    b"```": " Remove the Markdown fence, ```.",
    b"\xc2\xa0": " There is a no-break space on this line or the one above. Replace it with a plain space.",
    b"{%": " This looks like a template. Render it first.",
    b"{{": " This looks like a template. Render it first.",
}
_HINTS = {
    "alphabetic or numeric": " Quote a value that starts with * or &, as in name: '*'.",
    "cannot start any token": " Indent with spaces, not tabs, and quote a value that starts with @, ` or %.",
    "mapping values are not allowed": " Check the indentation, and quote a value that holds a colon and a space.",
    "did not find expected key": " Check the indentation.",
    "unknown escape": " Use single quotes for a value with a backslash.",
}


class _Trickle(io.BytesIO):
    """go-yaml reads 512 bytes at a time, so it never sees a bad byte that lies well beyond the first document."""

    def read(self, size: int | None = None) -> bytes:
        return super().read(512)


def line_of(event: Any) -> int:
    return int(event.start_mark.line) + 1


def events(source: bytes) -> Iterator[Any]:
    text = _DRIFTED.sub(lambda found: _STAND_INS[found[0]], _utf8(source))
    try:
        yield from _corrected(yaml.parse(_Trickle(text), Loader=getattr(yaml, "CBaseLoader", yaml.BaseLoader)))
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml looks ahead, and so can meet its own limit first
            raise Unreadable(TOO_DEEP) from None
        # Not str(error): it can quote the file, which may hold a private key.
        # A missing colon or quote is noticed only later, so point at where the trouble starts.
        starts_earlier = "simple key" in str(error.context) or "end of stream" in str(error.problem)
        mark = error.context_mark if starts_earlier else error.problem_mark
        line = mark.line + 1 if mark else 1
        hint = _hint(str(error.problem), b"".join(text.splitlines(keepends=True)[max(line - 2, 0) : line]))
        raise Unreadable(f"not valid YAML: {error.problem}.{hint}", line) from None
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position) + 1
        raise Unreadable(f"not valid text: {error.reason}. Save the file as UTF-8.", line) from None
    except UnicodeDecodeError:
        raise Unreadable("not valid YAML: a tag holds an escape that is not UTF-8.") from None


def _hint(problem: str, nearby: bytes) -> str:
    seen = [hint for sign, hint in _PASTED.items() if sign in nearby]
    return next(iter(seen + [hint for sign, hint in _HINTS.items() if sign in problem]), "")


def _utf8(source: bytes) -> bytes:
    """Bad UTF-8 is left for the parser, which may never come to it."""
    encoding = encoding_of(source)
    try:
        return (source if encoding == "utf-8" else source.decode(encoding).encode()).removeprefix(codecs.BOM_UTF8)
    except UnicodeDecodeError:
        raise Unreadable("not valid text: it starts as UTF-16, but is not. Save the file as UTF-8.") from None


def _corrected(parsed: Iterator[Any]) -> Iterator[Any]:
    in_brackets = [False]
    for event in parsed:
        if isinstance(event, yaml.ScalarEvent):
            if in_brackets[-1] and not event.style and "?" in event.value:
                raise Unreadable("not valid YAML: inside [] or {}, a value with a ? needs quotes.", line_of(event))
            if not event.value.isascii():
                value = event.value.replace(_BACKSLASH, "") if event.style == '"' else event.value
                event.value = value.translate(_RESTORED)
        elif isinstance(event, yaml.CollectionStartEvent):
            in_brackets.append(bool(event.flow_style))
        elif isinstance(event, yaml.CollectionEndEvent):
            in_brackets.pop()
        elif isinstance(event, yaml.DocumentStartEvent) and event.version not in (None, (1, 1)):
            raise Unreadable("the scheduler reads only YAML 1.1. Remove the %YAML line.", line_of(event))
        yield event
