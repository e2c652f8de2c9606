"""Changing a file's text only where its data changes, so that comments, quoting and indentation stay."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from typing import Any, NamedTuple

import yaml

from .data import fingerprint, identical
from .yaml_dump import BARE_WORDS, dump
from .yaml_outline import Part, comments, outline


class Style(NamedTuple):
    """How a kind of file is written."""

    # What makes a mapping in a list the same one after a change. Those with equal names are matched in order.
    item_name: Callable[[Any], object]
    indent_lists: bool = True  # where the text has no list to go by
    bare: re.Pattern[str] = BARE_WORDS
    keeps_flow: bool = False  # whether [a, b] stays on one line when it changes


def rewrites(text: str, old: object, new: object, style: Style) -> Iterator[str]:
    """TEXT, which holds OLD, changed to hold NEW: from the most faithful way to the surest. Lines end in LF.

    Readers of YAML differ, so the caller takes the first that its own reader finds to mean NEW.
    """
    text = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n") + "\n"
    with suppress(ValueError):
        json.loads(text)
        yield json.dumps(new, indent=2) + "\n"
    kept = ""
    with suppress(yaml.YAMLError):
        root = outline(text)
        kept = "".join(f"{found[0]}\n" for found in comments(text, root))
        # An alias follows its anchor, so if the anchor has changed or gone, the aliases must be written out.
        for expand_aliases in (False, True) if root.is_block else ():
            yield _Editor(text, root, style, expand_aliases).edited(old, new)
    yield kept + dump(new, indent_lists=style.indent_lists, bare=style.bare)


class _Entry(NamedTuple):
    """A key with its value, or a dash with its item."""

    start: int
    value: Part


class _Editor:
    def __init__(self, text: str, root: Part, style: Style, expand_aliases: bool) -> None:
        self.text, self.root, self.style, self.expand_aliases = text, root, style, expand_aliases
        self.comments = comments(text, root)
        blanked = list(text)
        for found in self.comments:
            blanked[found.start() : found.end()] = " " * len(found[0])
        self.without_comments = "".join(blanked)
        self.indent_lists = min(self._are_indented(root), default=style.indent_lists)
        self.edits: list[tuple[int, int, str]] = []

    def edited(self, old: Any, new: Any) -> str:
        self._mapping(self.root, old, new)
        pieces, position = [], 0
        for start, end, replacement in self.edits:
            pieces += [self.text[position:start], replacement]
            position = max(position, end)
        return "".join([*pieces, self.text[position:]])

    def _mapping(self, part: Part, old: Mapping[str, object], new: Mapping[str, object]) -> None:
        entries = [(name, _Entry(key.start, value)) for name, key, value in part.pairs()]
        written = Counter(name for name, _ in entries if name in old)
        if written.total() > len(written):
            raise yaml.YAMLError("a key is repeated, so the data does not follow the text")
        # A key that is new to the text follows the key that it follows in the data.
        added: dict[str | None, list[str]] = {}
        previous = None
        for key in new:
            if key in written:
                previous = key
            else:
                added.setdefault(previous, []).append(key)
        self._insert_before(entries[0][1], {key: new[key] for key in added.get(None, ())})
        for name, entry in entries:
            if name is not None and name in old and name in new:
                self._update(entry, old[name], new[name], {name: new[name]})
                self._insert_after(entry, {key: new[key] for key in added.get(name, ())})
            else:
                self._delete(entry)

    def _sequence(self, part: Part, old: list[Any], new: list[Any]) -> None:
        entries = [_Entry(self.without_comments.rfind("-", 0, item.start), item) for item in part.children]
        matcher = SequenceMatcher(None, self._identities(old), self._identities(new), autojunk=False)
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

    def _identities(self, items: list[Any]) -> list[str]:
        return [str(self.style.item_name(item)) if isinstance(item, dict) else fingerprint(item) for item in items]

    def _are_indented(self, mapping: Part) -> Iterator[bool]:
        """For each list that is not inside another."""
        for _, key, value in mapping.pairs():
            if value.is_mapping:
                yield from self._are_indented(value)
            elif value.is_block:
                yield self._column(value.start) != self._column(key.start)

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
            if (
                self.style.keeps_flow
                and part.children
                and not part.is_block
                and isinstance(new, dict | list)
                and not inside
            ):
                self.edits.append((part.start, part.end, dump(new, bare=self.style.bare, flow=True).rstrip()))
                return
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
        text = dump(data, indent_lists=self.indent_lists, bare=self.style.bare)
        return text.rstrip("\n").replace("\n", self._break(entry))

    def _break(self, entry: _Entry) -> str:
        return "\n" + " " * self._column(entry.start)

    def _column(self, offset: int) -> int:
        return offset - self.text.rfind("\n", 0, offset) - 1
