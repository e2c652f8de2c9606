"""A container cluster's parts, known by their labels."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from ....module_utils._base.files import FORMAT_VERSION, check_format
from .engine import Engine

PREFIX = "stowage.kubeadm."
CLUSTER, ROLE, FORMAT = f"{PREFIX}cluster", f"{PREFIX}role", f"{PREFIX}format"
CONTROL_PLANE, WORKER, API_BALANCER, PUBLISHER = "control-plane", "worker", "api-balancer", "publisher"
GATEWAY = "tunnel-gateway"


def labels(cluster: str, /, **more: str) -> dict[str, str]:
    return {CLUSTER: cluster, FORMAT: str(FORMAT_VERSION), **{PREFIX + name: value for name, value in more.items()}}


def network_name(cluster: str) -> str:
    return f"stowage-{cluster}"


@dataclasses.dataclass(frozen=True)
class Member:
    name: str
    cluster: str
    roles: tuple[str, ...]
    address: str
    status: str
    labels: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: Where a port, such as "6443/tcp", is published: an address and a port.
    ports: Mapping[str, tuple[str, int]] = dataclasses.field(default_factory=dict)
    id: str = ""

    @property
    def control_plane(self) -> bool:
        return CONTROL_PLANE in self.roles

    @property
    def worker(self) -> bool:
        return WORKER in self.roles

    @property
    def running(self) -> bool:
        return self.status == "running"

    @property
    def ever_started(self) -> bool:
        return self.status != "created"

    def label(self, name: str) -> str:
        return self.labels.get(PREFIX + name, "")


def _member(found: Mapping[str, Any]) -> Member:
    marks, name = found["Config"]["Labels"], found["Name"].lstrip("/")
    check_format(marks.get(FORMAT), f"The container {name}")
    network = found["NetworkSettings"]["Networks"].get(network_name(marks[CLUSTER])) or {}
    address = (network.get("IPAMConfig") or {}).get("IPv4Address") or network.get("IPAddress", "")
    bindings = found["HostConfig"].get("PortBindings") or {}
    ports = {port: (bound[0]["HostIp"], int(bound[0]["HostPort"] or 0)) for port, bound in bindings.items() if bound}
    roles, status = tuple(marks[ROLE].split(",")), found["State"]["Status"]
    return Member(name, marks[CLUSTER], roles, address, status, marks, ports, found.get("Id", ""))


def containers(engine: Engine, cluster: str | None = None, role: str | None = None) -> list[Member]:
    """Every container of one cluster or of all, in the order that people count them."""
    own = f"{CLUSTER}={cluster}" if cluster else CLUSTER
    with engine.errors("list containers"):
        listed = engine.api.containers(all=True, filters={"label": [own, f"{ROLE}={role}"] if role else own})
        found = [_member(engine.api.inspect_container(item["Id"])) for item in listed]
    return sorted(found, key=lambda member: re.sub(r"\d+", lambda digits: digits[0].zfill(8), member.name))


def members(engine: Engine, cluster: str | None = None) -> list[Member]:
    """The containers that are nodes, the control plane first."""
    nodes = [member for member in containers(engine, cluster) if member.control_plane or member.worker]
    return sorted(nodes, key=lambda member: not member.control_plane)


def cluster_names(engine: Engine) -> set[str]:
    return {member.cluster for member in containers(engine)}


def kube_version(engine: Engine, member: Member) -> str:
    """From where the node's kubelet links to. The label is the version that the container was made with."""
    link = engine.link_target(member.name, "/usr/local/bin/kubelet")
    return link.split("/")[-3] if link else member.label("version")
