"""What every check needs to know."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from .findings import Path, Report, did_you_mean, either, quoted
from .flags import Flags
from .table import Api, Release

# Decoded data: every field is known and has its type, and nulls are left out.
Data: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Context:
    report: Report
    release: Release
    api: Api
    flags: Flags
    extra_plugins: frozenset[str]

    def in_range(self, path: Path, value: int, low: int, high: int | None = None) -> None:
        if value < low or (high is not None and value > high):
            wanted = f"{low} or more" if high is None else f"from {low} to {high}"
            self.report.error(path, f"must be {wanted}, not {value}.")

    def one_of(self, path: Path, value: str, allowed: tuple[str, ...]) -> None:
        if not value:
            self.report.error(path, f"is required: {either(allowed)}.")
        elif value not in allowed:
            wrong_case = value.lower() in map(str.lower, allowed)
            say = self.report.error if wrong_case else self.report.unknown
            say(path, f"must be {either(allowed)}, not {quoted(value)}.{did_you_mean(value, allowed)}")


def items(data: Data, path: Path, key: str) -> Iterator[tuple[Path, Any]]:
    """Each item of a list field, with its path."""
    for index, item in enumerate(data.get(key, ())):
        yield (*path, key, index), item
