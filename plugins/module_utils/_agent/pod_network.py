"""The built-in pod network: each node's pods are routed to it over VXLAN, so nodes need not share a subnet."""

from __future__ import annotations

import json
import time
from ipaddress import IPv4Network

from .._base.files import write
from .._base.system import attempt, run, succeeds
from .._kube.objects import KubeObject
from .interfaces import VXLAN_PORT, add_rules, interface_with, ip, replace_table
from .mirror import internal_address

DEVICE = "stowage0"
CNI_CONFIG = "/etc/cni/net.d/10-stowage.conflist"
_VXLAN_OVERHEAD = 50
_REFRESH_SECONDS = 30


def _gateway(pods: str) -> str:
    """A node's address on the overlay: the one address of its range that no pod gets."""
    return str(IPv4Network(pods).network_address)


def _mac(pods: str) -> str:
    """Derived, so that nodes need not tell each other."""
    return ":".join(f"{byte:02x}" for byte in b"\x02\x53" + IPv4Network(pods).network_address.packed)


def forwarding_rules(subnet: str) -> list[list[str]]:
    return [["FORWARD", side, subnet, "-m", "comment", "--comment", "stowage", "-j", "ACCEPT"] for side in ("-s", "-d")]


class PodNetwork:
    def __init__(self, name: str, address: str, subnet: str) -> None:
        self._name, self._address, self._subnet = name, address, subnet
        self._applied: dict[str, tuple[str, str]] = {}
        self._applied_at = 0.0
        # So that a packet for a node that has gone is refused here, and not sent to the gateway.
        run(["ip", "route", "replace", "unreachable", subnet, "metric", "1000"])

    def connect(self, nodes: list[KubeObject]) -> None:
        ranges = {node["metadata"]["name"]: (node["spec"].get("podCIDR", ""), internal_address(node)) for node in nodes}
        ranges = {name: pair for name, pair in ranges.items() if all(pair)}
        fresh = ranges == self._applied and time.monotonic() - self._applied_at < _REFRESH_SECONDS
        if fresh or self._name not in ranges:
            return
        own = ranges[self._name][0]
        mtu = self._set_up(own)
        self._route({pods: address for pods, address in ranges.values() if pods != own})
        ipam = {"type": "host-local", "ranges": [[{"subnet": own}]], "routes": [{"dst": "0.0.0.0/0"}]}
        ipam["dataDir"] = "/run/cni-ipam"  # No pod outlives a reboot, so neither should its address.
        plugins = [
            {"type": "ptp", "mtu": mtu, "ipam": ipam},
            {"type": "portmap", "capabilities": {"portMappings": True}},
        ]
        write(CNI_CONFIG, json.dumps({"cniVersion": "0.4.0", "name": "stowage", "plugins": plugins}).encode(), 0o644)
        self._applied, self._applied_at = ranges, time.monotonic()

    def _set_up(self, own: str) -> int:
        mtu = int(interface_with(self._address)["mtu"]) - _VXLAN_OVERHEAD
        if not succeeds(["ip", "link", "show", DEVICE]):
            # Without a checksum: some drivers get it wrong on packets that were translated first.
            vxlan = ["id", "43", "local", self._address, "dstport", str(VXLAN_PORT), "nolearning", "noudpcsum"]
            run(["ip", "link", "add", DEVICE, "address", _mac(own), "type", "vxlan", *vxlan])
        if ip("link", "show", DEVICE)[0]["address"] != _mac(own):
            run(["ip", "link", "set", DEVICE, "address", _mac(own)])
            run(["ip", "address", "flush", "dev", DEVICE])
        run(["ip", "link", "set", DEVICE, "mtu", str(mtu), "up"])
        run(["ip", "address", "replace", f"{_gateway(own)}/32", "dev", DEVICE])
        replace_table(
            "stowage_pods",
            "chain postrouting {\ntype nat hook postrouting priority 110\n"
            f"ip saddr {own} ip daddr != {self._subnet} masquerade\n}}",
        )
        if not self._applied:  # Docker and ufw set the FORWARD chain to drop.
            add_rules("--append", forwarding_rules(self._subnet))
        return mtu

    def _route(self, peers: dict[str, str]) -> None:
        routes, forwarding = [], []
        for route in ip("route", "show", "dev", DEVICE):
            if route["dst"] not in peers and "gateway" in route:
                routes += [f"route delete {route['dst']} dev {DEVICE}", f"neigh flush to {route['gateway']} nud all"]
                attempt(["bridge", "fdb", "delete", _mac(route["dst"]), "dev", DEVICE])
        for pods, address in peers.items():
            forwarding.append(f"fdb replace {_mac(pods)} dev {DEVICE} dst {address} self permanent")
            routes.append(f"neigh replace {_gateway(pods)} lladdr {_mac(pods)} dev {DEVICE} nud permanent")
            routes.append(f"route replace {pods} via {_gateway(pods)} dev {DEVICE} onlink")
        for program, lines in (("bridge", forwarding), ("ip", routes)):
            run([program, "-batch", "-"], "".join(f"{line}\n" for line in lines).encode())
