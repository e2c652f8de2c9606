"""The agent's jobs each run for ever, in a thread."""

from __future__ import annotations

import logging
import threading
import time
from typing import Callable

from .._kube.api import KUBELET_CONF, Api
from .._kube.objects import KubeObject

log = logging.getLogger("stowage")


def forever(name: str, work: Callable[[], object], pause: float) -> None:
    """Repeat WORK. A failure is logged once until it changes: an API server is often away for a while."""

    def repeat() -> None:
        last = ""
        while True:
            try:
                work()
                last = ""
            except Exception as error:  # No job may end.
                if str(error) != last:
                    log.warning("%s: %s", name, error)
                last = str(error)
            time.sleep(pause)

    threading.Thread(target=repeat, name=name).start()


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
