"""What decides where a cluster's pods can go, copied by a list of allowed fields.

Environment, arguments, probes and annotations hold secrets. No field that is not listed here leaves the node.
"""

from __future__ import annotations

from typing import Any, Dict, Iterable, List, NamedTuple

from .._base.errors import StowageError
from .._base.gate import reads
from .api import Api
from .cordon import CONSOLIDATED, mark_text
from .objects import MIRROR, UNFINISHED, KubeObject
from .policies import Policies, in_effect
from .quantities import thousandths
from .routes import next_scheduler

#: Objects by kind. A kind that is absent is unknown, which is not the same as an empty list.
Snapshot = Dict[str, List[KubeObject]]

#: Other tools' annotations that ask to leave a pod or a node alone, each with the value that does not, if it has one.
KEEP_MARKS = {
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "true",
    "cluster-autoscaler.kubernetes.io/scale-down-disabled": "false",
    "karpenter.sh/do-not-disrupt": "false",
    "descheduler.alpha.kubernetes.io/prefer-no-eviction": None,
}

# In a shape, a list stands for any number of its one item, the key * for any key, and a final ! for a required field.
_TEXTS = {"*": str}
_QUANTITIES = {"*": thousandths}
_EXPRESSIONS = [{"key!": str, "operator!": str, "values": [str]}]
_SELECTOR = {"matchLabels": _TEXTS, "matchExpressions": _EXPRESSIONS}
_NODE_TERM = {"matchExpressions": _EXPRESSIONS, "matchFields": _EXPRESSIONS}
_NODE_SELECTOR = {"nodeSelectorTerms": [_NODE_TERM]}
_POD_TERM = {"labelSelector": _SELECTOR, "namespaceSelector": _SELECTOR, "namespaces": [str], "topologyKey": str}
REQUIRED, _PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
# The API server has already merged an affinity term's matchLabelKeys into its selector.
_POD_AFFINITY = {REQUIRED: [_POD_TERM], _PREFERRED: [{"weight": int, "podAffinityTerm": _POD_TERM}]}
_RESOURCES = {"requests": _QUANTITIES, "limits": _QUANTITIES}
_CONTAINERS = [
    {
        "name": str,
        "image": str,
        "resources": _RESOURCES,
        "restartPolicy": str,
        "ports": [{"containerPort": int, "hostPort": int, "hostIP": str, "protocol": str}],
    }
]
_CONTAINER_STATUSES = [{"name!": str, "resources": _RESOURCES, "allocatedResources": _QUANTITIES}]
_CONDITIONS = [{"type!": str, "status": str, "reason": str}]
_METADATA = {
    "name!": str,
    **dict.fromkeys(("namespace", "uid", "creationTimestamp", "deletionTimestamp"), str),
    "labels": _TEXTS,
    "ownerReferences": [{"kind!": str, "name!": str, "uid": str, "controller": bool}],
}
_POD_SPEC = {
    **dict.fromkeys(("nodeName", "schedulerName", "priorityClassName", "preemptionPolicy"), str),
    "priority": int,
    "containers!": _CONTAINERS,
    "initContainers": _CONTAINERS,
    "resources": _RESOURCES,
    "overhead": _QUANTITIES,
    "hostNetwork": bool,
    "nodeSelector": _TEXTS,
    "affinity": {
        "nodeAffinity": {REQUIRED: _NODE_SELECTOR, _PREFERRED: [{"weight": int, "preference": _NODE_TERM}]},
        "podAffinity": _POD_AFFINITY,
        "podAntiAffinity": _POD_AFFINITY,
    },
    "tolerations": [dict.fromkeys(("key", "operator", "value", "effect"), str)],
    "topologySpreadConstraints": [
        {
            **dict.fromkeys(("topologyKey", "whenUnsatisfiable", "nodeAffinityPolicy", "nodeTaintsPolicy"), str),
            **dict.fromkeys(("maxSkew", "minDomains"), int),
            "labelSelector": _SELECTOR,
            "matchLabelKeys": [str],
        }
    ],
    "volumes": [
        {
            "name!": str,
            "persistentVolumeClaim": {"claimName!": str},
            "emptyDir": {"medium": str},
            "hostPath": {},
            "ephemeral": {},
        }
    ],
    "resourceClaims": [{}],
    "schedulingGates": [{}],
}
_OWNER_SPEC = {"replicas": int, "minReadySeconds": int, "selector": _SELECTOR, "template": {"spec": {"nodeName": str}}}


