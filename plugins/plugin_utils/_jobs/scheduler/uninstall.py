"""A plan that takes back all that Stowage has ever done to the scheduler."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._scheduler.survey import Past
from ..._cluster import scheduler_file
from ..._cluster.cluster_configuration import location_in, pointed_at, pointed_back
from ..._cluster.fitness import manifest_problem
from ..._cluster.view import View
from ..._profiles.merge import DesiredConfig, redact
from .node_past import NodePast, first_manifest
from .plan import NodePlan, Plan, origin_of


def paths_needed(views: Sequence[View], past: Past) -> list[str]:
    """On the node whose PAST that is."""
    first = first_manifest(past["history"])
    original = [first.location.on_node] if first and first.location else []
    return sorted({*scheduler_file.paths_needed(views), *past["history"]["files"], *original})


def _configuration(nodes: Sequence[NodePast], past: Past) -> str:
    view = nodes[0].view
    text, origin = view.configuration, origin_of(view.cluster["record"], view.configuration)
    named = location_in(text)[0]
    if not named:
        return text
    is_ours = origin["path"] == named.path if origin else past["wrote_configuration"]
    is_ours &= not all(each.is_handed_over for each in nodes)
    if origin and is_ours:
        first = origin["configuration"]
        text = first if pointed_at(first, named) == text else pointed_back(text, first)
    elif is_ours:
        text = pointed_at(text, None)
    named = location_in(text)[0]
    if named and any(named.on_node in each.view.facts["files"] and not each.content(named.on_node) for each in nodes):
        return pointed_at(text, None)  # Or the next upgrade would leave that node with no scheduler.
    return text


def _as_it_is(views: Sequence[View]) -> Plan:
    nodes = [NodePlan(view, view.config.content, view.manifest.flags, view.profiles) for view in views]
    return Plan(nodes, views[0].configuration, views[0].configuration, None)


def plan_uninstall(views: Sequence[View], pasts: Mapping[str, Past], desired: DesiredConfig) -> Plan:
    """PASTS are by host."""
    if problems := [manifest_problem(view) for view in views if view.manifest_problem]:
        raise StowageError("\n".join(problems))
    record, past = views[0].cluster["record"], pasts[views[0].host]
    has_history = any(each["history"]["files"] or each["history"]["changes"] for each in pasts.values())
    if record.get("uninstalls") and record["persisted"] if record else not has_history:
        return dataclasses.replace(_as_it_is(views), uninstalls=True, has_leftovers=bool(record))
    nodes = [NodePast(view, pasts[view.host]["history"], desired) for view in views]
    elders = [n for n in nodes if n.view.node not in past["newer_nodes"] and not any(map(n.is_a_copy_of, nodes))]
    shared, plans = scheduler_file.shared_location(views), {}
    for each in sorted(nodes, key=lambda each: each not in elders):
        if each not in elders:
            each.history = {**each.history, "is_whole": False}
        try:
            each.take_back_files(shared)
            if elders and each not in elders:
                each.follow(max(elders, key=lambda elder: elder.history["is_whole"]))
            plans[each.view.host] = each.plan()
        except StowageError as error:
            raise StowageError(
                f"{each.view.label}: our changes cannot be taken out of the scheduler's file: {redact(str(error))} "
                "Correct the file, and run again."
            ) from error
    old, new = views[0].configuration, _configuration(nodes, past)
    plan = Plan(
        [plans[view.host] for view in views], old, new, location_in(new)[0], uninstalls=True, has_leftovers=True
    )
    plan.advice = [*dict.fromkeys(line for each in nodes for line in each.advice)]
    plan.doubts = [*dict.fromkeys(line for each in nodes for line in each.doubts)]
    if plan.location and not (origin_of(record, old) or any(each.is_handed_over for each in nodes)):
        plan.doubts.append(f"The record does not say who made kubeadm-config name {plan.location.path}, so that stays.")
    if len({tuple(sorted(node.profiles)) for node in plan.nodes}) > 1:
        plan.advice.append("The nodes had different profiles before Stowage's first change, and will again.")
    if not plan.location and any(node.content for node in plan.nodes):
        plan.advice.append(
            "As before Stowage, kubeadm-config will not name the scheduler's file, so `kubeadm upgrade` drops it."
        )
    return plan
