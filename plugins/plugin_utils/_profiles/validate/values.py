"""The small formats of Go and Kubernetes that fields are written in."""

from __future__ import annotations

import base64
import re

SECOND = 10**9
_UNITS = {"ns": 1, "us": 10**3, "\xb5s": 10**3, "\u03bcs": 10**3, "ms": 10**6}
_UNITS |= {"s": SECOND, "m": 60 * SECOND, "h": 3600 * SECOND}
_DURATION_PART = re.compile(r"(?=\.?[0-9])0*([0-9]{0,19})(?:\.([0-9]*))?([^0-9.]+)")
_BASE64 = re.compile(r"(?>(?:[A-Za-z0-9+/]{4})*)(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_LABEL = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?")
_DNS_PART = re.compile(r"[a-z0-9](?:[a-z0-9-]*[a-z0-9])?")

LABEL_RULE = "up to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end"
NAME_RULE = f"{LABEL_RULE}, after an optional lower-case domain and '/'"


def duration(text: str) -> int | None:
    """Nanoseconds in a Go duration such as 1m30s, or None if it is not one."""
    negative = text.startswith("-")
    at = int(text.startswith(("-", "+")))
    if text[at:] == "0":
        return 0
    total = 0
    while (part := _DURATION_PART.match(text, at)) and part[3] in _UNITS:
        fraction = (part[2] or "")[:18]
        total += int(part[1] + fraction or "0") * _UNITS[part[3]] // 10 ** len(fraction)
        at = part.end()
        if at == len(text):
            return None if total >= 2**63 + negative else -total if negative else total
    return None


def seconds(nanoseconds: int) -> str:
    return f"{nanoseconds / SECOND:g}s"


def from_base64(text: str) -> bytes | None:
    text = text.replace("\n", "").replace("\r", "")
    return base64.b64decode(text) if _BASE64.fullmatch(text) else None


def is_label_value(text: str) -> bool:
    return not text or bool(_LABEL.fullmatch(text))


def is_qualified_name(text: str) -> bool:
    """Whether this may be a label's key or a resource's name, such as example.com/gpu."""
    domain, slash, name = text.rpartition("/")
    return bool(_LABEL.fullmatch(name)) and (not slash or _is_dns_name(domain))


def _is_dns_name(text: str) -> bool:
    return len(text) <= 253 and all(_DNS_PART.fullmatch(part) for part in text.split("."))


def is_extended_resource(name: str) -> bool:
    if "/" not in name or "kubernetes.io/" in name or name.startswith("requests."):
        return False
    return is_qualified_name(name) and is_qualified_name(f"requests.{name}")


def integer(text: str) -> int | None:
    """A decimal that fits in 64 bits."""
    found = re.fullmatch(r"([-+]?)0*([0-9]{1,19})", text)
    return number if found and -(2**63) <= (number := int(found[1] + found[2])) < 2**63 else None
