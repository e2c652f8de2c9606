"""What differs by version. scripts/build_scheduler_table.py writes table.json from the real binaries."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ....module_utils._base.errors import StowageError
from ..._version import Version
from . import schema


@dataclass(frozen=True)
class Api:
    """One apiVersion, as one release reads it."""

    name: str
    lacks: frozenset[str]  # dotted names of fields that other versions have
    fields: schema.Struct
    args: Mapping[str, schema.Struct]
    defaults: Mapping[str, Mapping[str, int]]  # extension point, plugin, weight
    banned: frozenset[str]  # plugins that may not be named


@dataclass(frozen=True)
class Release:
    """One minor version of kube-scheduler."""

    name: str
    binary: str | None  # the version that was measured
    apis: Mapping[str, Api]
    plugins: Mapping[str, list[str]]  # the extension points of each
    gates: Mapping[str, Mapping[str, Any]]
    locks: list[str]
    lease_may_equal_renew: bool
    content_types: list[str]
    stateless: list[str]  # plugins that need their preFilter only in later releases


@cache
def _rows() -> dict[tuple[int, int], Any]:
    rows = json.loads(Path(__file__).with_name("table.json").read_text(encoding="utf-8"))
    return {Version.parse(f"{name}.0")[:2]: row for name, row in rows.items()}


@cache
def _release(minor: tuple[int, int]) -> Release:
    row = _rows()[minor]
    apis = {
        name: Api(
            name,
            frozenset(api["lacks"]),
            schema.without(schema.CONFIGURATION, api["lacks"]),
            {
                plugin: schema.without(fields, api["lacks"], f"{plugin}.")
                for plugin, fields in schema.ARGS.items()
                if plugin not in api["lacks"]
            },
            api["defaults"],
            frozenset(api["banned"]),
        )
        for name, api in row["apis"].items()
    }
    return Release(name=_name(minor), **(row | {"apis": apis}))


def _name(minor: tuple[int, int]) -> str:
    return f"{minor[0]}.{minor[1]}"


def is_newer_than_table(version: Version) -> bool:
    return version[:2] > max(_rows())


def release_for(version: Version) -> Release:
    minor = min(version[:2], max(_rows()))
    if minor not in _rows():
        raise StowageError(f"Kubernetes {version} is too old: Stowage knows {_name(min(_rows()))} and later.")
    return _release(minor)


def releases_with_plugin(plugin: str) -> list[str]:
    return [_name(minor) for minor, row in _rows().items() if plugin in row["plugins"]]


def first_release_with_field(field: str) -> str | None:
    """The oldest release whose v1 has this dotted field."""
    return next((_name(minor) for minor, row in _rows().items() if field not in row["apis"]["v1"]["lacks"]), None)
