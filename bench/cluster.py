"""Nodes and apps in the lab. A node is only an API object, so pods are bound and never run."""

from __future__ import annotations

import time
import uuid
from collections.abc import Callable, Collection, Mapping

from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import Api
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.objects import KubeObject

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
REPLICA_SETS = "/apis/apps/v1/namespaces/default/replicasets"
PATIENCE = 300  # seconds
NODE_CPU = 8000  # millicores
NODE_MEMORY = 32768  # MiB
HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"


class LabError(Exception):
    """The lab did not get where it should."""


def pod_spec(
    scheduler: str, cpu: int, memory: int, extended: Mapping[str, int] = {}, image: str = "app:1", **fields: object
) -> object:
    resources = {"requests": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}, "limits": dict(extended)}
    return {
        "schedulerName": scheduler,
        "containers": [{"name": "app", "image": image, "resources": resources}],
        "terminationGracePeriodSeconds": 0,  # No kubelet will confirm a deletion.
        **fields,
    }


def node_of(pod: KubeObject) -> str | None:
    name: str | None = pod["spec"].get("nodeName")
    return name


class Cluster:
    def __init__(self, api: Api) -> None:
        self.api = api
        self._newest_node = ""

    def add_node(
        self,
        name: str,
        labels: Mapping[str, str] = {},
        taints: Collection[Mapping[str, str]] = (),
        extended: Mapping[str, int] = {},
        images: Mapping[str, int] = {},
    ) -> None:
        room = {"cpu": f"{NODE_CPU}m", "memory": f"{NODE_MEMORY}Mi", "pods": 110, **extended}
        pulled = [{"names": [image], "sizeBytes": size} for image, size in images.items()]
        self._newest_node = uuid.uuid4().hex
        node = {
            "metadata": {"name": name, "labels": {HOSTNAME: name, "serial": self._newest_node, **labels}},
            "spec": {"taints": list(taints)},
            "status": {"capacity": room, "allocatable": room, "images": pulled},
        }
        self.api.request("POST", NODES, node)

    def add_pod(self, name: str, spec: object, app: str | None = None) -> None:
        self.api.request("POST", PODS, {"metadata": {"name": name, "labels": {"app": app or name}}, "spec": spec})

    def deploy(self, app: str, replicas: int, spec: object) -> None:
        labels = {"app": app}
        template = {"metadata": {"labels": labels}, "spec": spec}
        deployment = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        self.api.request("POST", DEPLOYMENTS, {"metadata": {"name": app, "labels": labels}, "spec": deployment})

    def scale(self, app: str, replicas: int) -> None:
        self.api.request("PATCH", f"{DEPLOYMENTS}/{app}", {"spec": {"replicas": replicas}})

    def settle(self) -> None:
        """Wait until the scheduler has seen every change so far: it has, once it binds a pod to the newest node."""
        anywhere, newest = [{"operator": "Exists"}], {"serial": self._newest_node}
        marker = f"marker-{uuid.uuid4().hex}"  # The server's cache may still hold the last one.
        self.add_pod(marker, pod_spec("default-scheduler", 0, 0, tolerations=anywhere, nodeSelector=newest))
        self.attempted(marker, 1, placed=1)
        self.api.delete(f"{PODS}/{marker}")

    def _wait(self, what: str, done: Callable[[Collection[KubeObject]], bool], *apps: str) -> list[KubeObject]:
        """Watch the pods of APPS, or all pods, until DONE accepts them."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            for known in self.api.follow(PODS):
                pods = list(known.values())
                if apps:
                    pods = [pod for pod in pods if pod["metadata"]["labels"]["app"] in apps]
                if done(pods):
                    return pods
        raise LabError(f"Waited {PATIENCE} s for {what}.")

    def bound(self, count: int) -> list[KubeObject]:
        """Wait until there are that many pods, and each has a node."""
        return self._wait(f"{count} bound pods", lambda pods: len(pods) == count and all(map(node_of, pods)))

    def attempted(self, app: str, count: int, placed: int = 0) -> list[KubeObject]:
        """Wait until the app has that many pods, each bound or found unschedulable, and at least PLACED bound."""

        def done(pods: Collection[KubeObject]) -> bool:
            with_node = sum(1 for pod in pods if node_of(pod))
            reasons = [c.get("reason") for pod in pods for c in pod["status"].get("conditions", [])]
            if "SchedulerError" in reasons:
                raise LabError(f"The scheduler failed on {app}: {[pod['status'] for pod in pods]}")
            refused = reasons.count("Unschedulable")
            return len(pods) == count == with_node + refused and with_node >= placed

        return self._wait(f"the scheduler to try {count} pods of {app}", done, app)

    def remove(self, apps: Collection[str]) -> None:
        """Scale to zero first: with no garbage collector, a controller could replace a pod that was just deleted."""
        if not apps:
            return
        selector = f"app in ({','.join(apps)})"
        for app in apps:
            self.scale(app, 0)
        self._wait("pods to go", lambda pods: not pods, *apps)
        for path in (DEPLOYMENTS, REPLICA_SETS):
            self.api.request("DELETE", path, labelSelector=selector)

    def clear(self) -> None:
        self.remove([item["metadata"]["name"] for item in self.api.items(DEPLOYMENTS)])
        self.api.delete(PODS)
        self.api.delete(NODES)
