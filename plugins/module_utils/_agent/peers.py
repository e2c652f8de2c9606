"""Which container nodes are alive. Kubernetes takes most of a minute to notice that one is not."""

from __future__ import annotations

import socket
import time
from ipaddress import IPv4Address, IPv4Network

from .._kube.objects import is_control_plane
from .mirror import Mirror, internal_address

_KUBELET_PORT = 10250
_RECHECK_SECONDS = 2


def _answers(address: str) -> bool:
    for _ in range(2):
        try:
            socket.create_connection((address, _KUBELET_PORT), timeout=1).close()
        except ConnectionRefusedError:
            return True  # Only its kubelet is away, and its kernel forwards as before.
        except OSError:
            continue
        return True
    return False


class Peers:
    def __init__(self, name: str, nodes: Mirror, subnet: str) -> None:
        self.name, self.nodes, self._subnet = name, nodes, IPv4Network(subnet)
        self._seen: dict[str, tuple[float, bool]] = {}

    def addresses(self, control_plane: bool = False) -> dict[str, str]:
        """Those of the nodes on the cluster's own Docker network, by name."""
        found = {
            node["metadata"]["name"]: internal_address(node)
            for node in self.nodes.items
            if not control_plane or is_control_plane(node)
        }
        return {name: address for name, address in found.items() if address and IPv4Address(address) in self._subnet}

    def is_alive(self, address: str) -> bool:
        when, alive = self._seen.get(address, (0.0, False))
        if time.monotonic() - when > _RECHECK_SECONDS:
            alive = _answers(address)
            self._seen[address] = time.monotonic(), alive
        return alive

    def i_lead(self) -> bool:
        """The first control-plane node that is alive does the writing to the API."""
        candidates = self.addresses(control_plane=True)
        return self.name in candidates and not any(
            self.is_alive(address) for name, address in candidates.items() if name < self.name
        )
