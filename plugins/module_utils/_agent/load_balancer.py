"""Addresses for Services of type LoadBalancer. One live node answers ARP for each, and kube-proxy does the rest."""

from __future__ import annotations

import contextlib
import hashlib
import http.client
from ipaddress import IPv4Address, IPv4Network

from .._base.system import run
from .._kube.api import Api
from .._kube.objects import KubeObject
from .interfaces import announce, interface_with
from .loop import log
from .mirror import Mirror
from .peers import Peers


def _current(service: KubeObject) -> str:
    ingress = service.get("status", {}).get("loadBalancer", {}).get("ingress") or [{}]
    return str(ingress[0].get("ip", ""))


def assign(services: list[KubeObject], pool: IPv4Network) -> dict[str, str]:
    """An address for each Service that is ours to serve, by uid. One that has an address keeps it."""
    ours = [
        service
        for service in sorted(services, key=lambda service: service["metadata"]["creationTimestamp"])
        if service["spec"].get("type") == "LoadBalancer" and not service["spec"].get("loadBalancerClass")
    ]

    def in_pool(address: str) -> bool:
        try:
            return IPv4Address(address) in pool
        except ValueError:
            return False

    # An address from elsewhere was given by another controller, or is wanted from one.
    ours = [s for s in ours if all(not a or in_pool(a) for a in (_current(s), s["spec"].get("loadBalancerIP")))]
    given: dict[str, str] = {}
    requested = [(service, service["spec"].get("loadBalancerIP") or _current(service)) for service in ours]
    for service, address in sorted(requested, key=lambda pair: pair[1] != _current(pair[0])):
        if address and address not in given.values():
            given[service["metadata"]["uid"]] = address
    free = (str(address) for address in pool.hosts() if str(address) not in given.values())
    for service in ours:
        if service["metadata"]["uid"] not in given and not service["spec"].get("loadBalancerIP"):
            given[service["metadata"]["uid"]] = next(free, "")
    return {uid: address for uid, address in given.items() if address}


def _has_endpoints(address: str, service: KubeObject) -> bool:
    """With externalTrafficPolicy: Local, kube-proxy says on this port whether a node runs one of the pods."""
    port = service["spec"].get("healthCheckNodePort")
    if not port:
        return True
    with contextlib.suppress(OSError, http.client.HTTPException):  # noqa: SIM117
        with contextlib.closing(http.client.HTTPConnection(address, port, timeout=1)) as link:
            link.request("GET", "/healthz")
            return link.getresponse().status == 200
    return False


class LoadBalancer:
    def __init__(self, peers: Peers, address: str, pool: str) -> None:
        self._peers, self._pool = peers, IPv4Network(pool)
        self._services = Mirror("/api/v1/services")
        interface = interface_with(address)
        self._device = interface["ifname"]
        self._held = {each["local"] for each in interface["addr_info"] if IPv4Address(each["local"]) in self._pool}
        self._rounds = 0

    def step(self) -> None:
        if not (self._services.synced and self._peers.nodes.synced):
            return
        services = self._services.items
        given = assign(services, self._pool)
        wanted = [
            (service, given[service["metadata"]["uid"]]) for service in services if service["metadata"]["uid"] in given
        ]
        self._hold({address for service, address in wanted if _current(service) == address and self._is_mine(service)})
        for service, address in wanted:
            if _current(service) != address and self._peers.i_lead():
                metadata = service["metadata"]
                path = f"/api/v1/namespaces/{metadata['namespace']}/services/{metadata['name']}/status"
                status = {"loadBalancer": {"ingress": [{"ip": address}]}}
                patch = {"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": status}
                Api(patience=0).request("PATCH", path, patch)

    def _is_mine(self, service: KubeObject) -> bool:
        """Every node ranks the nodes alike for an address, and the first that is fit holds it."""
        addresses = self._peers.addresses()
        for name in sorted(addresses, key=lambda name: hashlib.sha256(f"{_current(service)} {name}".encode()).digest()):
            if self._peers.is_alive(addresses[name]) and _has_endpoints(addresses[name], service):
                return name == self._peers.name
        return False

    def _hold(self, wanted: set[str]) -> None:
        self._rounds += 1
        for address in self._held - wanted:
            run(["ip", "address", "delete", f"{address}/32", "dev", self._device])
            self._held.remove(address)
        for address in wanted:
            if address not in self._held:
                log.info("This node now answers for %s", address)
                run(["ip", "address", "replace", f"{address}/32", "dev", self._device])
            if address not in self._held or self._rounds % 6 == 0:  # Again and again: two may have held it briefly.
                announce(self._device, address)
            self._held.add(address)
