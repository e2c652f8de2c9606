"""Measure on a real scheduler: each preset, the consolidation's plans, the GPU preset, and what a preview costs."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate.schema import Profile

from . import freeing, preview_cost
from .arrivals import CONCURRENT_REPLICA_SETS, Deployments, Pods
from .cluster import ZONE, Cluster
from .control_plane import ControlPlane
from .report import Record, report
from .workload import Trial

_APPS_BY_NODES = {50: 20, 300: 60, 1000: 200}
_PROFILES: dict[str, Profile] = {
    "default": {"schedulerName": "default-scheduler", "preset": "stock"},
    "most-allocated": {"schedulerName": "most-allocated", "preset": "most-allocated"},
    "pack": {"schedulerName": "pack", "preset": "pack"},
    "pack-resilient": {"schedulerName": "pack-resilient", "preset": "pack-resilient"},
    # Zero is the scheduler's own choice of a sample, so this row shows what scoring every node costs and buys.
    "pack-sampled": {"schedulerName": "pack-sampled", "preset": "pack", "percentageOfNodesToScore": 0},
}
_APPS_AT_ONCE = {"together": CONCURRENT_REPLICA_SETS, "in-turn": 1, "deployments": None}
_PARTS = ("presets", "services", "trace", "whole-trace", "gpus", "cost")
_PROMISED = ("pack", "pack-resilient")


def measure(nodes: int, options: argparse.Namespace) -> Iterator[Record]:
    """Profiles take turns within a seed, so that other load on the machine falls on them alike."""
    zones = {f"node-{index}": f"zone-{index % options.zones}" for index in range(nodes) if options.zones}
    at_once = _APPS_AT_ONCE[options.arrival]
    with ControlPlane(list(_PROFILES.values()), controllers=at_once is None) as plane:
        cluster = Cluster(plane.api)
        arrival = Deployments(cluster) if at_once is None else Pods(cluster, at_once)
        for name in (f"node-{index}" for index in range(nodes)):
            cluster.add_node(name, {ZONE: zones[name]} if zones else {})
        cluster.settle()
        for seed in range(options.seeds):
            print(f"{nodes} nodes, seed {seed + 1} of {options.seeds}", file=sys.stderr)
            for profile in options.profiles:
                if profile not in _PROMISED and seed >= options.baseline_seeds:
                    continue
                trial = Trial(plane, arrival, str(_PROFILES[profile]["schedulerName"]), seed, zones)
                outcomes = {"fresh": trial.add(_APPS_BY_NODES[nodes]), "churned": trial.replace_a_third()}
                for phase, outcome in outcomes.items():
                    yield {
                        "nodes": nodes,
                        "zones": options.zones,
                        "arrival": options.arrival,
                        "profile": profile,
                        "seed": seed,
                        "phase": phase,
                        "load": os.getloadavg()[0],
                        **outcome,
                    }
                trial.close()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.placement", description=__doc__)
    parser.add_argument("--nodes", type=int, nargs="+", choices=_APPS_BY_NODES, help="run only the presets' part")
    parser.add_argument("--parts", nargs="+", choices=_PARTS, help="default: all")
    parser.add_argument("--trace", type=Path, metavar="DIR", help="the folder of the openb trace's two CSV files")
    parser.add_argument("--profiles", nargs="+", choices=_PROFILES, default=list(_PROFILES))
    parser.add_argument("--seeds", type=int, default=10, help="workloads for all but the baselines (default: 10)")
    parser.add_argument("--baseline-seeds", type=int, default=3, help="workloads for the other profiles (default: 3)")
    parser.add_argument("--zones", type=int, default=0, help="deal the nodes into that many zones (default: none)")
    parser.add_argument(
        "--arrival",
        choices=_APPS_AT_ONCE,
        default="together",
        help="how pods are made: five apps at a time (the default), one app at a time, or by the real controllers",
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="also write each trial there, as a line of JSON")
    options = parser.parse_args()
    for part in options.parts or (["presets"] if options.nodes else _PARTS):
        if part == "presets":
            _presets(options)
        elif part == "services":
            print(freeing.on_services(options.seeds), flush=True)
        elif part == "cost":
            print(preview_cost.measure(), flush=True)
        elif not options.trace:
            print(f"The part {part} is left out: it needs --trace. See docs/freeing-nodes.md.", flush=True)
        elif part == "gpus":
            print(freeing.gpu_presets(options.trace, options.seeds), flush=True)
        else:
            nodes, seeds = (150, options.seeds) if part == "trace" else (None, 1)
            print(freeing.on_trace(options.trace, nodes, seeds), flush=True)


def _presets(options: argparse.Namespace) -> None:
    with open(options.save or os.devnull, "w") as saved:
        for nodes in options.nodes or _APPS_BY_NODES:
            records = []
            for record in measure(nodes, options):
                records.append(record)
                print(json.dumps(record), file=saved, flush=True)
            print(report(records), flush=True)


if __name__ == "__main__":
    main()
