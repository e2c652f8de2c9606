"""Routes, which send new pods to a profile, and the admission policy that stands for each."""

from __future__ import annotations

import hashlib
import json
import re
from typing import Any, Iterable, Mapping, TypedDict

from .objects import MIRROR, KubeObject, controller
from .selectors import Expression, Selector, matches

DEFAULT_SCHEDULER = "default-scheduler"
NAME_LABEL = "kubernetes.io/metadata.name"
#: The label of our probe pods, which must reach the profile that they name.
PROBE = "stowage.kubeadm/probe"
#: The annotation with which a route marks a pod, so that it can be told from one that named the profile itself.
ROUTED = "stowage.kubeadm/routed-to"
_SYSTEM = "kube-system"
_CONDITIONS = {
    "names-no-other-scheduler": f"object.spec.?schedulerName.orValue('') in ['', '{DEFAULT_SCHEDULER}']",
    "has-no-node": "object.spec.?nodeName.orValue('') == ''",
    "is-not-static": f"!has(object.metadata.annotations) || !('{MIRROR}' in object.metadata.annotations)",
    # Such a pod has one node in any case, and a profile for some nodes would keep it off the others.
    "is-not-of-a-daemonset": (
        "!has(object.metadata.ownerReferences) || !object.metadata.ownerReferences.exists(o, o.kind == 'DaemonSet')"
    ),
}


class Route(TypedDict, total=False):
    """It has a schedulerName, and one of namespaces and namespaceSelector."""

    schedulerName: str
    namespaces: list[str]
    namespaceSelector: Selector
    podSelector: Selector


def name_of(route: Route) -> str:
    """Of its policy and its binding. A route that changes is a new one."""
    return f"stowage-route-{hashlib.sha256(json.dumps(route, sort_keys=True).encode()).hexdigest()[:12]}"


def expressions(selector: Selector) -> list[Expression]:
    labels = sorted(selector.get("matchLabels", {}).items())
    equal: list[Expression] = [{"key": key, "operator": "In", "values": [value]} for key, value in labels]
    return [*equal, *selector.get("matchExpressions", [])]


def namespace_rules(route: Route) -> list[Expression]:
    if "namespaces" in route:
        return [{"key": NAME_LABEL, "operator": "In", "values": route["namespaces"]}]
    rules = expressions(route["namespaceSelector"])
    if any((rule["key"], rule["operator"]) == (NAME_LABEL, "In") and _SYSTEM in rule["values"] for rule in rules):
        return rules
    return [*rules, {"key": NAME_LABEL, "operator": "NotIn", "values": [_SYSTEM]}]


def pod_rules(route: Route) -> list[Expression]:
    return [*expressions(route.get("podSelector", {})), {"key": PROBE, "operator": "DoesNotExist"}]


def covers(route: Route, namespace: Mapping[str, str]) -> bool:
    """NAMESPACE is its labels, of which one is its name."""
    return matches({"matchExpressions": namespace_rules(route)}, namespace)


def profile_for(routes: Iterable[Route], namespace: Mapping[str, str], labels: Mapping[str, str]) -> str | None:
    """Where a new pod with those LABELS is sent, if it names no scheduler."""
    found = (r for r in routes if covers(r, namespace) and matches({"matchExpressions": pod_rules(r)}, labels))
    return next((route["schedulerName"] for route in found), None)


def was_routed(pod: KubeObject) -> bool:
    return (pod["metadata"].get("annotations") or {}).get(ROUTED, "") == pod["spec"].get("schedulerName")


def next_scheduler(pod: KubeObject, routes: Iterable[Route], namespace: Mapping[str, str]) -> str:
    """The scheduler of the pod that would replace this one."""
    named = DEFAULT_SCHEDULER if was_routed(pod) else pod["spec"].get("schedulerName") or DEFAULT_SCHEDULER
    if named != DEFAULT_SCHEDULER or controller(pod)[0] in ("DaemonSet", "Node"):
        return named
    return profile_for(routes, namespace, pod["metadata"].get("labels") or {}) or named


def _cel_string(text: str) -> str:
    """A literal in which nothing but letters, digits, dots and hyphens stands for itself."""
    return "'" + re.sub(r"[^A-Za-z0-9.-]", lambda found: f"\\U{ord(found[0]):08x}", text) + "'"


def _patches(profile: str) -> str:
    """An apply configuration would fail on a pod that sets a variable twice. Before 1.34, so would `variables`."""
    name, path = _cel_string(profile), "/metadata/annotations"
    return (
        f"[JSONPatch{{op: 'add', path: '/spec/schedulerName', value: {name}}}, has(object.metadata.annotations) "
        f"? JSONPatch{{op: 'add', path: '{path}/{ROUTED.replace('/', '~1')}', value: {name}}} "
        f": JSONPatch{{op: 'add', path: '{path}', value: {{'{ROUTED}': {name}}}}}]"
    )


def _matching(namespaces: list[Expression], pods: list[Expression]) -> dict[str, object]:
    """With the API's defaults written out, so that what is stored can be compared with it."""
    return {
        "matchPolicy": "Equivalent",
        "namespaceSelector": {"matchExpressions": namespaces} if namespaces else {},
        "objectSelector": {"matchExpressions": pods} if pods else {},
    }


def policy_spec(route: Route) -> dict[str, Any]:
    """The profile's name is all that it has of the user's, as an escaped literal. Selectors are data in the binding."""
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"], "scope": "*"}
    return {
        "failurePolicy": "Ignore",
        "reinvocationPolicy": "Never",
        "matchConstraints": {**_matching([], []), "resourceRules": [pods]},
        "matchConditions": [{"name": name, "expression": text} for name, text in _CONDITIONS.items()],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": _patches(route["schedulerName"])}}],
    }


def binding_spec(route: Route) -> dict[str, Any]:
    return {"policyName": name_of(route), "matchResources": _matching(namespace_rules(route), pod_rules(route))}


def trial_binding_spec(route: Route) -> dict[str, Any]:
    """It catches only probe pods that carry the route's name, in any namespace."""
    name = name_of(route)
    return {"policyName": name, "matchResources": _matching([], expressions({"matchLabels": {PROBE: name}}))}
