"""Which node a removal means, and whether it may go."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.etcd import EtcdMember
from ....module_utils._maintenance.nodes import Overview
from ....module_utils._maintenance.removal import Dependents, Endpoint, RemovalFacts
from ..._cluster.nodes import data_loss, node_name, same_authority
from ..._run.state import Failure
from ..._text.names import near_matches


class Survey(NamedTuple):
    facts: RemovalFacts
    #: From a control-plane node: the cluster as it sees it, or why it cannot.
    overview: Overview | None = None
    api_error: str = ""


@dataclasses.dataclass(frozen=True)
class Plan:
    #: The node, and its host if the inventory has one.
    name: str
    host: str | None
    is_reachable: bool
    is_registered: bool
    is_control_plane: bool
    etcd_member: str | None
    #: Those that no node which stays has too.
    addresses: set[str]
    #: Where the kubelets of the other hosts find the API server.
    servers: dict[str, Endpoint]
    #: The control-plane host that does the work, and what it has reported.
    operator: str
    facts: RemovalFacts
    overview: Overview


def plan_removal(
    wanted: str, surveys: Mapping[str, Survey | Failure], containers: Collection[str], tunnels: Collection[str] = ()
) -> Plan:
    """CONTAINERS are the hosts, and TUNNELS the nodes, of which something can be removed without reaching them."""
    facts = {host: each.facts for host, each in surveys.items() if isinstance(each, Survey)}
    informed = {host: each.overview for host, each in surveys.items() if isinstance(each, Survey) and each.overview}
    if not informed:
        reasons = [each.api_error if isinstance(each, Survey) else each.message for each in surveys.values()]
        raise StowageError(
            "\n".join(["No control-plane node can use the API server and etcd.", *filter(None, reasons)])
        )
    names = {host: node_name(facts[host], host) if host in facts else host.lower() for host in surveys}
    host, name = find_node(wanted, names, next(iter(informed.values()))["nodes"])
    operator = min(informed, key=lambda other: other == host)
    nodes, etcd = informed[operator]["nodes"], informed[operator]["etcd"] or []
    node, own = nodes.get(name), facts.get(host or "")
    addresses = node["addresses"] if node else [own["record"]["address"]] if own and own["record"] else []
    member = etcd_member(name, addresses, etcd)
    if not (node or member or own or host in containers or name in tunnels):
        raise StowageError(f"The cluster has no node {wanted}.{near_matches(wanted, nodes)}")
    for other in [*informed, *([host] if host and own and own["authority"] else [])]:
        if not same_authority(facts[other]["authority"], facts[operator]["authority"]):
            raise StowageError(
                f"{other} belongs to another cluster than {operator}: their CAs differ. Check the inventory."
            )
    if operator == host:
        has_others = any(found["control_plane"] for other, found in nodes.items() if other != name)
        raise StowageError(
            f"{name} is the last control-plane node{' that works' if has_others else ''}. Add another first, or "
            "use destroy.yml."
        )
    if member:
        check_quorum(name, member, etcd)
    known = {*addresses, *(member["addresses"] if member else ()), *(own["addresses"] if own else ())}
    return Plan(
        name=name,
        host=host,
        is_reachable=bool(own),
        is_registered=bool(node),
        is_control_plane=bool(member or (node and node["control_plane"])),
        etcd_member=member["id"] if member else None,
        addresses=known - set(facts[operator]["addresses"]),
        servers={other: found["server"] for other, found in facts.items() if other != host},
        operator=operator,
        facts=facts[operator],
        overview=informed[operator],
    )


def etcd_member(name: str, addresses: Sequence[str], members: Sequence[EtcdMember]) -> EtcdMember | None:
    """A member that never started has no name, only an address."""
    unnamed = (each for each in members if not each["name"] and set(each["addresses"]) & set(addresses))
    return next((each for each in members if each["name"] == name), None) or next(unnamed, None)


def check_quorum(name: str, leaving: EtcdMember, members: Sequence[EtcdMember]) -> None:
    staying = [member for member in members if member is not leaving and member["votes"]]
    sick = [member["name"] for member in staying if not member["healthy"]]
    if len(staying) - len(sick) < len(staying) // 2 + 1:
        raise StowageError(
            f"Removing {name} would break etcd's quorum: of the {len(staying)} members that would be left, "
            f"{', '.join(sick)} {'is' if len(sick) == 1 else 'are'} not healthy. Fix or remove those first."
        )


def find_node(wanted: str, names: Mapping[str, str], registered: Collection[str]) -> tuple[str | None, str]:
    """The host and the node that WANTED means. NAMES are the nodes that the hosts have said they are."""
    host = wanted if wanted in names else next((host for host, name in names.items() if name == wanted), None)
    name = names[host] if host else wanted
    if name != wanted and wanted in registered:
        raise StowageError(
            f"{wanted} is the node {name}, and the cluster has another node named {wanted}. Check the host's address "
            f"in the inventory. If it is right and you mean that host, set stowage_node={name}."
        )
    if len(twins := [other for other in names if names[other] == name]) > 1:
        raise StowageError(f"{' and '.join(twins)} are the same node, {name}. Check their addresses in the inventory.")
    return host, name


def points_at(endpoint: Endpoint, own: Collection[str]) -> bool:
    """Whether it leads to the node with those addresses and names, and to nothing else."""
    return bool(endpoint["host"]) and set(endpoint["addresses"] or [endpoint["host"]]) <= set(own)


def check_endpoint(name: str, own: Collection[str], endpoint: Endpoint, servers: Mapping[str, Endpoint]) -> None:
    if points_at(endpoint, own):
        raise StowageError(
            f"The cluster's controlPlaneEndpoint, {endpoint['host']}, is {name} itself, so the other nodes would lose "
            "the API server. First point that name, or move that address, to a load balancer or another "
            "control-plane node."
        )
    if users := [host for host, server in servers.items() if points_at(server, own)]:
        raise StowageError(
            f"The kubelets of {', '.join(users)} reach the API server at {name} itself. First set `server` in their "
            "/etc/kubernetes/kubelet.conf to the controlPlaneEndpoint, and restart them."
        )


def losses(name: str, ready: bool, at_risk: Sequence[str], found: Dependents, discard: bool) -> list[str]:
    """What the user must know before the node goes. Raises if data would be lost unasked."""
    data = [*at_risk, *(f"{volume} is on this node alone" for volume in found["volumes"])]
    notes = []
    if not ready:
        pods = f" These pods go with it, whatever their budgets: {', '.join(found['pods'])}." if found["pods"] else ""
        notes.append(f"{name} is not Ready, so it cannot be drained.{pods}")
    if found["host_paths"]:
        notes.append(f"What pods keep in folders of {name} does not move with them: {', '.join(found['host_paths'])}.")
    if data and not discard:
        raise StowageError("\n".join([*notes, data_loss(data)]))
    if data:
        notes.append("\n  ".join([f"This is lost with {name}:", *data]))
    return notes
