"""The cluster's Services, and what is needed to reach them."""

from __future__ import annotations

from typing import TypedDict

from .._base.gate import reads
from .._base.system import poll
from .api import NODES, Api
from .objects import is_ready


class ServicePort(TypedDict, total=False):
    port: int
    protocol: str
    name: str
    appProtocol: str
    nodePort: int


class Service(TypedDict):
    namespace: str
    name: str
    type: str
    #: Those of its load balancer.
    addresses: list[str | None]
    ports: list[ServicePort] | None
    externalTrafficPolicy: str | None
    loadBalancerClass: str | None
    externalName: str | None
    #: The nodes that serve it, if not all do.
    only_on: list[str] | None


class Services(TypedDict):
    services: list[Service]
    #: Each Ready node's addresses, by their type.
    nodes: dict[str, dict[str, str]]


def _listed(api: Api) -> list[Service]:
    return [
        {
            "namespace": service["metadata"]["namespace"],
            "name": service["metadata"]["name"],
            "type": service["spec"]["type"],
            "addresses": [
                each.get("ip") or each.get("hostname")
                for each in service["status"].get("loadBalancer", {}).get("ingress", [])
            ],
            "ports": service["spec"].get("ports"),
            "externalTrafficPolicy": service["spec"].get("externalTrafficPolicy"),
            "loadBalancerClass": service["spec"].get("loadBalancerClass"),
            "externalName": service["spec"].get("externalName"),
            "only_on": None,
        }
        for service in api.items("/api/v1/services")
    ]


def _awaits_address(service: Service) -> bool:
    return service["type"] == "LoadBalancer" and not service["loadBalancerClass"] and not service["addresses"]


def _hosts_of_pods(api: Api, service: Service) -> list[str]:
    path = f"/apis/discovery.k8s.io/v1/namespaces/{service['namespace']}/endpointslices"
    slices = api.items(path, labelSelector=f"kubernetes.io/service-name={service['name']}")
    return sorted(
        {
            each.get("nodeName", "")
            for part in slices
            for each in part.get("endpoints") or []
            if each["conditions"].get("ready")
        }
    )


@reads
def services(wait: float, api: Api | None = None) -> Services:
    """WAIT is how long a new LoadBalancer Service may take to get its address."""
    api = api or Api()
    poll(lambda: not any(map(_awaits_address, _listed(api))), wait, 0.3)
    found = _listed(api)
    for service in found:
        service["only_on"] = _hosts_of_pods(api, service) if service["externalTrafficPolicy"] == "Local" else None
    nodes = {
        node["metadata"]["name"]: {
            each["type"]: each["address"] for each in reversed(node["status"].get("addresses", []))
        }
        for node in api.items(NODES)
        if is_ready(node)
    }
    return {"services": found, "nodes": nodes}
