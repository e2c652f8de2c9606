"""Run each job beside its baseline, alternating, and print medians and ratios."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from support import images
from support.built import NEW, OLD
from support.hosts import address, hosts
from support.kube import Kube, eventually, repeatedly, web_service
from support.local import fetch

from .baseline import Baseline, kubectl
from .link import delayed
from .product import NAME, Cost, Product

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
    "upgrade, 3 + 2": "upgrade by hand, 3 + 2",
    "site over SSH with delay, 1 + 3": "site over SSH, 1 + 3",
    "site with nothing to change over SSH with delay, 1 + 3": "site with nothing to change over SSH, 1 + 3",
    "scheduler over SSH with delay, 1 + 3": "scheduler over SSH, 1 + 3",
    "scheduler, 1000 workers": "scheduler, 3 workers",
    "status, 1000 workers": "status, 3 workers",
    "status_placement, 1000 workers": "status_placement, 500 workers",
}
_PARTS = ("single", "ha", "scale", "ssh", "upgrade")
_ROUND_TRIP = 0.05
_TASK = " / "
_changes = itertools.count(1)


def _timed(work: Callable[[], object]) -> float:
    began = time.monotonic()
    work()
    return time.monotonic() - began


def _note(samples: Samples, job: str, cost: Cost) -> None:
    samples[job].append(cost.seconds)
    for task, seconds in cost.tasks.items():
        samples[f"{job}{_TASK}{task}"].append(seconds)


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
        _note(samples, f"site, {size}", product.play("site", control_plane_count=control_planes))
        _note(samples, f"site with nothing to change, {size}", product.play("site"))
        with product.watching_pods() as seen:
            _note(samples, f"scheduler, {size}", product.play("scheduler", scheduler_profiles=_new_profile()))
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
                    _note(samples, f"{job}, {workers} workers", cost)
                    samples[f"{job}, {workers} workers (MB)"].append(cost.megabytes)
    finally:
        product.play("destroy")


def _over_ssh(product: Product, round_trip: float, samples: Samples) -> None:
    """Every run opens its own connections, as one does that a user starts."""
    how = "over SSH with delay, 1 + 3" if round_trip else "over SSH, 1 + 3"
    with hosts("bench-ssh") as machines, contextlib.ExitStack() as links:
        names = machines.start(images.with_containerd(), 1, 2, 3, 4)
        ways = {
            name: {
                "ansible_host": "127.0.0.1",
                "ansible_port": links.enter_context(delayed(address(name), 22, round_trip)),
            }
            for name in (names if round_trip else ())
        }
        inventory = f"--inventory={machines.inventory(names[:1], names[1:], per_host=ways, kube_source='built')}"

        def play(playbook: str, **variables: object) -> Cost:
            own = f"%(directory)s/bench-{next(_changes)}-%%C"
            return product.play(playbook, inventory, ansible_control_path=own, **variables)

        try:
            _note(samples, f"site {how}", play("site"))
            _note(samples, f"site with nothing to change {how}", play("site"))
            _note(samples, f"scheduler {how}", play("scheduler", scheduler_profiles=_new_profile()))
        finally:
            product.play("destroy", inventory, stowage_confirm=NAME)


def _serve(kube: Kube) -> None:
    kube.apply(*web_service())
    kube.ready("web", 2)


def _upgrade_by_hand(baseline: Baseline, samples: Samples) -> None:
    """Once for each kind of cluster: it takes long, and most of that is fixed waits."""
    for kind, drains_watches in (("", False), (" with Stowage's flag", True)):
        try:
            baseline.up(3, 2, drains_watches)
            _serve(kubectl)
            samples[f"upgrade by hand{kind}, 3 + 2"].append(_timed(lambda: baseline.upgrade(3, 2)))
        finally:
            baseline.down()


def _upgrade(product: Product, samples: Samples) -> None:
    try:
        product.play("site", control_plane_count=3, worker_count=2, kube_version=OLD)
        _serve(kube := Kube.on(f"{NAME}-cp-1"))
        ingress = eventually(lambda: kube.get("service", "web")["status"]["loadBalancer"].get("ingress"))
        url = f"http://{ingress[0]['ip']}"
        eventually(lambda: fetch(url))
        with repeatedly(lambda: fetch(url), 0.2) as answers:
            _note(samples, "upgrade, 3 + 2", product.play("upgrade", kube_version=NEW))
        failed = sum(isinstance(answer, Exception) for answer in answers)
        for name, number in (("requests during all upgrades", len(answers)), ("of which failed", failed)):
            samples[name] = [sum(samples[name]) + number]  # A median would hide one bad run.
    finally:
        product.play("destroy")


def _print(samples: Samples) -> None:
    samples = {name: values for name, values in samples.items() if values}  # A job that failed has none.
    medians = {name: statistics.median(values) for name, values in samples.items()}
    print("| Job | Median | Runs | Ratio |\n| --- | --- | --- | --- |")
    for name, values in samples.items():
        if _TASK in name:
            continue
        ratio = (
            f"{medians[name] / medians[_RATIOS[name]]:.2f} of {_RATIOS[name]}" if _RATIOS.get(name) in medians else ""
        )
        print(f"| {name} | {medians[name]:.1f} | {', '.join(f'{value:.1f}' for value in values)} | {ratio} |")
    print("\n| Job | Task that takes over 2% of it | Median |\n| --- | --- | --- |")
    for name, seconds in medians.items():
        job, _, task = name.partition(_TASK)
        if task and seconds > medians[job] / 50:
            print(f"| {job} | {task} | {seconds:.1f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", choices=_PARTS, default=_PARTS)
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
            for _, round_trip in itertools.product(range(options.rounds * ("ssh" in options.only)), (0, _ROUND_TRIP)):
                _over_ssh(product, round_trip, samples)
            if "upgrade" in options.only:
                _upgrade_by_hand(Baseline(OLD), samples)
                for _ in range(options.rounds):
                    _upgrade(product, samples)
        finally:
            _print(samples)


if __name__ == "__main__":
    main()
