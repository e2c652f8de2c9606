"""The cluster's Services, and what is needed to reach them."""

from __future__ import annotations

from typing import Any

from .._base.gate import reads
from .._base.system import poll
from .api import Api, is_ready


def _listed(api: Api) -> list[dict[str, Any]]:
    fields = ("type", "ports", "externalTrafficPolicy", "loadBalancerClass", "externalName")
    return [
        {
            "namespace": service["metadata"]["namespace"],
            "name": service["metadata"]["name"],
            "addresses": [
                each.get("ip") or each.get("hostname")
                for each in service["status"].get("loadBalancer", {}).get("ingress", [])
            ],
            **{field: service["spec"].get(field) for field in fields},
        }
        for service in api.items("/api/v1/services")
    ]


def _hosts_of_pods(api: Api, service: dict[str, Any]) -> list[str]:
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
def services(wait: float, api: Api | None = None) -> dict[str, Any]:
    """WAIT is how long a new LoadBalancer Service may take to get its address."""
    api = client = api or Api()
    poll(
        lambda: all(
            s["addresses"] for s in _listed(client) if s["type"] == "LoadBalancer" and not s["loadBalancerClass"]
        ),
        wait,
        0.3,
    )
    found = _listed(api)
    for service in found:
        service["only_on"] = _hosts_of_pods(api, service) if service["externalTrafficPolicy"] == "Local" else None
    nodes = {
        node["metadata"]["name"]: {
            each["type"]: each["address"] for each in reversed(node["status"].get("addresses", []))
        }
        for node in api.items("/api/v1/nodes")
        if is_ready(node)
    }
    return {"services": found, "nodes": nodes}
