"""Where each part of a YAML document is in its text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import yaml

from .decoding import decode

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LINE = re.compile("[^\n\r\x85\u2028\u2029]*(?:\r\n|[\n\r\x85\u2028\u2029])")
_COMMENT = re.compile(r"(?<!\S)#.*")


@dataclass
class Part:
    """A scalar, an alias or a collection. A mapping's children alternate between key and value."""

    event: Any
    start: int
    end: int
    children: list[Part] = field(default_factory=list)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return bool(self.children) and not self.event.flow_style

    def pairs(self) -> list[tuple[str | None, Part, Part]]:
        keys, values = self.children[::2], self.children[1::2]
        return [(getattr(key.event, "value", None), key, value) for key, value in zip(keys, values, strict=True)]

    def walk(self) -> Iterator[Part]:
        yield self
        for child in self.children:
            yield from child.walk()


def outline(text: str) -> Part:
    """The first document. Raises yaml.YAMLError."""
    line_starts = [0, *accumulate(map(len, _LINE.findall(text))), len(text)]

    def offset(mark: Any) -> int:
        return int(line_starts[mark.line] + mark.column)

    open_parts = [Part(None, 0, 0)]
    for event in yaml.parse(text.replace("\t", " "), _LOADER):  # PyYAML takes tabs in fewer places than Go does.
        if isinstance(event, yaml.CollectionEndEvent):
            part = open_parts.pop()
            part.end = part.children[-1].end if part.is_block else offset(event.end_mark)
        elif isinstance(event, yaml.NodeEvent):
            start = offset(event.start_mark)
            part = Part(event, start, start + len(text[start : offset(event.end_mark)].rstrip()))
            open_parts[-1].children.append(part)
            if isinstance(event, yaml.CollectionStartEvent):
                open_parts.append(part)
        if len(open_parts) == 1 and open_parts[0].children:
            return open_parts[0].children[0]
    raise yaml.YAMLError("there is no document")


def comments(text: str, root: Part) -> list[re.Match[str]]:
    """Search between the scalars, since a # inside one starts no comment."""
    found: list[re.Match[str]] = []
    position = 0
    for part in root.walk():
        if isinstance(part.event, yaml.ScalarEvent):
            found += _COMMENT.finditer(text, position, part.start)
            position = part.end
    return found + list(_COMMENT.finditer(text, position))


def field_lines(content: bytes) -> dict[str, int]:
    """The line of each field, by a path such as profiles[0].plugins."""
    lines: dict[str, int] = {}

    def visit(part: Part, path: str) -> None:
        if part.is_mapping:
            below = [(f"{path}.{name}".lstrip("."), key, value) for name, key, value in part.pairs()]
        else:
            below = [(f"{path}[{index}]", item, item) for index, item in enumerate(part.children)]
        for inner, first, value in below:
            lines[inner] = first.event.start_mark.line + 1
            visit(value, inner)

    try:
        visit(outline(decode(content)), "")
    except yaml.YAMLError:
        return {}
    return lines
