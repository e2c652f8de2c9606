"""A sign of life from a task that takes long. Ansible says nothing until a task is over."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from ...module_utils._base.system import repeating

SILENT_SECONDS = 20


class Heartbeat:
    """The hosts of a run share one clock, so that many which wait together give one line."""

    def __init__(self, root: Path, doing: str, show: Callable[[str], object]) -> None:
        self._clock, self._show = root / "stowage-last-words", show
        self._doing, self._since, self._has_spoken = doing, time.time(), False

    def note(self, doing: str) -> None:
        """That has just been said."""
        self._doing, self._since, self._has_spoken = doing.strip(), time.time(), True
        self._clock.touch()

    def beat(self) -> None:
        last = max(self._since, self._clock.stat().st_mtime if self._clock.exists() else 0)
        # A host that has said what it does is the better witness: the others may only be waiting for it.
        if time.time() - last >= SILENT_SECONDS + (0 if self._has_spoken else 3):
            self._clock.touch()
            self._show(f"  ... {self._doing} ({time.time() - self._since:.0f} s so far)")

    def beating(self) -> AbstractContextManager[None]:
        return repeating(self.beat, 1)
