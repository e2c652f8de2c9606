"""Taking keys, tokens and passwords out of logs and manifests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import yaml

from ....module_utils._base.redact import HIDDEN, hide_url_secrets
from ..._text.yaml_dump import dump

_WORD = r"(?:token|password|passwd|secret|credentials?|(?:api|access|certificate|private|secret)[-_]?key|key-data)"
_VALUE = r"""(?:\\?"[^"\n]*"|'[^'\n]*'|[^\s,;}]+)"""
# What follows the first group is hidden.
_PATTERNS = [
    re.compile(pattern)
    for pattern in (
        r"(-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----)[^\n-]*",
        r"()(?<![\w+/])(?=[A-Za-z0-9+/]{0,63}[A-Z])[A-Za-z0-9+/]{64,}={0,2}",  # Keys and kubeconfigs, in base64.
        r"()(?<![\w+/])[A-Za-z0-9+/]{1,63}={0,2}(?=(?:\\n|\n[^\n-]{0,40}(?:-\d\d-\d\dT[^\n-]*)?)-----END)",
        r"()\beyJ[\w-]{8,}\.[\w-]+\.[\w-]*",  # A service account's token.
        r"()\b[a-z0-9]{6}\.[a-z0-9]{16}\b",  # A bootstrap token.
        r"(?i)(\b(?:Bearer|Basic) )[\w.~+/=-]{8,}",
        r"(?i)(certificate[- ]key:?\s+)[0-9a-f]{64}",
        rf"""(?i)({_WORD}\\?["']? ?[=:] ?){_VALUE}""",
        rf"""(?i)(--[\w-]{{0,40}}{_WORD}["']?(?:,? +|,|\n\s*- +))(?!["']?-){_VALUE}""",
        r"(?i)(Authorization: )[^\n]*",
        # Components quote whole workloads, as Go prints them or as JSON.
        r"(EnvVar\{Name:[^,\n]*, ?Value:)(?:(?s:.{0,8000}?)(?=, ?ValueFrom:)|.*)",
        r"""("name\\*": ?\\*"[^"\n]*", ?\\*"value(\\*)": ?\2")(?:.*?(?<!\\)(?=\2"[,}])|.*)""",
    )
]


def without_secrets(text: str) -> str:
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\g<1>{HIDDEN}", text)
    return hide_url_secrets(text)


def _variables(pod: Any) -> Iterator[dict[str, str]]:
    for container in (*pod["spec"]["containers"], *(pod["spec"].get("initContainers") or ())):
        yield from (each for each in container.get("env") or () if "value" in each)


def manifest_without_secrets(text: str) -> str:
    """Any variable may hold one. A manifest that has none keeps its text, since a slip in that may be the trouble."""
    try:
        pod = yaml.safe_load(text)
        variables = list(_variables(pod))
        for each in variables:
            each["value"] = HIDDEN
        text = dump(pod) if variables else text
    except (yaml.YAMLError, TypeError, KeyError, AttributeError, ValueError):
        text = re.sub(r"""(?m)^([ \t]*)(.*?\bvalue["']?:).*(?:\n\1[ \t]+.*)*""", rf"\1\2 {HIDDEN}", text)
    return without_secrets(text)
