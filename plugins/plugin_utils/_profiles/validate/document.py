"""A configuration as plain data, with the line of each field, and the limits on its size."""

from __future__ import annotations

import datetime
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ....module_utils._base.errors import StowageError
from .findings import Finding, Path, dotted

MAX_BYTES = 2**20
MAX_DEPTH = 64
TOO_LARGE = "the configuration is larger than 1 MiB, which is Stowage's limit."
TOO_DEEP = f"the configuration is nested deeper than {MAX_DEPTH} levels, which is Stowage's limit."


class Unreadable(StowageError):
    """The source yields no data to check."""

    def __init__(self, message: str, line: int | None = None, path: Path = ()) -> None:
        self.finding = Finding(dotted(path), message, line, blocking=True)
        super().__init__(str(self.finding))


@dataclass
class Document:
    data: Any = None
    is_json: bool = False
    # For each list and dict in the data, by id: the container, and the line of each index or key.
    lines: dict[int, tuple[object, dict[str | int, int]]] = field(default_factory=dict)
    duplicates: list[tuple[Path, int, str]] = field(default_factory=list)
    ignored_from: int | None = None  # the line of content that follows the first document

    def track(self, container: object) -> dict[str | int, int]:
        """Return the place for a container's lines. Holding the container keeps its id from being used again."""
        return self.lines.setdefault(id(container), (container, {}))[1]

    def line_of(self, path: Path) -> int | None:
        """The line of a field or, if the file leaves it out, of the nearest field around it."""
        value, line = self.data, None
        for step in path:
            _, lines = self.lines.get(id(value), (None, {}))
            if step not in lines:
                break
            value, line = value[step], lines[step]
        return line


def whole_if_possible(number: float) -> int | float:
    """The scheduler turns YAML into JSON, where 1.0 is written 1 and so passes as an integer."""
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 1e21 else number


def plain(source: object) -> Any:
    """Copy data into built-in types that share nothing, as a YAML file written from it would be read."""
    budget = 4 * MAX_BYTES  # room for a file of 1 MiB, and for what its aliases add

    def copy(value: object, path: Path) -> Any:
        nonlocal budget
        budget -= 16 + (len(value) if isinstance(value, str) else 0)
        if budget < 0:
            raise Unreadable(TOO_LARGE)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, str):
            return str.__str__(value)  # str() would keep Ansible's subclass
        if isinstance(value, int):
            return int.__int__(value)
        if isinstance(value, float) and math.isfinite(value):
            return float.__float__(value)
        if isinstance(value, datetime.date):
            return value.isoformat()
        if len(path) >= MAX_DEPTH:
            raise Unreadable(TOO_DEEP)
        if isinstance(value, Mapping):
            return {(name := str.__str__(str(key))): copy(inner, (*path, name)) for key, inner in value.items()}
        if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray):
            return [copy(inner, (*path, index)) for index, inner in enumerate(value)]
        raise Unreadable("must be a string, a finite number, a boolean, a list or a mapping.", path=path)

    return copy(source, ())
