"""The scheduler's lease: who holds it, and which other pods may want it."""

from __future__ import annotations

import os
import posixpath
import socket
from typing import Any, Iterator, NamedTuple, Sequence, TypedDict

from .._base.files import decoded, read_text
from .._base.flags import flag
from .._base.system import poll
from .._kube.api import Api
from .._kube.lock import seconds_left
from .._kube.objects import MIRROR, UNFINISHED, KubeObject, is_mirror, pod_name
from . import process as scheduler

_RBAC = "/apis/rbac.authorization.k8s.io/v1"
_KIND = "KubeSchedulerConfiguration"
#: A lease lasts 15 s, and the others then ask for it every 2 s.
HANDOVER_SECONDS = 20


class Lease(NamedTuple):
    namespace: str
    name: str

    def get(self, api: Api) -> KubeObject | None:
        return api.get(f"/apis/coordination.k8s.io/v1/namespaces/{self.namespace}/leases/{self.name}")

    def holder(self, api: Api) -> str:
        found = self.get(api)
        return found["spec"]["holderIdentity"] if found and seconds_left(api, found) else ""


class OtherScheduler(TypedDict):
    pod: str
    node: str
    #: That of its node if this is empty.
    hostname: str
    argv: list[str]
    #: The text of its --config, or None if it has none or that cannot be read from here.
    config: str | None
    #: Whether its service account may take our lease.
    permitted: bool
    #: Where it mounts paths of its node, which may hold the node's own credentials.
    host_mounts: list[str]


class Election(TypedDict):
    lease: list[str]
    enabled: bool
    holder: str
    #: Whether the holder is this node's own scheduler.
    leads: bool
    others: list[OtherScheduler]


def lease_of(loaded: dict[str, Any] | None) -> Lease:
    settings = (loaded or {}).get("leaderelection", {})
    return Lease(settings.get("resourcenamespace", "kube-system"), settings.get("resourcename", "kube-scheduler"))


def _cached(api: Api, path: str, **query: str) -> list[KubeObject]:
    return api.request("GET", path, resourceVersion=0, **query).get("items") or []


def _allows(rule: dict[str, list[str]], lease: Lease) -> bool:
    wanted = {"verbs": "update", "apiGroups": "coordination.k8s.io", "resources": "leases"}
    named = lease.name in (rule.get("resourceNames") or [lease.name])
    return named and all({value, "*"} & set(rule.get(key) or []) for key, value in wanted.items())


def _accounts(api: Api, lease: Lease) -> Iterator[tuple[str, str]]:
    """The namespace and the name of each service account that may take the lease. An empty one stands for all."""
    inside = f"{_RBAC}/namespaces/{lease.namespace}"
    roles = {
        (kind, role["metadata"]["name"])
        for kind, path in (("ClusterRole", f"{_RBAC}/clusterroles"), ("Role", f"{inside}/roles"))
        for role in _cached(api, path)
        if any(_allows(rule, lease) for rule in role.get("rules") or [])
    }
    for binding in _cached(api, f"{_RBAC}/clusterrolebindings") + _cached(api, f"{inside}/rolebindings"):
        granted = (binding["roleRef"]["kind"], binding["roleRef"]["name"]) in roles
        for subject in binding.get("subjects") or [] if granted else []:
            words = [*subject["name"].split(":"), "", ""]
            if subject["kind"] == "ServiceAccount":
                yield subject.get("namespace") or lease.namespace, subject["name"]
            elif words[0] == "system" and words[1] in ("serviceaccount", "serviceaccounts", "authenticated"):
                yield words[2], words[3]


def _stored(api: Api, namespace: str, source: dict[str, Any], path: str, secrets: bool) -> str | None:
    """The file at PATH in a volume's ConfigMap or, with SECRETS, in its Secret."""
    kind = "configMap" if "configMap" in source else "secret" if secrets and "secret" in source else None
    if not kind:
        return None
    key = next((item["key"] for item in source[kind].get("items") or [] if item["path"] == path), path)
    name = source[kind].get("name") or source[kind].get("secretName")
    text = ((api.get(f"/api/v1/namespaces/{namespace}/{kind.lower()}s/{name}") or {}).get("data") or {}).get(key)
    return decoded(text).decode(errors="replace") if text and kind == "secret" else text


