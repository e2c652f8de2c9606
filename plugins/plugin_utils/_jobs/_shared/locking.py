"""The cluster's lock, from the controller's side."""

from __future__ import annotations

import contextlib
from typing import NamedTuple

from ....module_utils._base.errors import StowageError
from ....module_utils._kube import lock
from ..._run.context import Context
from ..._run.identity import is_dead, new_identity


class Lock(NamedTuple):
    #: How long it lasts without being renewed, where that is not the usual time.
    seconds: int = 0

    def holder(self, run: Context) -> lock.Holder:
        """Who this run is. Every write to the cluster carries that."""
        with run.role.turn("holder"):
            run.role.holder = me = run.role.holder or new_identity(run.report.playbook)
        return {**me, "seconds": self.seconds} if self.seconds else me

    def take(self, run: Context) -> None:
        """Take or renew it, from this task's host."""
        other = run.on_node(lock.lock)(self.holder(run), dead=None)
        if other and is_dead(other):
            other = run.on_node(lock.lock)(self.holder(run), dead=other["id"])
        if other:
            raise lock.HeldError(other)

    def release(self, run: Context) -> None:
        with contextlib.suppress(StowageError):  # Then it expires.
            run.on_node(lock.unlock, deadline=60)(self.holder(run))


#: kubeadm may work on a node for twenty minutes, and nobody renews the lock meanwhile.
KUBEADM_LOCK = Lock(1500)
