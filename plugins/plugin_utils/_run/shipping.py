"""The arguments of the module `_operation`. In base64, nothing in them can be taken for a part of its source."""

from __future__ import annotations

import functools
import json
import zlib

from ...module_utils._base.files import encoded
from ...module_utils._operations import Request
from .._paths import MODULE_UTILS


def _packed(value: object) -> str:
    return encoded(zlib.compress(json.dumps(value).encode()))


@functools.cache
def code() -> str:
    sources = {"stowage": ""}
    for path in sorted(MODULE_UTILS.rglob("*.py")):
        parts = path.relative_to(MODULE_UTILS).with_suffix("").parts
        sources[".".join(("stowage", *parts)).removesuffix(".__init__")] = path.read_text(encoding="utf-8")
    return _packed(sources)


def arguments(request: Request) -> dict[str, str]:
    return {"code": code(), "request": _packed(request)}
