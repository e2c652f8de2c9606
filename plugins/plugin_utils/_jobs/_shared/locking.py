"""The base of the steps that change a cluster only while they hold its lock."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from typing import Any

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.lock import refusal
from ..._run.identity import is_dead, new_identity
from ..._run.steps import Steps


class LockingSteps(Steps):
    #: How long the lock lasts without being renewed, where that is not the usual time.
    lock_seconds = 0
    after_failure: Collection[str] = ("unlock",)

    @property
    def me(self) -> dict[str, Any]:
        with self.state.turn("identity"):
            if not self.state.load("identity"):
                self.state.save("identity", new_identity(self.report.playbook))
        return {**self.state.load("identity"), **({"seconds": self.lock_seconds} if self.lock_seconds else {})}

    def lock(self) -> None:
        """Take or renew the lock, from this task's host."""
        holder = self.call("lock", module="_maintenance", me=self.me, dead=None)
        if holder and is_dead(holder):
            holder = self.call("lock", module="_maintenance", me=self.me, dead=holder["id"])
        if holder:
            raise StowageError(refusal(holder))

    def unlock(self) -> None:
        with contextlib.suppress(StowageError):  # Then it expires.
            self.call("unlock", module="_maintenance", me=self.me, deadline=60)