def _mounted_file(api: Api, pod: KubeObject, container: dict[str, Any], path: str, secrets: bool) -> str | None:
    metadata, volumes = pod["metadata"], {volume["name"]: volume for volume in pod["spec"].get("volumes") or []}
    for mount in sorted(container.get("volumeMounts") or [], key=lambda mount: -len(mount["mountPath"])):
        relative = posixpath.relpath(path, mount["mountPath"])
        if relative.startswith(".."):
            continue
        volume, inside = volumes[mount["name"]], posixpath.normpath(posixpath.join(mount.get("subPath", ""), relative))
        if "hostPath" in volume:
            uid = metadata.get("annotations", {}).get(MIRROR, metadata["uid"])
            here = os.path.isdir(f"/var/lib/kubelet/pods/{uid}")
            return read_text(posixpath.normpath(f"{volume['hostPath']['path']}/{inside}")) if here else None
        sources = volume["projected"].get("sources") or [] if "projected" in volume else [volume]
        return next(filter(None, (_stored(api, metadata["namespace"], s, inside, secrets) for s in sources)), None)
    return None


def _schedulers_in(api: Api, pod: KubeObject, permitted: bool) -> Iterator[OtherScheduler]:
    metadata, spec = pod["metadata"], pod["spec"]
    is_ours = is_mirror(pod) and metadata["name"] == f"kube-scheduler-{spec['nodeName']}"
    from_node = {volume["name"] for volume in spec.get("volumes") or [] if "hostPath" in volume}
    if is_ours or metadata.get("deletionTimestamp") or not (permitted or from_node):
        return
    for container in spec["containers"]:
        argv = " ".join([*container.get("command", []), *container.get("args", [])]).split()  # A shell's script too.
        names = [container["image"].partition("@")[0].rpartition("/")[2].partition(":")[0], *argv[:3]]
        path, suspect = flag(argv, "config"), "scheduler" in " ".join([metadata["name"], container["name"], *names])
        config = _mounted_file(api, pod, container, path, suspect) if path else None
        if _KIND in config if config else "kube-scheduler" in map(posixpath.basename, names):
            mounts = container.get("volumeMounts") or []
            yield {
                "pod": pod_name(pod),
                "node": spec.get("nodeName", ""),
                "hostname": "" if spec.get("hostNetwork") else spec.get("hostname") or metadata["name"][:63],
                "argv": argv,
                "config": config or None,
                "permitted": permitted,
                "host_mounts": [mount["mountPath"] for mount in mounts if mount["name"] in from_node],
            }


def other_schedulers(api: Api, lease: Lease, control_plane: Sequence[str]) -> list[OtherScheduler]:
    """A rival that waits leaves no trace in the lease. So look at each pod that could have the right to take it."""
    pods: dict[str, tuple[KubeObject, bool]] = {}
    for node in control_plane:
        for pod in _cached(api, "/api/v1/pods", fieldSelector=f"spec.nodeName={node},{UNFINISHED}"):
            pods[pod["metadata"]["uid"]] = pod, False
    for namespace, account in sorted(set(_accounts(api, lease))):
        path = f"/api/v1/namespaces/{namespace}/pods" if namespace else "/api/v1/pods"
        selector = f"spec.serviceAccountName={account},{UNFINISHED}" if account else UNFINISHED
        for pod in _cached(api, path, fieldSelector=selector):
            pods[pod["metadata"]["uid"]] = pod, True
    return [found for pod, permitted in pods.values() for found in _schedulers_in(api, pod, permitted)]


def election(api: Api, control_plane: Sequence[str]) -> Election:
    process = scheduler.find()
    loaded = scheduler.loaded(process) if process else None
    lease, enabled = lease_of(loaded), (loaded or {}).get("leaderelection", {}).get("leaderelect", True)
    others = other_schedulers(api, lease, control_plane)
    holder = poll(lambda: lease.holder(api), HANDOVER_SECONDS if loaded and enabled else 0, 0.5)
    # The host name in the lease may be an old one of this node, or be shared by a pod on the node's network.
    says, signed = process and scheduler.is_leader(process), holder.rpartition("_")[0] == socket.gethostname()
    may_be_shared = any(not other["hostname"] for other in others) and (not process or says is False)
    leads = bool(says or (signed and not may_be_shared))
    return {"lease": list(lease), "enabled": enabled, "holder": holder, "leads": leads, "others": others}


def wait_for_leader(api: Api) -> bool:
    """Whether somebody is seen to renew the lease. One that has just died goes on holding it for a while."""
    process = scheduler.find()
    lease = lease_of(scheduler.loaded(process) if process else None)
    first = lease.get(api)
    return poll(lambda: not first or (lease.get(api) != first and bool(lease.holder(api))), 2 * HANDOVER_SECONDS, 0.5)