class Kind(NamedTuple):
    #: The API's group and version, and the name that its paths and kubectl use.
    api: str
    plural: str
    spec: object = {}
    status: object = {}
    is_namespaced: bool = True

    def path(self, namespace: str = "") -> str:
        return f"{self.api}/namespaces/{namespace}/{self.plural}" if namespace else f"{self.api}/{self.plural}"


_CORE, _APPS = "/api/v1", "/apis/apps/v1"
KINDS = {
    "Node": Kind(
        _CORE,
        "nodes",
        {"unschedulable": bool, "taints": [{"key!": str, "value": str, "effect!": str}]},
        {
            "allocatable": _QUANTITIES,
            "conditions": _CONDITIONS,
            "nodeInfo": {"kubeletVersion": str},
            "images": [{"names": [str], "sizeBytes": int}],
        },
        is_namespaced=False,
    ),
    "Pod": Kind(
        _CORE,
        "pods",
        _POD_SPEC,
        {
            "phase": str,
            "conditions": _CONDITIONS,
            "containerStatuses": _CONTAINER_STATUSES,
            "initContainerStatuses": _CONTAINER_STATUSES,
        },
    ),
    "Namespace": Kind(_CORE, "namespaces", is_namespaced=False),
    "Service": Kind(_CORE, "services", {"selector": _TEXTS}),
    "ReplicationController": Kind(_CORE, "replicationcontrollers", {**_OWNER_SPEC, "selector": _TEXTS}),
    "ReplicaSet": Kind(_APPS, "replicasets", _OWNER_SPEC),
    "StatefulSet": Kind(_APPS, "statefulsets", _OWNER_SPEC, {"updateRevision": str}),
    "Job": Kind(
        "/apis/batch/v1",
        "jobs",
        {**_OWNER_SPEC, "backoffLimit": int, "backoffLimitPerIndex": int, "podFailurePolicy": {}},
        {"failed": int},
    ),
    "PodDisruptionBudget": Kind(
        "/apis/policy/v1", "poddisruptionbudgets", {"selector": _SELECTOR}, {"disruptionsAllowed": int}
    ),
    "PersistentVolumeClaim": Kind(_CORE, "persistentvolumeclaims", {"accessModes": [str], "volumeName": str}),
    "PersistentVolume": Kind(
        _CORE,
        "persistentvolumes",
        {"nodeAffinity": {"required": _NODE_SELECTOR}, "csi": {"driver!": str}, "local": {}, "hostPath": {}},
        is_namespaced=False,
    ),
    "CSINode": Kind(
        "/apis/storage.k8s.io/v1",
        "csinodes",
        {"drivers": [{"name!": str, "allocatable": {"count": int}}]},
        is_namespaced=False,
    ),
}


class _Misshapen(Exception):
    """Its arguments are what is wrong, and then the path to it from the inside out."""


