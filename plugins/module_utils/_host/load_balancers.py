"""Waiting until a container cluster's LoadBalancer Services answer again after a start."""

from __future__ import annotations

from typing import Any, TypedDict

from .._base.gate import reads
from .._base.system import connects, poll
from .._kube.api import Api
from .._kube.objects import UNFINISHED, KubeObject

_KUBELET_PORT = 10250
#: kube-proxy picks a pod at random, so one success says little of the next.
_TRIES = 12


class Door(TypedDict):
    service: str
    address: str
    port: int


def _has_pods(api: Api, service: KubeObject) -> bool:
    selector = ",".join(map("=".join, service["spec"].get("selector", {}).items()))
    pods = f"/api/v1/namespaces/{service['metadata']['namespace']}/pods"
    return bool(
        selector and any(api.items(pods, labelSelector=selector, fieldSelector=f"spec.nodeName!=,{UNFINISHED}"))
    )


def _pods_answer(api: Api, service: KubeObject, port_name: str) -> bool:
    """The API goes on listing the pods' old addresses as ready, until their kubelets have reported."""
    metadata = service["metadata"]
    path = f"/apis/discovery.k8s.io/v1/namespaces/{metadata['namespace']}/endpointslices"
    parts: list[Any] = list(api.items(path, labelSelector=f"kubernetes.io/service-name={metadata['name']}"))
    ready = [
        (endpoint["addresses"][0], own["port"])
        for part in parts
        for own in part.get("ports") or []
        for endpoint in part.get("endpoints") or []
        if own.get("name", "") == port_name and endpoint["conditions"].get("ready")
    ]
    return bool(ready) and all(connects(*each) for each in ready)


@reads
def await_pods(seconds: float) -> dict[str, list[Door]]:
    """The first TCP port of each Service that has an address and pods, as "open" or, after SECONDS, "closed"."""
    api, waiting = Api(), []
    for service in api.items("/api/v1/services"):
        ingress = service["status"].get("loadBalancer", {}).get("ingress") or [{}]
        port = next((each for each in service["spec"].get("ports", []) if each["protocol"] == "TCP"), None)
        if port and ingress[0].get("ip") and _has_pods(api, service):
            name = "{namespace}/{name}".format(**service["metadata"])
            waiting.append(
                (Door(service=name, address=ingress[0]["ip"], port=port["port"]), service, port.get("name", ""))
            )
    every = [door for door, _, _ in waiting]

    def all_answer() -> bool:
        waiting[:] = [each for each in waiting if not _pods_answer(api, *each[1:])]
        return not waiting

    poll(all_answer, seconds, 0.3)
    closed = [door for door, _, _ in waiting]
    return {"open": [door for door in every if door not in closed], "closed": closed}


@reads
def await_addresses(doors: list[Door], seconds: float) -> list[str]:
    """The Services that do not answer through this node in time. The kubelet's port shows that a node holds one."""

    def silent() -> list[str]:
        return [
            door["service"]
            for door in doors
            if not all(connects(door["address"], port) for port in (_KUBELET_PORT, *[door["port"]] * _TRIES))
        ]

    return [] if poll(lambda: not silent(), seconds, 0.3) else silent()
