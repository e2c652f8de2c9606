"""A whole preview: each profile's replay, and the consolidation that could be done today."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from ...module_utils._kube.placement import ONE, fewest
from .._profiles.presets import GPUS
from .._profiles.validate.schema import Profile
from .._text.names import count, some
from .cautions import about_moves, about_requests
from .cluster import Cluster
from .consolidation import Options, Plan, Planner
from .findings import Amounts, Findings, NodeOutlook
from .rehearsal import Rehearsal
from .replay import Replayer, counts
from .schedulers import Schedulers

CONTROL = "current"


def _amounts(resources: Counter[str]) -> Amounts:
    gpus = sum(resources[name] for name in GPUS)
    return Amounts(resources["cpu"] / ONE, resources["memory"] // ONE, gpus // ONE, resources["pods"] // ONE)


def _outlooks(cluster: Cluster, plan: Plan) -> list[NodeOutlook]:
    targets = {move.pod: move.target for move in plan.moves}
    after = {name: node.pinned.copy() for name, node in cluster.nodes.items()}
    for pod in cluster.pods:
        after[targets.get(pod.name, pod.node)].update(pod.requests)
    return [
        NodeOutlook(
            name=name,
            zone=node.zone,
            is_control_plane=node.is_control_plane,
            allocatable=_amounts(node.allocatable),
            before=_amounts(node.pinned + node.movable),
            after=_amounts(after[name]),
            is_freed=name not in plan.kept,
            holds=plan.kept.get(name, []),
        )
        for name, node in cluster.nodes.items()
    ]


def preview(
    source: str,
    cluster: Cluster,
    schedulers: Schedulers,
    profiles: Mapping[str, Profile],
    options: Options,
    warnings: Sequence[str] = (),
    say: Callable[[str], None] = lambda _: None,
) -> tuple[Findings, Plan]:
    """PROFILES are those to set beside the cluster's own, by the name to show."""
    with Rehearsal(cluster, schedulers, list(profiles.values())) as rehearsal:
        say(f"Rehearsing a consolidation on kube-scheduler {schedulers.version}")
        plan = Planner(cluster, schedulers, options).plan(rehearsal)
        replayer, results = Replayer(cluster, rehearsal, schedulers.profiles), []
        for name, profile in [(CONTROL, None), *profiles.items()]:
            say(f"Replaying {count(len(replayer.pods), 'pod')}: {name}")
            results.append(replayer.result(name, profile))
    warnings = [*warnings, *schedulers.warnings, *about_requests(cluster, plan.freed)]
    warnings += about_moves(cluster, plan.moves)
    if others := sorted({pod.scheduler for pod in cluster.pods} - schedulers.profiles.keys()):
        warnings.append(f"Pods that name {some(others)} stay where they are in every replay.")
    today = counts(cluster, {pod: pod.node for pod in cluster.pods} | dict.fromkeys(cluster.homeless, ""))
    findings = Findings(
        source=source,
        scheduler_version=str(schedulers.version),
        workload_nodes=len(cluster.workers),
        nodes_in_use=today.nodes_used,
        bound=sum(map(fewest, cluster.pools)),
        pods=len(cluster.pods) + len(cluster.homeless),
        pending=today.pending,
        apps_on_one_node=today.apps_on_one_node,
        apps_in_one_zone=today.apps_in_one_zone,
        results=results,
        nodes=_outlooks(cluster, plan),
        moves=len(plan.moves),
        spare_nodes=options.spare_nodes,
        warnings=warnings,
    )
    return findings, plan
