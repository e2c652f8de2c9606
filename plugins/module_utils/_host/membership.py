"""A node's record of the cluster that Stowage is making it part of."""

from __future__ import annotations

from typing import Any

from .._base.files import STATE, load_record, save_record

_PATH = STATE / "node.json"
PREPARED, JOINING, MEMBER = "prepared", "joining", "member"


def load() -> dict[str, Any] | None:
    """`cluster` holds the settings that it was created with, `name` the node's, and `state` how far it has come."""
    return load_record(_PATH)


def state() -> str | None:
    return (load() or {}).get("state")


def update(**fields: object) -> bool:
    return save_record(_PATH, {**(load() or {}), **fields})
