"""Which cluster one use of a role acts on, in a playbook that may deal with several."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence

from .state import State, Value
from .target import Target
from .variables import Variables, plain

_GROUPS = ("control_plane_group", "worker_group")


@dataclasses.dataclass(frozen=True)
class Found:
    """A result of the role `target`. Later plays need not repeat the variables that it had."""

    target: Target
    #: Whether it has the workers too.
    whole: bool
    #: By variable, the values that do not name another cluster: its own, and the inventory's if its play overrode that.
    settings: Mapping[str, Sequence[object]]

    @classmethod
    def of(cls, target: Target, whole: bool, variables: Variables, inventory: Callable[[str], object]) -> Found:
        own = {name: variables[name] for name in (_GROUPS if target.inventory else ())} | {"cluster_name": target.name}
        settings = {name: [value, plain(inventory(name))] for name, value in own.items()}
        return cls(target, whole or not target.inventory, settings)

    def agrees_with(self, variables: Variables, explicit: Collection[str]) -> bool:
        return all(
            variables.given(name) in (None, *(values[:1] if name in explicit else values))
            for name, values in self.settings.items()
        )

    def has_any(self, hosts: Collection[str]) -> bool:
        return any(node.name in hosts for node in self.target.nodes)


class RunState(State):
    """What outlasts a change of cluster."""

    scope = "run"
    found = Value[list[Found]]([])
    #: For the `hosts` of the playbooks' later plays: "all" and "control_plane".
    hosts = Value[dict[str, list[str]]]({})

    def forget_node(self, name: str) -> None:
        """A container that has been removed. An inventory goes on listing its hosts."""

        def without(found: Found) -> Found:
            nodes = [node for node in found.target.nodes if node.name != name or found.target.inventory]
            return dataclasses.replace(found, target=dataclasses.replace(found.target, nodes=nodes))

        self.found = list(map(without, self.found))


def choose(
    found: Sequence[Found],
    hosts: set[str],
    groups: Mapping[str, Sequence[str]],
    variables: Variables,
    explicit: Collection[str] = (),
) -> Found | None:
    """The latest that the play on HOSTS is about, or None if its own hosts and variables must tell.

    EXPLICIT are the variables that the play itself sets.
    """
    fitting = [each for each in reversed(found) if each.agrees_with(variables, explicit)]
    for each in fitting:
        if each.has_any(hosts):
            return each
    # Some roles need no connection, and may run on any host. But another control plane is another cluster.
    return None if hosts & set(groups.get(variables["control_plane_group"], ())) else next(iter(fitting), None)


def is_same_cluster(one: Target, other: Target) -> bool:
    first, second = ({node.name for node in each.control_plane} for each in (one, other))
    return one.name == other.name and (bool(first & second) or not (one.inventory or other.inventory))
