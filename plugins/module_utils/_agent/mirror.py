"""What the agent knows of the cluster."""

from __future__ import annotations

from typing import Callable

from .._kube.api import KUBELET_CONF, Api
from .._kube.objects import KubeObject
from .loop import forever


class Mirror:
    """The objects at an API path, kept current with the kubelet's credentials."""

    def __init__(self, path: str, on_change: Callable[[list[KubeObject]], object] | None = None) -> None:
        self.items: list[KubeObject] = []
        self.synced = False

        def follow() -> None:
            for known in Api(KUBELET_CONF, patience=0).follow(path):
                self.items, self.synced = list(known.values()), True
                if on_change:
                    on_change(self.items)

        forever(path, follow, 0.5)


def internal_address(node: KubeObject) -> str:
    found = node.get("status", {}).get("addresses") or []
    return next((each["address"] for each in found if each["type"] == "InternalIP" and "." in each["address"]), "")
