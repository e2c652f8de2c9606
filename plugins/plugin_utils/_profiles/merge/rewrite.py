"""Changing a file's text only where its data changes, so that comments, quoting and indentation stay."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import yaml

from ....module_utils._base.errors import StowageError
from ..._text.decoding import decode
from ..._text.yaml_dump import dump
from ..validate import read
from .meaning import DEFAULT_PROFILE, Config, fingerprint, identical
from .outline import Part, comments, outline

_HEADER = "# kube-scheduler reads this file only when it starts.\n"


def write(config: Config, template: bytes | None) -> bytes:
    """Spell `config` as much like `template` as can be. The result is checked by reading it as the scheduler does."""
    for text in _attempts(config, template):
        content = text.encode(errors="replace")
        with suppress(StowageError):
            if identical(read(content), config):
                return content
    raise StowageError(
        "The merged configuration cannot be written so that the scheduler reads it back the same. "
        "Look for a value that is not plain text or a finite number, or for a file that would pass 1 MiB."
    )


def _attempts(config: Config, template: bytes | None) -> Iterator[str]:
    """From the most faithful to the surest."""
    if not template:
        yield _HEADER + dump(config)
        return
    old, text = read(template), decode(template)
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n"
    with suppress(ValueError):
        json.loads(text)
        yield (json.dumps(config, indent=2) + "\n").replace("\n", newline)
    try:
        root = outline(text)
    except yaml.YAMLError:
        yield dump(config)
        return
    if root.is_block:
        # An alias follows its anchor, so if the anchor has changed or gone, the aliases must be written out.
        for expand_aliases in (False, True):
            yield _Editor(text, root, expand_aliases).edited(old, config).replace("\n", newline)
    yield ("".join(f"{found[0]}\n" for found in comments(text, root)) + dump(config)).replace("\n", newline)


class _Entry(NamedTuple):
    """A key with its value, or a dash with its item."""

    start: int
    value: Part


class _Editor:
    def __init__(self, text: str, root: Part, expand_aliases: bool) -> None:
        self.text, self.root, self.expand_aliases = text, root, expand_aliases
        self.comments = comments(text, root)
        blanked = list(text)
        for found in self.comments:
            blanked[found.start() : found.end()] = " " * len(found[0])
        self.without_comments = "".join(blanked)
        self.indent_lists = not any(
            value.is_block and self._column(value.start) == self._column(key.start) for _, key, value in root.pairs()
        )
        self.edits: list[tuple[int, int, str]] = []

    def edited(self, old: Config, new: Config) -> str:
        self._mapping(self.root, old, new)
        pieces, position = [], 0
        for start, end, replacement in self.edits:
            pieces += [self.text[position:start], replacement]
            position = max(position, end)
        return "".join([*pieces, self.text[position:]])

    def _mapping(self, part: Part, old: Config, new: Config) -> None:
        entries = [(name, _Entry(key.start, value)) for name, key, value in part.pairs()]
        written = {name for name, _ in entries if name in old}
        # A key that is new to the text follows the key that it follows in the data.
        added: dict[str | None, Config] = {}
        previous = None
        for key, value in new.items():
            if key in written:
                previous = key
            else:
                added.setdefault(previous, {})[key] = value
        self._insert_before(entries[0][1], added.pop(None, None))
        for name, entry in entries:
            if name is not None and name in old and name in new:
                self._update(entry, old[name], new[name], {name: new[name]})
                self._insert_after(entry, added.get(name))
            else:
                self._delete(entry)

    def _sequence(self, part: Part, old: list[Any], new: list[Any]) -> None:
        entries = [_Entry(self.without_comments.rfind("-", 0, item.start), item) for item in part.children]
        matcher = SequenceMatcher(None, list(map(_identity, old)), list(map(_identity, new)), autojunk=False)
        for action, old_from, old_to, new_from, new_to in matcher.get_opcodes():
            if action == "equal":
                for index, item in enumerate(new[new_from:new_to], old_from):
                    self._update(entries[index], old[index], item, [item])
                continue
            if old_from:
                self._insert_after(entries[old_from - 1], new[new_from:new_to])
            else:
                self._insert_before(entries[0], new[new_from:new_to])
            for entry in entries[old_from:old_to]:
                self._delete(entry)

    def _update(self, entry: _Entry, old: Any, new: Any, whole: object) -> None:
        part = entry.value
        has_alias = self.expand_aliases and any(isinstance(p.event, yaml.AliasEvent) for p in part.walk())
        if not has_alias and identical(old, new):
            return
        if part.is_block and part.is_mapping and isinstance(new, dict) and new:
            self._mapping(part, old, new)
        elif part.is_block and not part.is_mapping and isinstance(new, list) and new:
            self._sequence(part, old, new)
        else:
            inside = [found[0] for found in self.comments if entry.start <= found.start() < part.end]
            self.edits.append((entry.start, part.end, self._break(entry).join([*inside, self._render(entry, whole)])))

    def _insert_before(self, entry: _Entry, data: object) -> None:
        if data:
            self.edits.append((entry.start, entry.start, self._render(entry, data) + self._break(entry)))

    def _insert_after(self, entry: _Entry, data: object) -> None:
        if data:
            line_end = self.text.index("\n", entry.value.end)
            self.edits.append((line_end, line_end, self._break(entry) + self._render(entry, data)))

    def _delete(self, entry: _Entry) -> None:
        """Comments on the entry's own lines go with it."""
        line_start = entry.start - self._column(entry.start)
        owns_line = line_start > 0 and not self.text[line_start : entry.start].strip()
        start = line_start - 1 if owns_line else entry.start
        if self.edits and self.edits[-1][0] == entry.start:  # What was put before it takes its place.
            start, _, inserted = self.edits.pop()
            self.edits.append((start, start, inserted.rstrip()))
        self.edits.append((start, self.text.index("\n", entry.value.end), ""))

    def _render(self, entry: _Entry, data: object) -> str:
        return dump(data, indent_lists=self.indent_lists).rstrip("\n").replace("\n", self._break(entry))

    def _break(self, entry: _Entry) -> str:
        return "\n" + " " * self._column(entry.start)

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1


def _identity(item: object) -> str:
    """What makes a list's item the same item after a change. Those with no name are matched in order."""
    if isinstance(item, dict):
        return str(item.get("schedulerName") or item.get("name") or item.get("urlPrefix") or DEFAULT_PROFILE)
    return fingerprint(item)
