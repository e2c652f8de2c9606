"""Proof that each profile is served: a pod that names it gets an answer from the scheduler."""

from __future__ import annotations

import contextlib
import copy
import re
import secrets
import time
from typing import Sequence, TypedDict

from .._base.deadlines import Deadline, spoken, stretched
from .._base.errors import StowageError
from .._base.system import poll
from .._kube.api import Api, ApiError
from .._kube.objects import KubeObject, condition
from .._kube.routes import PROBE

_IMAGE = "registry.k8s.io/stowage-probe:never-pulled"
_LEFTOVER_SECONDS = 600
_RETRY_SECONDS = 5


class Probe(TypedDict):
    namespace: str
    #: A pod with no name and no scheduler.
    template: KubeObject


class Answer(TypedDict):
    how: str
    bound: bool
    no_room: bool


class RefusedError(StowageError):
    def __init__(self, namespace: str, reason: str) -> None:
        super().__init__(
            f"the cluster refuses the probe pod in the namespace {namespace}: {reason}\n"
            "Give the pod what it lacks in scheduler_probe_pod, or choose another scheduler_probe_namespace"
        )
        self.reason = reason


def template() -> KubeObject:
    """A pod that passes the restricted Pod Security level, fits on any node, and never pulls or runs anything."""
    container = {
        "name": "probe",
        "image": _IMAGE,
        "imagePullPolicy": "Never",
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "readOnlyRootFilesystem": True,
        },
    }
    return {
        "metadata": {"labels": {"sidecar.istio.io/inject": "false"}},
        "spec": {
            "containers": [container],
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 0,
            "securityContext": {"runAsNonRoot": True, "runAsUser": 65534, "seccompProfile": {"type": "RuntimeDefault"}},
        },
    }


def pod(probe: Probe, profile: str, labels: dict[str, str]) -> KubeObject:
    """LABELS are all that it has."""
    body = copy.deepcopy(probe["template"])
    body["metadata"]["name"], body["metadata"]["labels"] = f"stowage-probe-{secrets.token_hex(5)}", labels
    body["spec"]["schedulerName"] = profile
    return body


def own_labels(probe: Probe, run: str) -> dict[str, str]:
    return {**probe["template"]["metadata"].get("labels", {}), PROBE: run}


def dry_run(api: Api, namespace: str, body: KubeObject) -> KubeObject:
    """The pod as the cluster would admit it. BODY gets requests and limits if a quota wants them."""
    container, deadline = body["spec"]["containers"][0], Deadline(30)
    while True:
        try:
            return api.request("POST", _pods(namespace), body, dryRun="All", fieldValidation="Strict")
        except ApiError as error:
            if "must specify" in str(error) and "resources" not in container:
                container["resources"] = dict.fromkeys(("requests", "limits"), {"cpu": "1m", "memory": "16Mi"})  # noqa: RUF024
            elif "error looking up service account" in str(error) and not deadline.has_passed:  # A new namespace.
                time.sleep(0.3)
            elif error.status == 0:
                raise
            else:
                raise RefusedError(namespace, str(error).partition(": ")[2]) from error