def _pick(value: Any, shape: Any) -> Any:
    if isinstance(shape, dict):
        if not isinstance(value, dict):
            raise _Misshapen("is not a mapping")
        picked = {}
        for field, inner in ((key, shape["*"]) for key in value) if "*" in shape else shape.items():
            key = field if "*" in shape else field.rstrip("!")
            try:
                if value.get(key) is not None:
                    picked[str(key)] = _pick(value[key], inner)
                elif key != field:
                    raise _Misshapen("is missing")
                elif shape is _TEXTS:  # To Kubernetes, a label that is null is there, and empty.
                    picked[str(key)] = ""
            except _Misshapen as error:
                raise _Misshapen(*error.args, str(key)) from None
        return picked
    if isinstance(shape, list):
        if not isinstance(value, list):
            raise _Misshapen("is not a list")
        return [_pick(item, shape[0]) for item in value]
    if shape is thousandths:
        try:
            thousandths(str(value))
        except (StowageError, ValueError):
            raise _Misshapen("is not a quantity, such as 500m or 2Gi") from None
        return str(value)
    if type(value) is not shape:
        raise _Misshapen({str: "is not text. In YAML, quote it", int: "is not a number"}.get(shape, "is not a boolean"))
    return value


def _marks(item: KubeObject) -> dict[str, str]:
    """Of annotations, only that these are there, and what Stowage itself wrote."""
    given = item["metadata"].get("annotations")
    given = given if isinstance(given, dict) else {}
    found = {name: "" for name, off in KEEP_MARKS.items() if name in given and str(given[name]).lower() != off}
    if MIRROR in given:
        found[MIRROR] = ""
    if CONSOLIDATED in given and (text := mark_text(item)):
        found[CONSOLIDATED] = text
    return found


def copy_of(kind: str, item: KubeObject) -> KubeObject:
    """The allowed fields of an object of one of KINDS. The copy always has a spec, a status and a uid."""
    known = KINDS[kind]
    shape = {"metadata!": _METADATA, "spec!" if kind == "Pod" else "spec": known.spec, "status": known.status}
    try:
        copy: KubeObject = {"spec": {}, "status": {}, **_pick(item, shape)}  # type: ignore[typeddict-item]
    except _Misshapen as error:
        problem, *path = error.args
        name = item["metadata"].get("name") if isinstance(item.get("metadata"), dict) else None
        name = name if name and isinstance(name, (str, int)) else "that has no name"
        raise StowageError(f"In the {kind} {name}, {'.'.join(path[::-1])} {problem}.") from None
    metadata = copy["metadata"]
    if known.is_namespaced:
        metadata.setdefault("namespace", "default")
    metadata.setdefault("uid", f"{kind}/{metadata.get('namespace', '')}/{metadata['name']}")
    for container in [*copy["spec"].get("containers", ()), *copy["spec"].get("initContainers", ())]:
        if limits := container.get("resources", {}).get("limits"):  # As the API server would have done.
            container["resources"]["requests"] = {**limits, **container["resources"].get("requests", {})}
    try:
        marks = _marks(item)
    except (StowageError, AttributeError, TypeError):
        problem = f"the annotation {CONSOLIDATED} is damaged, or from another version of Stowage"
        raise StowageError(f"In the {kind} {metadata['name']}, {problem}.") from None
    if marks:
        metadata["annotations"] = marks
    return copy


def copies(api: Api, kind: str, namespace: str = "", **query: object) -> Iterable[KubeObject]:
    return (copy_of(kind, item) for item in api.items(KINDS[kind].path(namespace), **query))


@reads
def snapshot() -> Snapshot:
    """A pod that moves is a new pod, so each has the scheduler that the routes would give its successor."""
    api, pods = Api(), []
    routes = in_effect(Policies(api).load())
    labels = {each["metadata"]["name"]: each["metadata"].get("labels", {}) for each in copies(api, "Namespace")}
    for pod in api.items(KINDS["Pod"].path(), fieldSelector=UNFINISHED):  # First, so that what they refer to is there.
        pod["spec"]["schedulerName"] = next_scheduler(pod, routes, labels.get(pod["metadata"]["namespace"], {}))
        pods.append(copy_of("Pod", pod))
    return {"Pod": pods, **{kind: list(copies(api, kind)) for kind in KINDS if kind != "Pod"}}
