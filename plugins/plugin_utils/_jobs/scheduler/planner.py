"""From the nodes' surveys and the run's wish to a plan."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ....module_utils._base.errors import StowageError
from ..._cluster import cluster_configuration
from ..._cluster.fitness import manifest_problem
from ..._cluster.location import DEFAULT_LOCATION, Location
from ..._cluster.view import View
from ..._profiles.merge import DesiredConfig, NodeConfig, desired_config, differences, reconcile
from .plan import NodePlan, Plan

DEFAULT_PROFILE = {"schedulerName": "most-allocated-scheduler", "preset": "pack"}


def wants_default(views: Sequence[View]) -> bool:
    """Only a cluster that has never had a rollout gets the default, and never in place of a profile of that name."""
    name = DEFAULT_PROFILE["schedulerName"]
    return views[0].cluster["record"] is None and not any(name in view.profiles_on_disk for view in views)


def shared_location(views: Sequence[View]) -> Location:
    """The file that kubeadm-config is to name, and that a node with no --config gets."""
    text = views[0].cluster["configuration"]
    named = cluster_configuration.location_in(text)[0]
    own = [view.location for view in views if view.location]
    agreed = own and len({(location.path, location.on_node) for location in own}) == 1
    if agreed and not (named and named.path == own[0].path):
        return cluster_configuration.resolved(text, own[0])
    return named or cluster_configuration.resolved(text, DEFAULT_LOCATION)


def paths_needed(views: Sequence[View]) -> list[str]:
    """Every file that a plan may touch, on any node."""
    locations = [view.location for view in views if view.location]
    shared = shared_location(views)
    locations += [shared, *(view.manifest.locate(shared) for view in views if not view.manifest_problem)]
    return sorted({location.on_node for location in locations})


def plan_rollout(views: Sequence[View], wish: DesiredConfig | None, extra_plugins: Collection[str] = ()) -> Plan:
    """WISH is None when the run names no profiles at all."""
    if problems := [manifest_problem(view) for view in views if view.manifest_problem]:
        raise StowageError("\n".join(problems))
    if wish is None:
        wish = desired_config([DEFAULT_PROFILE] if wants_default(views) else [])
    outcomes = reconcile([view.config for view in views], wish, extra_plugins=extra_plugins)
    shared = shared_location(views)
    nodes, notes = [], _notes({host: outcome.notes for host, outcome in outcomes.items()})
    for view in views:
        outcome = outcomes[view.host]
        node = NodePlan(view, outcome.content, view.manifest.flags, outcome.profile_names)
        nodes.append(node)
        location = None if outcome.content is None else view.location or view.manifest.locate(shared)
        if location:
            node.set_file(location.on_node, outcome.content)
            if not view.location and view.content(location.on_node) not in (None, outcome.content):
                notes.append(
                    f"{view.host}: {location.on_node}, which no scheduler loads, is replaced. It is backed up."
                )
        unwired = location is not None and not (view.location and view.manifest.is_mounted)
        if node.files or unwired or view.is_stale or (view.facts["pending"] and not view.is_up):
            node.restart_with(location)
        if location and location.on_node != shared.on_node:
            _keep_copy(node, shared, notes)
        if not view.is_up and not (node.restarts and (view.location or view.facts["pending"])):
            raise StowageError(_down(view))

    old = views[0].cluster["configuration"]
    has_file = any(node.content is not None for node in nodes)
    new = cluster_configuration.pointed_at(old, shared) if has_file else old
    # A preset that spreads replicas does so on purpose, and its caveats say so.
    presets = tuple(
        f"scheduler_profiles[{at}]"
        for at, entry in zip(wish.positions, wish.profiles, strict=False)
        if "preset" in entry
    )
    findings = [finding for outcome in outcomes.values() for finding in outcome.advice]
    advice = [str(each) for each in findings if not (each.path.startswith(presets) and "will not pack" in each.message)]
    return Plan(nodes, old, new, shared if has_file else None, None, [*dict.fromkeys(notes)], [*dict.fromkeys(advice)])


def _notes(by_host: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, with the hosts that it is about unless that is all of them."""
    about = {
        note: [host for host, notes in by_host.items() if note in notes] for each in by_host.values() for note in each
    }
    return [note if len(hosts) == len(by_host) else f"{', '.join(hosts)}: {note}" for note, hosts in about.items()]


def is_same_config(view: View, content: bytes | None, other: bytes | None) -> bool:
    configs = [
        NodeConfig(name, each, view.manifest.flags, view.version) for name, each in (("a", content), ("b", other))
    ]
    return other is not None and not differences(configs)


def _keep_copy(node: NodePlan, shared: Location, notes: list[str]) -> None:
    """kubeadm-config names one path for all nodes, and this node keeps its file at another."""
    if not is_same_config(node.view, node.content, node.view.content(shared.on_node)):
        node.set_file(shared.on_node, node.content)
        notes.append(
            f"{node.view.host} keeps its own path, and gets a copy at {shared.on_node}, which `kubeadm upgrade` "
            "will switch it to."
        )


def _down(view: View) -> str:
    return (
        f"{view.label}: kube-scheduler is not healthy, and this run would not mend it. It logged:\n"
        f"{view.facts['log']}\nMend that first, or go back with scheduler_restore=true."
    )
