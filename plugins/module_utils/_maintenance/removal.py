"""What depends on a node that is to be removed."""

from __future__ import annotations

import socket
from typing import Iterator, Sequence, TypedDict
from urllib.parse import urlsplit

from .._base.errors import StowageError
from .._base.gate import reads, writes
from .._host.facts import own_addresses
from .._host.membership import NodeIdentity, identify
from .._kube import lock
from .._kube.api import KUBELET_CONF, NODES, Api, credentials
from .._kube.drain import pods_on
from .._kube.objects import KubeObject, pod_name
from .._kube.selectors import selects_node
from .._scheduler.election import Election, election, wait_for_leader
from .nodes import PATIENCE


class Endpoint(TypedDict):
    host: str
    addresses: list[str]


class RemovalFacts(NodeIdentity):
    addresses: list[str]
    #: The API server that its kubelet uses.
    server: Endpoint


class Dependents(TypedDict):
    #: Those that a drain moves.
    pods: list[str]
    host_paths: list[str]
    volumes: list[str]
    endpoint: Endpoint
    election: Election | None


def _resolved(address: str) -> Endpoint:
    """ADDRESS is a URL, or a host with or without a port."""
    host = urlsplit(address if "//" in address else f"//{address}").hostname or ""
    try:
        return {"host": host, "addresses": sorted({str(found[4][0]) for found in socket.getaddrinfo(host, None)})}
    except OSError:
        return {"host": host, "addresses": []}


@reads
def removal_facts() -> RemovalFacts:
    try:
        server = credentials(KUBELET_CONF)["server"]
    except StowageError:
        server = ""
    return {**identify(), "addresses": own_addresses(), "server": _resolved(server)}


def local_volumes(
    name: str, nodes: Sequence[KubeObject], volumes: Iterator[KubeObject], pods: Sequence[KubeObject]
) -> list[str]:
    """The volumes whose data is on that node, or that no other node can reach. PODS are the node's own."""
    used = {
        (pod["metadata"]["namespace"], volume["persistentVolumeClaim"]["claimName"])
        for pod in pods
        for volume in pod["spec"].get("volumes", [])
        if "persistentVolumeClaim" in volume
    }
    leaving = [node for node in nodes if node["metadata"]["name"] == name]
    found = []
    for volume in volumes:
        spec, claim = volume["spec"], volume["spec"].get("claimRef")
        if not claim:  # Nobody has stored anything in it.
            continue
        terms = spec.get("nodeAffinity", {}).get("required", {}).get("nodeSelectorTerms", [])
        on_disk = "local" in spec or "hostPath" in spec
        here = any(selects_node(terms, node) for node in leaving)
        alone = here and not any(selects_node(terms, node) for node in nodes if node not in leaving)
        if alone or (on_disk and (claim["namespace"], claim["name"]) in used):
            found.append(f"the volume {volume['metadata']['name']} of the claim {claim['namespace']}/{claim['name']}")
    return found


@reads
def dependents(name: str, endpoint: str, control_plane: list[str]) -> Dependents:
    api = Api()
    pods = pods_on(api, name)
    nodes = list(api.items(NODES))
    return {
        "pods": list(map(pod_name, pods)),
        "host_paths": [
            f"{volume['hostPath']['path']} of {pod_name(pod)}"
            for pod in pods
            for volume in pod["spec"].get("volumes", [])
            if "hostPath" in volume
        ],
        "volumes": local_volumes(name, nodes, api.items("/api/v1/persistentvolumes"), pods),
        "endpoint": _resolved(endpoint),
        "election": election(api, control_plane) if name in control_plane else None,
    }


@writes
def delete_node(me: lock.Holder, name: str, control_plane: bool) -> bool:
    """A control-plane node may have held the lease. Say whether a scheduler leads afterwards."""
    api = Api(patience=PATIENCE)
    with lock.renewed(me):
        api.delete(f"{NODES}/{name}")
        return not control_plane or wait_for_leader(api)
