"""The cluster-wide parts of removing and upgrading nodes. Any control-plane node can do them."""

from __future__ import annotations

import time
from typing import Any

from .._base.errors import StowageError
from .._base.gate import reads, writes
from .._base.system import poll, wait_until_no
from .._host import membership as _membership
from .._host.kubeadm import COREDNS
from .._kube import drain as _drain
from .._kube import etcd as _etcd
from .._kube import lock as _lock
from .._kube import record as _record
from .._kube.api import ADMIN_CONF, CONTROL_PLANE_LABEL, KUBELET_CONF, SYSTEM, Api, is_ready
from .._kube.workloads import UNFINISHED
from .._scheduler.survey import certificate_in

PATIENCE = 120  # An API server may be restarting.
_RESTART_SECONDS = 5


@reads
def identify() -> dict[str, Any]:
    return {
        "record": _membership.load(),
        "kubelet_certificate": certificate_in(KUBELET_CONF),
        "authority": certificate_in(KUBELET_CONF, "certificate-authority")
        or certificate_in(ADMIN_CONF, "certificate-authority"),
    }


@reads
def overview(settle: float = 0) -> dict[str, Any]:
    """A pod that has just started shows Ready only at its next probe. SETTLE is how long to wait for that."""
    api = Api()
    poll(lambda: not _unready_pods(api), settle, 1)
    nodes = _drain.node_summaries(api)
    return {
        "nodes": nodes,
        "configuration": _record.cluster_configuration(api),
        "etcd": _etcd.members(),
        "at_risk": _drain.data_at_risk(api.items("/api/v1/pods", fieldSelector=f"spec.nodeName!=,{UNFINISHED}")),
        "unready": _unready_pods(api),
        "dns_ready": is_rolled_out(api.get(COREDNS)),
    }


def is_rolled_out(deployment: dict[str, Any] | None) -> bool:
    if not deployment:
        return False
    status = deployment.get("status", {})
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "readyReplicas")}
    return status.get("observedGeneration") == deployment["metadata"]["generation"] and counts == {
        deployment["spec"]["replicas"]
    }


@writes
def wait_for_dns(me: dict[str, Any], seconds: float) -> None:
    api = Api(patience=PATIENCE)
    hint = "CoreDNS, which was Ready before the upgrade, is not. Look at its pods and kube-proxy's in kube-system"
    with _lock.renewed(me):
        wait_until_no(lambda: "" if is_rolled_out(api.get(COREDNS)) else hint, seconds, 1)


def _unready_pods(api: Api) -> dict[str, str]:
    """The control plane's pods that are not Ready, each with its node."""
    pods = api.items(f"{SYSTEM}/pods", labelSelector="tier=control-plane")
    return {pod["metadata"]["name"]: pod["spec"].get("nodeName", "") for pod in pods if not is_ready(pod)}


@writes
def lock(me: dict[str, Any], dead: str | None) -> dict[str, Any] | None:
    """Return the holder, if it is another."""
    try:
        _lock.acquire(Api(), me, dead)
    except _lock.HeldError as held:
        return held.holder
    return None


@writes
def unlock(me: dict[str, Any]) -> None:
    _lock.release(Api(), me)


@writes
def patch_configuration(me: dict[str, Any], old: str, new: str) -> None:
    api = Api()
    _lock.confirm(api, me)
    if _record.swap_cluster_configuration(api, old, new) is not None:
        raise StowageError("somebody else changed kubeadm-config during this run")


@writes
def drain(me: dict[str, Any], nodes: list[str], seconds: float, evict: bool, discard: bool) -> None:
    api = Api(patience=PATIENCE)
    _lock.confirm(api, me)
    with _lock.renewed(me):
        if evict:
            _drain.drain(api, nodes, seconds, discard)
        for name in nodes:
            _drain.cordon(api, name)


@writes
def return_to_service(me: dict[str, Any], nodes: list[str], version: str, seconds: float) -> None:
    api = Api(patience=PATIENCE)
    _lock.confirm(api, me)

    def complaint() -> str:
        for name in nodes:
            node = api.request("GET", f"/api/v1/nodes/{name}")
            running = node["status"]["nodeInfo"]["kubeletVersion"]
            if not is_ready(node) or running.lstrip("v").partition("-")[0].partition("+")[0] != version:
                return f"{name} is not Ready on {version}. See `journalctl -u kubelet` there"
        return ", ".join(f"{pod} is not Ready" for pod, node in _unready_pods(api).items() if node in nodes)

    with _lock.renewed(me):
        wait_until_no(complaint, seconds, 0.5)
        if any(CONTROL_PLANE_LABEL in api.request("GET", f"/api/v1/nodes/{n}")["metadata"]["labels"] for n in nodes):
            # A new kubelet may restart the static pods just after it has reported, while they still show Ready.
            time.sleep(_RESTART_SECONDS)
            wait_until_no(complaint, seconds, 0.5)
    for name in nodes:
        _drain.uncordon(api, name)


@writes
def expel(me: dict[str, Any], member: str) -> None:
    _lock.confirm(Api(patience=PATIENCE), me)
    _etcd.remove_member(member)
