"""Reminding the kubelet of each static pod that kubeadm has replaced."""

from __future__ import annotations

import contextlib
from typing import Iterator

from .._base.files import read
from .._base.system import repeating
from .._kube.api import SYSTEM, Api
from .._kube.mirrors import OldMirror
from .._kube.objects import is_mirror
from .regenerate import MANIFESTS

# A control-plane node's kubelet may use only its own API server, and then hears nothing while that or etcd is away.
_REMINDED = ("kube-controller-manager", "kube-scheduler")


class Watcher:
    """It must be made before kubeadm starts."""

    def __init__(self, node: str) -> None:
        self._api, self._node = Api(patience=0, timeout=2), node
        self._manifests = {name: read(MANIFESTS / f"{name}.yaml") for name in _REMINDED}
        self._mirrors: dict[str, OldMirror] = {}

    def step(self) -> None:
        for name, before in self._manifests.items():
            is_replaced = read(MANIFESTS / f"{name}.yaml") != before
            if name in self._mirrors:
                if is_replaced:
                    self._mirrors[name].remind(self._api)
            elif not is_replaced and (pod := self._api.get(f"{SYSTEM}/pods/{name}-{self._node}")) and is_mirror(pod):
                self._mirrors[name] = OldMirror(pod)

    def tidy(self) -> None:
        for mirror in self._mirrors.values():
            mirror.tidy(self._api)


@contextlib.contextmanager
def hastened(node: str) -> Iterator[None]:
    watcher = Watcher(node)
    try:
        with repeating(watcher.step, 0.5):
            yield
    finally:
        watcher.tidy()