def _pods(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/pods"


def _could_start(admitted: KubeObject) -> bool:
    containers = [*admitted["spec"]["containers"], *admitted["spec"].get("initContainers", [])]
    return any((each["image"], each.get("imagePullPolicy")) != (_IMAGE, "Never") for each in containers)


def admissible(api: Api, probe: Probe, profile: str, run: str) -> KubeObject:
    """A probe pod that has passed a dry run, and that no kubelet will pull an image for."""
    namespace, body = probe["namespace"], pod(probe, profile, own_labels(probe, run))
    admitted = dry_run(api, namespace, body)
    if _could_start(admitted):  # As under AlwaysPullImages. A kubelet waits for a pod's volumes before all else.
        spec, name = body["spec"], body["metadata"]["name"]
        spec.setdefault("volumes", []).append({"name": "never", "configMap": {"name": name}})
        spec["containers"][0].setdefault("volumeMounts", []).append({"name": "never", "mountPath": "/never"})
        admitted = dry_run(api, namespace, body)
    if admitted["spec"].get("nodeName") or admitted["spec"]["schedulerName"] != profile:
        raise RefusedError(namespace, f"admission takes it away from {profile}, so it would prove nothing")
    return body


def create(api: Api, probe: Probe, profile: str, run: str) -> str:
    body = admissible(api, probe, profile, run)
    try:
        api.create(_pods(probe["namespace"]), body)
    except ApiError as error:
        raise RefusedError(probe["namespace"], str(error)) from error
    return body["metadata"]["name"]


def verdict(found: KubeObject | None) -> tuple[bool, str]:
    """Whether the pod shows that its profile is served, and in what way."""
    if found is None:
        return False, "its probe pod was deleted by somebody else"
    if found["spec"].get("nodeName"):
        return True, f"bound to {found['spec']['nodeName']}"
    scheduled = condition(found, "PodScheduled")
    reason, message = scheduled.get("reason"), scheduled.get("message", "")
    # Old schedulers call their own errors Unschedulable too. A true one counts nodes.
    if reason == "Unschedulable" and ("nodes are available" in message or "no nodes available" in message):
        return True, f"answered Unschedulable: {message}"
    return False, f"{reason}: {message}" if scheduled else "no scheduler looked at its probe pod"


def is_full(message: str) -> bool:
    """Whether lack of room is the scheduler's only reason, for every node. It gives its reasons as text alone."""
    reasons = message.partition("nodes are available: ")[2].partition(". ")[0].split(", ")
    return "no nodes available" in message or all(re.match(r"\d+ (Too many pods|Insufficient )", r) for r in reasons)


def prove(api: Api, probe: Probe, profiles: Sequence[str], run: str, seconds: float) -> dict[str, Answer]:
    """Return how each profile answered, or raise if one did not. The pods are removed either way."""
    pods = _pods(probe["namespace"])
    verdicts: dict[str, tuple[bool, str]] = {}
    bound: set[str] = set()
    try:
        names = {profile: create(api, probe, profile, run) for profile in profiles}

        def all_served() -> bool:
            for profile in (profile for profile in profiles if profile not in bound):
                found = api.get(f"{pods}/{names[profile]}")
                verdicts[profile] = verdict(found)
                if found and found["spec"].get("nodeName"):
                    bound.add(profile)
                    api.delete(f"{pods}/{names[profile]}", gracePeriodSeconds=0)
            return all(served for served, _ in verdicts.values())

        if not poll(all_served, seconds, 0.1):
            unserved = "; ".join(f"{profile} ({how})" for profile, (served, how) in verdicts.items() if not served)
            raise StowageError(f"after {spoken(seconds)} the scheduler had not served {unserved}")
        # One probe may have had the last free place, which the others can take now that it has gone.
        if 0 < len(bound) < len(names):
            poll(lambda: all_served() and len(bound) == len(names), _RETRY_SECONDS, 0.1)
        return {
            profile: {"how": how, "bound": profile in bound, "no_room": is_full(how)}
            for profile, (_, how) in verdicts.items()
        }
    finally:
        with contextlib.suppress(ApiError):
            _sweep(api, pods, run)


def _sweep(api: Api, pods: str, run: str) -> None:
    """Remove this run's probes, and any that a node which crashed in mid-proof left behind."""
    long_ago = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(api.now() - stretched(_LEFTOVER_SECONDS)))
    for found in list(api.items(pods, labelSelector=PROBE)):
        metadata = found["metadata"]
        if metadata["labels"][PROBE] == run or metadata["creationTimestamp"] < long_ago:
            api.delete(f"{pods}/{metadata['name']}", gracePeriodSeconds=0)
