"""How many nodes a consolidation frees, for how many evictions, and whether its plan then runs."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.placement import ONE, fewest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.cluster import Cluster
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.consolidation import Options, Planner
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.rehearsal import Rehearsal
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.schedulers import stand_in
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.presets import expand
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._text.table import table
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION

from .snapshots import GPU, services, snapshot, trace

STOCK = stand_in(DEFAULT_VERSION, DEFAULT_VERSION, {})
_REQUESTS_ONLY = Options(spare_nodes=0, may_move=("single-replica",))


def placed_by_stock(items: Sequence[Any]) -> list[Any]:
    cluster = Cluster(snapshot(items))
    with Rehearsal(cluster, STOCK) as rehearsal:
        homes = {pod.name: verdict.node for pod, verdict in rehearsal.place(cluster.homeless).items()}
    for item in (item for item in items if item["kind"] == "Pod"):
        item["spec"]["nodeName"] = homes[f"default/{item['metadata']['name']}"]
    return [item for item in items if item["spec"].get("nodeName") != ""]


def consolidate(items: Sequence[Any]) -> dict[str, int]:
    """Only nodes that were in use count. The plan then runs once more, with a scheduler that has not seen it."""
    cluster = Cluster(snapshot(placed_by_stock(items)))
    with Rehearsal(cluster, STOCK) as rehearsal:
        plan = Planner(cluster, STOCK, _REQUESTS_ONLY).plan(rehearsal)
    pods = {pod.name: pod for pod in cluster.pods}
    with Rehearsal(cluster, STOCK) as run:
        run.arrange({pod: pod.node for pod in cluster.pods}, plan.freed)
        homes = [run.move(pods[move.pod]).node for move in plan.moves]
    in_use = sum(node.in_use for node in cluster.workers)
    freed = in_use - len(plan.kept)
    return {
        "In use": in_use,
        "Bound": in_use - fewest(cluster.workers),
        "Freed": freed,
        "Evictions": len(plan.moves),
        # Whatever fits where, that many nodes have no fewer pods. It is tight only on equal nodes.
        "Fewest evictions": sum(sorted(len(node.pods) for node in cluster.workers)[: len(plan.freed)]),
        "Moved twice": sum(home in plan.freed for home in homes),
        "Pending": homes.count(""),
    }


def _report(title: str, trials: Iterable[Mapping[str, int]]) -> str:
    rows = []
    for trial in trials:
        print(title, trial, file=sys.stderr)
        rows.append(trial)
    cells: list[list[object]] = [[seed, *row.values()] for seed, row in enumerate(rows, 1)]
    cells.append(["Median", *(f"{median(row[name] for row in rows):g}" for name in rows[0])])
    return "\n".join([title, *table(["Seed", *rows[0]], cells), ""])


def on_services(seeds: int) -> str:
    trials = (consolidate(services(100, 2000, seed)) for seed in range(1, seeds + 1))
    return _report("Consolidation of 2,000 pods of services on 100 nodes", trials)


def on_trace(folder: Path, nodes: int | None, seeds: int) -> str:
    trials = (consolidate(trace(folder, nodes, 0.4, seed)) for seed in range(1, seeds + 1))
    return _report(f"Consolidation of the trace at 40% on {nodes or 'all its'} nodes", trials)


def gpu_presets(folder: Path, seeds: int) -> str:
    profiles = {name: expand({"preset": name}, DEFAULT_VERSION) for name in ("stock", "pack", "pack-gpu")}

    def trial(seed: int) -> dict[str, int]:
        cluster = Cluster(snapshot(trace(folder, 150, 0.4, seed)))
        large = {node.name for node in cluster.workers if node.allocatable[GPU] == 8 * ONE}
        small = sum(node.allocatable[GPU] for node in cluster.workers if node.name not in large)
        beyond = max(0, sum(pod.requests[GPU] for pod in cluster.homeless) - small)
        found = {"Bound on whole": len(large) + beyond // (-8 * ONE)}
        with Rehearsal(cluster, STOCK, list(profiles.values())) as rehearsal:
            for name, profile in profiles.items():
                rehearsal.arrange({})
                homes = [verdict.node for verdict in rehearsal.place(cluster.homeless, profile).values()]
                found[f"{name} whole"], found[f"{name} used"] = len(large - {*homes}), len({*homes} - {""})
                found[f"{name} Pending"] = homes.count("")
        return found

    return _report("8-GPU nodes left whole, and nodes used, on 150 nodes at 40%", map(trial, range(1, seeds + 1)))
