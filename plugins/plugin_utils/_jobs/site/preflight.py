"""Which hosts are unfit, and why. Every reason is found before anything changes."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network

from ....module_utils._agent.interfaces import VXLAN_PORT
from ....module_utils._host.facts import HostFacts
from ....module_utils._host.membership import MEMBER, PREPARED, NodeRecord
from ....module_utils._kube.drain import NodeSummary
from ..._cluster.settings import API_PORT, Settings
from ..._run.target import Node
from ..._text.names import is_dns_name
from .distributions import DISTRIBUTIONS
from .node_options import NodeOptions

MIB = 2**20
KUBELET_PORT = 10250
ETCD_PORTS = (2379, 2380)
# kubeadm's own floor for the control plane.
_MEMORY = {True: 1700 * MIB, False: 700 * MIB}
_DISK = 2048 * MIB
FOREIGN = "it is a node of a cluster that Stowage did not build. scheduler.yml and status.yml work on such clusters"


@dataclasses.dataclass(frozen=True)
class Host:
    node: Node
    options: NodeOptions
    facts: HostFacts
    tunnel_address: str = ""

    @property
    def record(self) -> NodeRecord:
        return self.facts["record"] or {}

    @property
    def is_member(self) -> bool:
        return self.record.get("state") == MEMBER

    @property
    def has_begun(self) -> bool:
        return self.record.get("state", PREPARED) != PREPARED

    @property
    def is_foreign(self) -> bool:
        return self.facts["joined"] and not self.has_begun

    @property
    def name(self) -> str:
        """The node's name: the inventory's, unless that is an address or no DNS name."""
        if self.has_begun:
            return str(self.record["name"])
        listed = self.node.name.lower()
        return (
            listed
            if is_dns_name(listed) and not listed.replace(".", "").isdecimal()
            else self.facts["hostname"].lower()
        )

    @property
    def address(self) -> str:
        kept = self.record["address"] if self.has_begun else None
        return str(self.tunnel_address or self.options.ip or kept or self.facts["default_address"] or "")


def _alone(host: Host, settings: Settings) -> Iterator[str]:
    facts, control_plane = host.facts, host.node.control_plane
    if host.is_foreign:
        yield FOREIGN
        return
    if host.has_begun and (owner := host.record["cluster"]["cluster_name"]) != settings.cluster_name:
        yield f'it is a member of the cluster "{owner}"'
        return
    distribution = DISTRIBUTIONS.get(facts["distribution"])
    if not distribution:
        yield f"it runs {facts['distribution']}, and Stowage builds on {' and '.join(DISTRIBUTIONS)}"
    elif facts["release"] and float(facts["release"]) < float(distribution.oldest):
        yield f"it runs {facts['distribution']} {facts['release']}, which is older than {distribution.oldest}"
    if not facts["systemd"]:
        yield "it does not run systemd"
    if facts["architecture"] not in ("x86_64", "aarch64"):
        yield f"its processor is {facts['architecture']}, and not x86_64 or aarch64"
    if not is_dns_name(host.name):
        yield f"neither its inventory name nor its host name, {host.name}, can name a node"
    yield from () if host.tunnel_address else _address_problems(host, settings)
    yield from size_problems(host.options, host.node, facts["cpus"], facts["memory"])
    if host.has_begun:
        if host.record["control_plane"] != control_plane:
            role = "a worker" if control_plane else "a control-plane node"
            yield f"it joined as {role}. Remove it with remove_node.yml first"
        if host.is_member and not facts["joined"]:
            yield "it was reset by hand. Remove it with remove_node.yml first"
        return
    if "ctr" in facts["missing"] and "containerd" not in facts["missing"]:
        yield "it has containerd without ctr, with which Stowage gives a node its images. Install that too"
    if facts["memory"] < _MEMORY[control_plane]:
        yield f"it has {facts['memory'] // MIB} MiB of memory, and needs {_MEMORY[control_plane] // MIB}"
    if control_plane and facts["cpus"] < 2 and not facts["is_container"]:
        yield "it has one CPU, and a control-plane node needs two"
    if facts["free_disk"] < _DISK:
        yield f"it has {facts['free_disk'] // MIB} MiB free in /var, and needs {_DISK // MIB}"
    ports = {KUBELET_PORT, 10256, *((API_PORT, *ETCD_PORTS, 10257, 10259) if control_plane else ())}
    for port in sorted(ports.intersection(facts["listening"])):
        yield f"its port {port} is in use"
    if control_plane and facts["etcd_data"]:
        yield "/var/lib/etcd holds another etcd's data"


def _address_problems(host: Host, settings: Settings) -> Iterator[str]:
    if host.address not in host.facts["addresses"]:
        has = ", ".join(host.facts["addresses"]) or "none"
        yield f"it has no address {host.address or 'to use'} (it has: {has}). Set its `ip`"
    elif host.has_begun and host.address != host.record["address"]:
        yield f"it joined with the address {host.record['address']}, which cannot be changed to {host.address}"
    else:
        for name in ("kube_pods_subnet", "kube_service_addresses"):
            if IPv4Address(host.address) in IPv4Network(getattr(settings, name)):
                yield f"its address {host.address} lies in {name} {getattr(settings, name)}"


def size_problems(options: NodeOptions, node: Node, cpus: int, memory: int) -> Iterator[str]:
    if options.millicores and options.millicores > cpus * 1000:
        yield f"container_cpus is more than the machine's {cpus}"
    if options.memory and options.memory > memory:
        yield f"container_memory is more than the machine's {memory // MIB}Mi"
    if node.control_plane and ((options.millicores or 1000) < 1000 or (options.memory or 1024 * MIB) < 1024 * MIB):
        yield "a control-plane node needs container_cpus of 1 and container_memory of 1Gi at least"


def problems(hosts: Sequence[Host], settings: Settings, cluster_nodes: Mapping[str, NodeSummary]) -> list[str]:
    """CLUSTER_NODES are those that the running cluster has, by name."""
    found = [f"{host.node.name}: {problem}." for host in hosts for problem in _alone(host, settings)]
    for what in ("name", "address"):
        sharing = defaultdict(list)
        for host in hosts:
            sharing[getattr(host, what)].append(host.node.name)
        found += [
            f"{' and '.join(names)} have the same {what}, {value}."
            for value, names in sharing.items()
            if value and len(names) > 1
        ]
    members = [host for host in hosts if host.is_member and host.facts["authority"]]
    for host in hosts:
        if host in members and host.facts["authority"] != members[0].facts["authority"]:
            found.append(f"{host.node.name}: it is a member of another cluster than {members[0].node.name}.")
        elif not host.has_begun and not host.facts["joined"]:
            found += [
                f"{host.node.name}: the cluster already has a node {name} with its name or address. "
                f"If that one is gone, run remove_node.yml -e stowage_node={name}."
                for name, node in cluster_nodes.items()
                if (name == host.name or host.address in node["addresses"]) and name not in [m.name for m in members]
            ]
    total = len({*cluster_nodes, *(host.name for host in hosts)})
    room = IPv4Network(settings.kube_pods_subnet).num_addresses // 256
    if total > room and settings.kube_network_plugin == "builtin":
        found.append(f"kube_pods_subnet {settings.kube_pods_subnet} has a /24 for {room} of the {total} nodes.")
    return found


def echo(host: Host, settings: Settings) -> tuple[str, int] | None:
    """Where the host is to listen for a while, so that others can try a UDP port that it does not use yet."""
    if not (tunnel := host.options.tunnel):
        return (host.address, VXLAN_PORT) if _echoes(host, settings) else None
    address = tunnel.address if tunnel.address in host.facts["addresses"] else "0.0.0.0"
    return None if host.record.get("tunnel_port") == tunnel.port else (address, tunnel.port)


def _echoes(host: Host, settings: Settings) -> bool:
    """Whether others can try the pod network's port on this host. On a member, the kernel has it."""
    return settings.kube_network_plugin == "builtin" and not host.has_begun and not host.node.container


def ports_to_reach(host: Host, hosts: Sequence[Host], settings: Settings) -> list[tuple[Host, int, str]]:
    """What this host must reach on others, for pairs in which one is new and one is of the control plane."""
    wanted = []
    for other in hosts:
        if host.options.tunnel or other.options.tunnel:  # That carries every port, and is tried once it is up.
            continue
        if other is host or (host.is_member and other.is_member) or (host.node.container and other.node.container):
            continue
        if other.node.control_plane:
            wanted.append((other, API_PORT, "tcp"))
        if host.node.container:
            continue
        if host.node.control_plane:
            wanted += [
                (other, port, "tcp") for port in (KUBELET_PORT, *(ETCD_PORTS if other.node.control_plane else ()))
            ]
        if _echoes(other, settings) and (host.node.control_plane or other.node.control_plane):
            wanted.append((other, VXLAN_PORT, "udp"))
    return wanted
