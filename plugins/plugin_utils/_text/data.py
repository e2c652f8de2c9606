"""Copying and comparing the data that JSON and YAML hold."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any


def identical(first: object, second: object) -> bool:
    """Like ==, except that true is not 1."""
    return fingerprint(first) == fingerprint(second)


def fingerprint(value: object) -> str:
    return json.dumps(plain(value), sort_keys=True)


def plain(value: Any) -> Any:
    """A copy made of JSON's own types, which shares nothing. Ansible hands over subclasses of them."""
    if isinstance(value, Mapping):
        return {plain(str(key)): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) or value.is_integer() else float(value)
    return "".join(str(value))


def unshared(value: Any) -> Any:
    """Unlike deepcopy, this separates what YAML anchors share. Unlike plain, it leaves keys and scalars as they are."""
    if isinstance(value, Mapping):
        return {key: unshared(item) for key, item in value.items()}
    return [unshared(item) for item in value] if isinstance(value, list | tuple) else value
