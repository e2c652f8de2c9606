"""Invented clusters, as the objects that `kubectl get` would give. The tests use them too."""

from __future__ import annotations

import csv
import itertools
import random
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.snapshot import KINDS, Snapshot, copy_of
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION

from .cluster import HOSTNAME
from .workload import POD_SIZES

GPU = "nvidia.com/gpu"
_READY = [{"type": "Ready", "status": "True"}]


def node(
    name: str, cpu: int = 8000, memory: int = 32768, gpus: int = 0, labels: Mapping[str, str] = {}, **spec: object
) -> Any:
    """In millicores and MiB."""
    room = {"cpu": f"{cpu}m", "memory": f"{memory}Mi", "pods": "110", **({GPU: str(gpus)} if gpus else {})}
    status = {"allocatable": room, "conditions": _READY, "nodeInfo": {"kubeletVersion": f"v{DEFAULT_VERSION}"}}
    metadata = {"name": name, "labels": {HOSTNAME: name, **labels}}
    return {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec, "status": status}


def app(
    name: str, nodes: Sequence[str], cpu: int = 1000, memory: int = 1024, gpus: int = 0, **spec: object
) -> list[Any]:
    """A ReplicaSet, and then one pod for each of NODES, which may be ""."""
    requests = {"cpu": f"{cpu}m", "memory": f"{memory}Mi", **({GPU: str(gpus)} if gpus else {})}
    containers = [{"name": "app", "image": "app:1", "resources": {"requests": requests if cpu else {}}}]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet"}
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {
                "name": f"{name}-{number}",
                "namespace": "default",
                "labels": {"app": name},
                "ownerReferences": [{**owner, "name": name, "controller": True}],
            },
            "spec": {"nodeName": home, "containers": containers, **spec},
            "status": {"phase": "Running", "conditions": _READY},
        }
        for number, home in enumerate(nodes)
    ]
    wanted = {"replicas": len(nodes), "selector": {"matchLabels": {"app": name}}}
    return [{**owner, "metadata": {"name": name, "namespace": "default"}, "spec": wanted}, *pods]


def snapshot(items: Iterable[Any]) -> Snapshot:
    found: Snapshot = {"Node": [], "Pod": []}
    for item in (item for item in items if item["kind"] in KINDS):
        found.setdefault(item["kind"], []).append(copy_of(item["kind"], item))
    return found


def services(nodes: int, pods: int, seed: int) -> list[Any]:
    """The presets' apps, not yet placed, on equal nodes that they fill to about 41%."""
    draw, items = random.Random(seed), list[Any]()
    cores = round(pods * sum(cpu for cpu, _ in POD_SIZES) / len(POD_SIZES) / 0.41 / nodes / 1000)
    for number in itertools.count():
        if pods < 2:
            break
        replicas = min(pods, draw.randint(2, 12))
        items += app(f"app-{number:05}", [""] * replicas, *draw.choice(POD_SIZES))
        pods -= replicas
    return [*(node(f"node-{index}", 1000 * cores, 4096 * cores) for index in range(nodes)), *items]


def trace(folder: Path, nodes: int | None, load: float, seed: int) -> list[Any]:
    """The trace's nodes or an even sample of them, and pods in a random order until they ask for LOAD of the GPUs."""

    def sizes(name: str, gpus: str) -> list[tuple[int, int, int]]:
        with open(folder / name) as file:
            return [(int(row[gpus]), int(row["cpu_milli"]), int(row["memory_mib"])) for row in csv.DictReader(file)]

    fleet, jobs = sorted(sizes("openb_node_list_gpu_node.csv", "gpu")), sizes("openb_pod_list_default.csv", "num_gpu")
    draw, count = random.Random(seed), nodes or len(fleet)
    start = draw.random()
    chosen = [fleet[int((start + index) * len(fleet) / count)] for index in range(count)]
    draw.shuffle(chosen)
    draw.shuffle(jobs)
    items = [node(f"node-{index}", cpu, memory, gpus) for index, (gpus, cpu, memory) in enumerate(chosen)]
    left = load * sum(gpus for gpus, _, _ in chosen)
    for number, (gpus, cpu, memory) in enumerate(jobs):
        left -= gpus
        if left < 0:
            break
        items += app(f"job-{number:05}", [""], cpu, memory, gpus)
    return items
