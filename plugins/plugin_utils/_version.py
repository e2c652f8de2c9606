"""Kubernetes versions."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..module_utils._base.errors import StowageError


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: object) -> Version:
        """Read 1.34.3 or v1.34.3. A vendor's suffix, as in v1.34.3+acme.1, is dropped."""
        found = re.fullmatch(r"v?(\d+)\.(\d+)\.(\d+)([-+][\w.+-]*)?", str(text).strip(), re.ASCII)
        if not found:
            raise StowageError(f"{str(text)!r} is not a Kubernetes version. Give all three numbers, as in 1.34.3.")
        return cls(*(int(part) for part in found.groups()[:3]))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


DEFAULT_VERSION = Version(1, 34, 3)
OLDEST_VERSION = Version(1, 25, 0)
