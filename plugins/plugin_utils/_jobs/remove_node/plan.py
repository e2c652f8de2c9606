"""Whether a node may be removed."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ....module_utils._base.errors import StowageError
from ....module_utils._maintenance.removal import Dependents, Endpoint


def etcd_member(name: str, addresses: Sequence[str], members: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    """A member that never started has no name, only an address."""
    unnamed = (each for each in members if not each["name"] and set(each["addresses"]) & set(addresses))
    return next((each for each in members if each["name"] == name), None) or next(unnamed, None)


def check_quorum(name: str, leaving: Mapping[str, Any], members: Sequence[Mapping[str, Any]]) -> None:
    staying = [member for member in members if member is not leaving and member["votes"]]
    sick = [member["name"] for member in staying if not member["healthy"]]
    if len(staying) - len(sick) < len(staying) // 2 + 1:
        raise StowageError(
            f"Removing {name} would break etcd's quorum: of the {len(staying)} members that would be left, "
            f"{', '.join(sick)} {'is' if len(sick) == 1 else 'are'} not healthy. Mend or remove those first."
        )


def check_data(at_risk: Sequence[str], discard: bool) -> None:
    if at_risk and not discard:
        listed = "".join(f"\n  {line}" for line in at_risk)
        raise StowageError(
            f"A drain would lose data:{listed}\nMove or delete those pods, or set drain_discard_data=true."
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
    """SERVERS are where the kubelets of the other hosts find the API server."""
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
    if data:
        listed = "".join(f"\n  {line}" for line in data)
        if not discard:
            advice = "Move or delete those, or set drain_discard_data=true."
            raise StowageError("\n".join([*notes, f"A drain would lose data:{listed}", advice]))
        notes.append(f"This is lost with {name}:{listed}")
    return notes
