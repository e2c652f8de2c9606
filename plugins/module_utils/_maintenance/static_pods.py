"""Having the kubelet start each of kubeadm's new static pods as soon as the old one has stopped.

The kubelet makes a static pod that arrives while its namesake is stopping wait ten seconds, or until its mirror pod
changes. So the old mirror gets an annotation that keeps changing. If that fails, the upgrade only takes longer.
"""

from __future__ import annotations

import contextlib
import time
from typing import Iterator

from .._base.errors import StowageError
from .._base.files import read
from .._base.system import repeating
from .._kube.api import SYSTEM, Api
from .._kube.objects import is_mirror
from .regenerate import MANIFESTS

REMINDER = "stowage.kubeadm/reminded"
# The kubelet of a control-plane node may use only its own API server, and hears nothing while that or etcd is away.
_REMINDED = ("kube-controller-manager", "kube-scheduler")


class Reminder:
    """For one component of this node. It must be made before kubeadm starts."""

    def __init__(self, component: str, node: str) -> None:
        self._path, self._pod = MANIFESTS / f"{component}.yaml", f"{SYSTEM}/pods/{component}-{node}"
        self._manifest, self._is_marked = read(self._path), False
        #: The uid of the old mirror.
        self._old = ""

    def _mark(self, api: Api, value: str | None) -> None:
        """The uid keeps the mark off a mirror that has just taken the old one's place."""
        api.request("PATCH", self._pod, {"metadata": {"uid": self._old, "annotations": {REMINDER: value}}})

    def _mirror(self, api: Api) -> str:
        found = api.get(self._pod)
        return found["metadata"]["uid"] if found and is_mirror(found) else ""

    def step(self, api: Api) -> None:
        if read(self._path) == self._manifest:
            self._old = self._old or self._mirror(api)
        elif self._old and self._mirror(api) == self._old:
            self._is_marked = True
            self._mark(api, str(time.time()))

    def tidy(self, api: Api) -> None:
        """The mark goes with the old mirror, unless kubeadm has put the old manifest back."""
        if self._is_marked and self._mirror(api) == self._old:
            self._mark(api, None)


@contextlib.contextmanager
def hastened(node: str) -> Iterator[None]:
    api, reminders = Api(patience=0), [Reminder(component, node) for component in _REMINDED]

    def remind() -> None:
        for reminder in reminders:
            reminder.step(api)

    try:
        with repeating(remind, 0.5):
            yield
    finally:
        for reminder in reminders:
            with contextlib.suppress(StowageError):
                reminder.tidy(api)
