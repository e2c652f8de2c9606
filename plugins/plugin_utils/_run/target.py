"""Which cluster a run acts on. A local cluster and a production one are never taken for each other."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence

from ...module_utils._base.errors import StowageError
from .._providers.docker.engine import Engine
from .._providers.docker.members import Member, cluster_names, members
from .._providers.kubeconfig import default_folder
from .._text.names import check_dns_label, count, near_matches
from .variables import Variables


@dataclasses.dataclass(frozen=True)
class Node:
    name: str
    control_plane: bool
    worker: bool
    container: bool


@dataclasses.dataclass(frozen=True)
class Target:
    name: str
    folder: str
    nodes: list[Node]
    #: The inventory that lists the nodes, or "" if they were found by their containers' labels.
    inventory: str
    engine: Engine | None
    #: False for SSH hosts with no cluster_name. Then the name is only that variable's default.
    is_named: bool = True

    @property
    def control_plane(self) -> list[Node]:
        return [node for node in self.nodes if node.control_plane]

    @property
    def containers(self) -> list[Node]:
        return [node for node in self.nodes if node.container]

    @property
    def is_local(self) -> bool:
        """Whether the control plane is in containers."""
        return not self.inventory or all(node.container for node in self.control_plane)

    @property
    def docker(self) -> Engine:
        assert self.engine is not None
        return self.engine

    def node(self, name: str) -> Node:
        return next(node for node in self.nodes if node.name == name)

    def __str__(self) -> str:
        names = ", ".join(node.name for node in self.control_plane)
        if self.is_local and self.inventory:  # Some playbooks do not look at its workers.
            return f'the local container cluster "{self.name}" (control plane: {names})'
        if self.is_local:
            return f'the local container cluster "{self.name}"' + (
                f" ({count(len(self.nodes), 'node')})" if names else ""
            )
        return f"the cluster of {self.inventory}, over SSH (control plane: {names})"


def check_named(first: Node, variables: Variables) -> None:
    if not first.container and variables.given("cluster_name") is None:
        raise StowageError("Building on SSH hosts needs an explicit name. Set cluster_name in the inventory.")


def find_target(
    playbook: str,
    whole: bool,
    groups: Mapping[str, Sequence[str]],
    inventory: str,
    needs_hosts: bool,
    variables: Variables,
    variables_of: Callable[[str], Variables],
) -> Target:
    """Without WHOLE the workers are left out, so that the cost does not grow with their number."""
    hosts = set(groups["all"]) - set(groups.get("_stowage_found", ()))
    if hosts:
        nodes = _listed_nodes(inventory, groups, variables, variables_of, whole)
        variables = variables_of(nodes[0].name)
        if playbook == "site":
            check_named(nodes[0], variables)
    elif needs_hosts:
        raise StowageError(
            f"The inventory {inventory} yields no hosts. Check its path and its syntax with `ansible-inventory "
            "--graph`. To act on the local container cluster, name no inventory."
        )
    else:
        nodes, inventory = [], ""

    name = variables["cluster_name"]
    has_containers = not inventory or any(node.container for node in nodes)
    if has_containers or playbook in ("site", "destroy"):
        check_dns_label("cluster_name", name)
    engine = Engine.find() if has_containers else None
    if engine and not inventory:
        nodes = _local_nodes(playbook, name, engine, variables)
    for node in nodes:
        if node.container:
            check_dns_label("The node name", node.name)
    is_named = has_containers or variables.given("cluster_name") is not None
    folder = variables["cluster_dir"] or default_folder(name)
    return Target(name, os.path.abspath(folder), nodes, inventory, engine, is_named)


def _listed_nodes(
    inventory: str,
    groups: Mapping[str, Sequence[str]],
    variables: Variables,
    variables_of: Callable[[str], Variables],
    whole: bool,
) -> list[Node]:
    known = set(groups) - {"all", "ungrouped"}
    group, worker_group = variables["control_plane_group"], variables["worker_group"]
    control_plane = [str(name) for name in groups.get(group, ())]
    if not control_plane:
        raise StowageError(
            f"The inventory {inventory} has no hosts in a group {group}.{near_matches(group, known - {group})} "
            "Put the control-plane nodes in that group, or name theirs in control_plane_group."
        )
    if variables.given("worker_group") and worker_group not in groups:
        raise StowageError(f"The inventory {inventory} has no group {worker_group}.{near_matches(worker_group, known)}")
    workers = dict.fromkeys(str(name) for name in groups.get(worker_group, ()))
    names = dict.fromkeys([*control_plane, *(workers if whole else ())])
    nodes = [
        Node(
            name,
            name in control_plane,
            name in workers or not workers,
            variables_of(name)["node_provider"] == "container",
        )
        for name in names
    ]
    if whole and not all(node.container for node in nodes if node.control_plane) and any(n.container for n in nodes):
        raise StowageError(
            "Container nodes can be mixed with SSH hosts only as a container control plane with SSH workers. "
            "Check node_provider in the inventory."
        )
    return nodes


def _local_nodes(playbook: str, name: str, engine: Engine, variables: Variables) -> list[Node]:
    found = members(engine, name)
    if playbook in ("site", "playbook"):  # The user's own may go on to create it.
        return wanted_nodes(name, found, variables.given("control_plane_count"), variables.given("worker_count"))
    if not found and playbook != "destroy":
        raise StowageError(
            f'There is no local container cluster "{name}".{near_matches(name, cluster_names(engine))} '
            "Create it with site.yml, name another in cluster_name, or name an inventory with -i."
        )
    return [Node(member.name, member.control_plane, member.worker, True) for member in found]


def wanted_nodes(name: str, found: Sequence[Member], control_planes: int | None, workers: int | None) -> list[Node]:
    """The nodes that exist, and as many more as the counts ask for."""
    # All containers are created before any starts, so until then the cluster has no size of its own.
    is_new = not any(member.ever_started for member in found)
    nodes = [Node(member.name, member.control_plane, member.worker, True) for member in found]
    have = {kind: [node for node in nodes if node.control_plane == kind] for kind in (True, False)}
    if control_planes is None:
        control_planes = max(1, len(have[True]))
    if workers is None:
        workers = max(3, len(have[False])) if is_new else len(have[False])
    for variable, wanted, least, kind in (
        ("control_plane_count", control_planes, 1, True),
        ("worker_count", workers, 0, False),
    ):
        if wanted < least:
            raise StowageError(f"{variable} is {wanted}, and must be at least {least}.")
        if wanted < len(have[kind]):
            raise StowageError(
                f'{variable} is {wanted}, but the cluster "{name}" has {len(have[kind])}, and site never removes a '
                f"node. Use remove_node.yml with -e stowage_node={have[kind][-1].name}."
            )
        prefix = f"{name}-{'cp' if kind else 'worker'}-"
        numbers = [re.fullmatch(rf"{prefix}(\d+)", node.name) for node in have[kind]]
        last = max((int(number[1]) for number in numbers if number), default=0)
        for number in range(last + 1, last + 1 + wanted - len(have[kind])):
            have[kind].append(Node(f"{prefix}{number}", kind, not kind or workers == 0, True))
    return have[True] + have[False]
