"""Run each job beside its baseline, alternating, and print medians and ratios."""

from __future__ import annotations

import argparse
import itertools
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from .baseline import Baseline
from .product import Product

Samples = dict[str, list[float]]
_CONFIG = """apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
profiles: [{schedulerName: default-scheduler}, {schedulerName: other}]
"""
_RATIOS = {
    "site, 1 + 3": "by hand, 1 + 3",
    "site, 3 + 3": "by hand, 3 + 3",
    "site with nothing to change, 1 + 3": "by hand, 1 + 3",
    "scheduler, 3 + 3": "edit by hand, 3 + 3",
    "scheduler, 1000 workers": "scheduler, 3 workers",
    "status, 1000 workers": "status, 3 workers",
    "status_placement, 1000 workers": "status_placement, 500 workers",
}
_changes = itertools.count(1)


def _timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def _new_profile() -> list[object]:
    return [{"schedulerName": "other", "percentageOfNodesToScore": next(_changes)}]


def _round(baseline: Baseline, product: Product, control_planes: int, samples: Samples) -> None:
    size = f"{control_planes} + 3"
    try:
        samples[f"by hand, {size}"].append(_timed(lambda: baseline.up(control_planes, 3)))
        if control_planes > 1:
            samples[f"edit by hand, {size}"].append(_timed(lambda: baseline.edit(control_planes, _CONFIG)))
    finally:
        baseline.down()
    try:
        samples[f"site, {size}"].append(product.play("site", control_plane_count=control_planes).seconds)
        samples[f"site with nothing to change, {size}"].append(product.play("site").seconds)
        with product.watching_pods() as seen:
            samples[f"scheduler, {size}"].append(product.play("scheduler", scheduler_profiles=_new_profile()).seconds)
        samples[f"longest wait of a pod, {size}"].append(seen["wait"])
        samples[f"lease transitions, {size}"].append(seen["changes"])
    finally:
        product.play("destroy")


def _scale(product: Product, rounds: int, samples: Samples) -> None:
    try:
        product.play("site", worker_count=0)
        for present, workers in itertools.pairwise((0, 3, 500, 1000)):
            product.add_paper_workers(range(present, workers), 30)
            inventory = product.inventory(workers)
            on_node = product.node_megabytes("status", inventory, status_placement=True)
            samples[f"status_placement, {workers} workers (MB on the node)"].append(on_node)
            for _ in range(rounds):
                costs = {"status_placement": product.play("status", inventory, status_placement=True)}
                if workers != 500:
                    costs["status"] = product.play("status", inventory)
                    costs["scheduler"] = product.play("scheduler", inventory, scheduler_profiles=_new_profile())
                for job, cost in costs.items():
                    samples[f"{job}, {workers} workers"].append(cost.seconds)
                    samples[f"{job}, {workers} workers (MB)"].append(cost.megabytes)
    finally:
        product.play("destroy")


def _print(samples: Samples) -> None:
    medians = {name: statistics.median(values) for name, values in samples.items()}
    print("| Job | Median | Runs | Ratio |\n| --- | --- | --- | --- |")
    for name, values in samples.items():
        ratio = (
            f"{medians[name] / medians[_RATIOS[name]]:.2f} of {_RATIOS[name]}" if _RATIOS.get(name) in medians else ""
        )
        print(f"| {name} | {medians[name]:.1f} | {', '.join(f'{value:.1f}' for value in values)} | {ratio} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=("single", "ha", "scale"), default=("single", "ha", "scale"))
    options = parser.parse_args()
    samples: Samples = defaultdict(list)
    with tempfile.TemporaryDirectory() as home:
        baseline, product = Baseline(), Product(Path(home))
        product.warm_up()
        try:
            for part, control_planes in (("single", 1), ("ha", 3)):
                for _ in range(options.rounds if part in options.only else 0):
                    _round(baseline, product, control_planes, samples)
            if "scale" in options.only:
                _scale(product, options.rounds, samples)
        finally:
            _print(samples)


if __name__ == "__main__":
    main()
