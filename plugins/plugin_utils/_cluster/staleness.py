"""Whether a running scheduler holds the configuration that is on disk. It never reads its file again."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from .._text.yaml_edit import parse

# Only one side has these, or the two spell them so differently that they cannot be compared.
_SKIPPED = {"apiversion", "kind", "cadata", "certdata", "keydata", "healthzbindaddress", "metricsbindaddress"}


def _comparable(value: Any) -> Any:
    """/configz has Go's field names and zero values, where the file has its own names and leaves those out."""
    if isinstance(value, Mapping):
        pairs = ((re.sub("[^a-z]", "", str(key).lower()), _comparable(item)) for key, item in value.items())
        kept = {key: item for key, item in pairs if item and key not in _SKIPPED}
        kept.get("pluginconfig", []).sort(key=lambda entry: entry["name"])
        return kept
    return [_comparable(item) for item in value] if isinstance(value, list) else value


def differs(loaded: object, defaulted: str | None) -> bool:
    """LOADED is from /configz. DEFAULTED is the file as the same binary writes it out, or None if it rejects it."""
    if loaded is None or defaulted is None:
        return True
    return bool(_comparable(loaded) != _comparable(parse(defaulted, "the scheduler's defaulted configuration")))
