"""Numbers and booleans that arrive as strings, as they do from -e, INI inventories and templates."""

from __future__ import annotations

import re
from typing import Any

from . import schema
from .document import whole_if_possible
from .schema import Leaf, Shape

_NUMBER = re.compile(r"[-+]?[0-9]{1,20}(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def coerced(value: Any, shape: Shape | None) -> Any:
    """What has no shape, such as a custom plugin's args, stays as it is. So does a string that is no number."""
    if isinstance(shape, dict) and isinstance(value, dict):
        if shape.get("args") is Leaf.ARGS and isinstance(name := value.get("name"), str) and name in schema.ARGS:
            shape = shape | {"args": schema.ARGS[name]}
        return {key: coerced(inner, shape.get(key)) for key, inner in value.items()}
    if isinstance(shape, list) and isinstance(value, list):
        return [coerced(item, shape[0]) for item in value]
    if not isinstance(value, str):
        return value
    if shape is Leaf.BOOL:
        return _BOOLEANS.get(value.strip().lower(), value)
    if shape in (Leaf.INT32, Leaf.INT64, Leaf.FLOAT32) and (found := _NUMBER.fullmatch(value.strip())):
        return whole_if_possible(float(found[0])) if found[1] or found[2] else int(found[0])
    return value
