"""Names that people give."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...module_utils._base.errors import StowageError

_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"


def is_dns_name(name: str) -> bool:
    return len(name) <= 253 and bool(re.fullmatch(rf"{_LABEL}(?:\.{_LABEL})*", name))


def check_dns_label(what: str, name: str) -> None:
    if not re.fullmatch(_LABEL, name):
        raise StowageError(
            f"{what} {name!r} is no DNS label. Use at most 63 lower-case letters, digits and hyphens, "
            "with no hyphen at either end."
        )


def near_matches(name: str, known: Iterable[str]) -> str:
    """A sentence to follow "there is no such thing", or ""."""
    names = sorted(known)
    near = difflib.get_close_matches(name, names, 3, 0.6) or [other for other in names if name in other][:3]
    if near:
        return f" Did you mean {' or '.join(near)}?"
    return f" There {'is' if len(names) == 1 else 'are'}: {', '.join(names)}." if 0 < len(names) <= 8 else ""


def near_paths(missing: str) -> str:
    """As near_matches, among a path's neighbours. The folder that they share does not make them alike."""
    path = Path(missing)
    near = difflib.get_close_matches(path.name, sorted(each.name for each in path.parent.glob("*")), 3, 0.6)
    return f" Did you mean {' or '.join(str(path.with_name(name)) for name in near)}?" if near else ""


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], total: int | None = None, shown: int = 5) -> str:
    """The first few, and how many more there are. TOTAL is for NAMES that are only the first few themselves."""
    rest = (len(names) if total is None else total) - len(names[:shown])
    return ", ".join(names[:shown]) + (f" and {rest} more" if rest else "")
