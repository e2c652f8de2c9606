"""What a control-plane node knows about its scheduler and its cluster."""

from __future__ import annotations

import base64
import glob
import os
import re
import socket
from typing import Any

from .._base.errors import StowageError
from .._base.files import exclusive, read, read_text
from .._base.gate import locks, reads
from .._base.system import attempt
from .._kube import lock as _lock
from .._kube import record as _record
from .._kube import workloads as _workloads
from .._kube.api import ADMIN_CONF, CONTROL_PLANE_LABEL, KUBELET_CONF, SYSTEM, Api, ApiError, credentials, is_ready, pem
from . import election as _election
from . import journal as _journal
from . import process as scheduler

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.S)


def _first_certificate(content: bytes | None) -> str | None:
    """Only the public part: the kubelet keeps its key in the same file."""
    found = _CERTIFICATE.search((content or b"").decode(errors="replace"))
    return found.group() if found else None


def certificate_in(kubeconfig: str, name: str = "client-certificate") -> str | None:
    try:
        return _first_certificate(pem(credentials(kubeconfig), name))
    except StowageError:
        return None


def _certificates() -> dict[str, str]:
    found = {path: certificate_in(path) for path in glob.glob("/etc/kubernetes/*.conf") if "bootstrap" not in path}
    for path in glob.glob("/etc/kubernetes/pki/*.crt") + glob.glob("/etc/kubernetes/pki/etcd/*.crt"):
        found[path] = _first_certificate(read(path))
    return {path: text for path, text in found.items() if text}


@reads
def files(paths: list[str]) -> dict[str, dict[str, Any] | None]:
    found: dict[str, dict[str, Any] | None] = {}
    for path in paths:
        content = read(path)
        found[path] = None
        if content is not None:
            found[path] = {"content": base64.b64encode(content).decode(), "changed_at": os.stat(path).st_ctime}
        elif os.path.isdir(path):
            raise StowageError(f"{path} is a folder, where the scheduler's file belongs. Remove it, and run again")
    return found


def _other_manifests() -> list[str]:
    """The kubelet runs every file in the folder whose name does not start with a dot."""
    others = [path for path in glob.glob(os.path.dirname(scheduler.MANIFEST) + "/*") if path != scheduler.MANIFEST]
    return sorted(path for path in others if "kube-scheduler" in read_text(path))


def is_kubespray() -> bool:
    """These are the names that it gives the kubelet's and the scheduler's files."""
    return os.path.exists("/etc/kubernetes/kubelet.env") or os.path.exists("/etc/kubernetes/kubescheduler-config.yaml")


def _process() -> dict[str, Any] | None:
    process = scheduler.find()
    if not process:
        return None
    loaded = scheduler.loaded(process)
    return {
        "argv": process.argv,
        "started": process.started,
        "healthy": scheduler.is_healthy(process),
        "loaded": loaded,
        "profiles": scheduler.served_profiles(loaded),
        "version": attempt([f"/proc/{process.pid}/exe", "--version"], timeout=10)[1].strip().rpartition(" ")[2],
    }


def _cluster(api: Api) -> dict[str, Any]:
    nodes = {node["metadata"]["name"]: node for node in api.items("/api/v1/nodes", labelSelector=CONTROL_PLANE_LABEL)}
    for pod in api.items(f"{SYSTEM}/pods", labelSelector="component=kube-scheduler,tier=control-plane"):
        name = pod["spec"].get("nodeName")
        if name not in nodes and "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {}):
            node = api.get(f"/api/v1/nodes/{name}")
            if node:
                nodes[name] = node
    return {
        "ready": {name: is_ready(node) for name, node in nodes.items()},
        "version": api.request("GET", "/version")["gitVersion"],
        "configuration": _record.cluster_configuration(api),
        "record": _record.load(api),
        "lock": _lock.holder(api),
        "leases": _workloads.live_leases(api),
        "election": _election.election(api, list(nodes)),
    }


@reads
def survey(paths: list[str], backups: bool) -> dict[str, Any]:
    if not os.path.exists(ADMIN_CONF):
        return {
            "kubeadm": False,
            "kubelet": any(map(os.path.isdir, ("/var/lib/kubelet", "/var/lib/rancher", "/var/lib/k0s"))),
        }
    others, pending = _other_manifests(), _journal.pending()
    facts = {
        "kubeadm": True,
        "hostname": socket.gethostname(),
        "authority": certificate_in(ADMIN_CONF, "certificate-authority"),
        "certificates": _certificates(),
        "kubelet_certificate": certificate_in(KUBELET_CONF),
        "kubelet_state": attempt(["systemctl", "is-active", "kubelet"])[1].strip(),
        "kubespray": is_kubespray(),
        "files": files([scheduler.MANIFEST, *others, *paths]),
        "other_manifests": others,
        "process": _process(),
        "log": scheduler.last_words(scheduler.logs()),
        "pending": pending and pending["change"],
        "proof_before": pending and pending["proof_before"],
        "backups": {journal["change"]: journal for journal in _journal.every()} if backups else {},
    }
    try:
        facts["cluster"] = _cluster(Api(patience=10))
    except StowageError as error:
        facts["api_error"] = str(error)
    return facts


@locks
def lock_and_survey(paths: list[str], backups: bool, me: dict[str, Any], dead: str | None) -> dict[str, Any]:
    """Take the cluster's lock and let a change that is under way here end, so that the facts stay true."""
    if not os.path.exists(ADMIN_CONF):
        return survey(paths, backups)
    try:
        _lock.acquire(Api(patience=10), me, dead)
    except _lock.HeldError as held:
        return {"held_by": held.holder}
    except ApiError as error:
        return {"error": f"cannot take the cluster's lock: {error}"}
    with _lock.renewed(me), exclusive("scheduler"):
        pending = _journal.pending()
        if pending and _record.proof(Api()) != pending["proof_before"]:
            _journal.commit(pending)  # Its run proved it, and died before it could say so here.
        return survey(paths, backups)


@reads
def defaulted(content: str) -> str | None:
    """A configuration as the running scheduler's binary would load it, or None if it would not."""
    process = scheduler.find()
    if not process:
        return None
    accepted, text = scheduler.dry_run(process, process.argv[1:], base64.b64decode(content))
    return text if accepted else None
