"""Which hosts may join through a tunnel, and with which address."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network

from ....module_utils._agent.tunnel import Peer
from ....module_utils._base.errors import StowageError
from ....module_utils._kube.drain import NodeSummary
from ..._cluster.settings import Settings
from ..._providers.docker.network import Network
from .preflight import Host


def ranges_of(settings: Settings, subnet: IPv4Network | None) -> dict[str, IPv4Network]:
    """The cluster's, each by the variable that sets it."""
    ranges = {name: IPv4Network(getattr(settings, name)) for name in ("kube_pods_subnet", "kube_service_addresses")}
    return {**ranges, "container_subnet": subnet} if subnet else ranges


def clashes(host: str, networks: Mapping[str, str], ranges: Mapping[str, IPv4Network]) -> Iterator[str]:
    """NETWORKS are the host's own, each with what it is."""
    for name, ours in ranges.items():
        for theirs in [each for each in networks if ours.overlaps(IPv4Network(each))][:1]:
            yield (
                f"{host}: {networks[theirs]}, {theirs.removesuffix('/32')}, overlaps the cluster's {name}, {ours}, so "
                f"the tunnel would cut it off. Create the cluster with another {name}, or free that range on {host}."
            )


def misuses(hosts: Sequence[Host], own: Network | None) -> Iterator[str]:
    endpoints: dict[str, str] = {}
    for host in hosts:
        name, wanted = host.node.name, host.options.tunnel
        if host.record and bool(wanted) != ("tunnel_port" in host.record) and not host.is_foreign:
            was = "without" if wanted else "with"
            yield (
                f"{name}: it was set up {was} node_tunnel, and a node's address cannot change. Leave node_tunnel as it "
                "was, or remove the node with remove_node.yml first."
            )
        elif wanted and not own:
            yield f"{name}: node_tunnel is for the workers of a cluster whose control plane is in containers."
        elif wanted and host.options.ip:
            yield (
                f"{name}: with node_tunnel, a node's address is that of its tunnel. Leave out `ip`. To say where the "
                "machine is reached, set node_tunnel_address."
            )
        elif wanted and endpoints.setdefault(wanted.endpoint, name) != name:
            yield (
                f"{endpoints[wanted.endpoint]} and {name} are both reached at {wanted.endpoint}. Give each its own "
                "node_tunnel_port."
            )


def mixtures(
    hosts: Sequence[Host], own: Network, peers: Collection[str], nodes: Mapping[str, NodeSummary]
) -> Iterator[str]:
    """PEERS and NODES are those that the gateway and the cluster have. The inventory need not list them."""
    behind = {*peers, *(host.name for host in hosts if host.options.tunnel)}
    direct = {host.name for host in hosts if not (host.node.container or host.options.tunnel)}
    for name, node in nodes.items():
        addresses = [IPv4Address(each) for each in node["addresses"] if each.replace(".", "").isdecimal()]
        direct |= {name} if addresses and not any(each in own.subnet for each in addresses) else set()
    if behind and direct - behind:
        yield (
            f"The pods of {', '.join(sorted(direct - behind))} could not reach those of {', '.join(sorted(behind))}, "
            "since a tunnel leads only to the cluster's Docker network. Set node_tunnel on all outside workers or none."
        )


def with_addresses(hosts: Sequence[Host], own: Network, peers: Mapping[str, Peer], used: Collection[str]) -> list[Host]:
    """Each keeps the one that it has. USED are the addresses of the cluster's nodes and containers."""
    holders = {peer["behind"].removesuffix("/32"): name for name, peer in peers.items()}
    for host in (host for host in hosts if host.options.tunnel and host.has_begun):
        if (holder := holders.setdefault(host.record["address"], host.name)) != host.name:
            raise StowageError(
                f"{host.node.name}: its address, {host.record['address']}, has gone to {holder} since it left the "
                f"cluster. Clean it with remove_node.yml -e stowage_node={host.node.name}, and run site.yml again."
            )
    free = (each for each in own.tunnel_addresses if each not in holders and each not in used)
    held = {name: address for address, name in holders.items()}

    def address(host: Host) -> str:
        found = host.record["address"] if host.has_begun else held.get(host.name) or next(free, None)
        if not found:
            raise StowageError(f"The network {own.name} ({own.subnet}) has no room for the tunnel of {host.node.name}.")
        return found

    return [dataclasses.replace(host, tunnel_address=address(host)) if host.options.tunnel else host for host in hosts]
