"""What a control-plane node knows about its scheduler and its cluster."""

from __future__ import annotations

import contextlib
import glob
import os
import socket
import time
from typing import Any, Literal, TypedDict, final

from .._base.deadlines import stretched
from .._base.errors import StowageError
from .._base.files import decoded, encoded, exclusive, read, read_text
from .._base.flags import flag
from .._base.gate import locks, reads
from .._base.system import attempt
from .._kube import lock
from .._kube.api import ADMIN_CONF, KUBELET_CONF, NODES, SYSTEM, Api, ApiError, certificate_in, first_certificate
from .._kube.lock import Holder
from .._kube.objects import CONTROL_PLANE_LABEL, by_name, is_mirror, is_ready
from .._kube.record import RolloutRecord, Traces, cluster_configuration, load_rollout, proof, traces
from .._kube.workloads import live_leases
from . import history
from . import journal as journals
from . import process as scheduler
from .election import Election, election
from .history import History
from .routing import RoutingFacts, routing_facts

_START_SECONDS = 60


class FileContent(TypedDict):
    #: In base64.
    content: str
    changed_at: float


class RunningScheduler(TypedDict):
    argv: list[str]
    started: float
    healthy: bool
    #: Its configuration, with keys in lower case. This and the profiles are None if it will not say.
    loaded: dict[str, Any] | None
    profiles: list[str] | None
    version: str


class ClusterFacts(TypedDict):
    #: By control-plane node.
    ready: dict[str, bool]
    version: str
    #: kubeadm's ClusterConfiguration.
    configuration: str | None
    record: RolloutRecord | None
    lock: Holder | None
    leases: dict[str, str]
    election: Election
    routing: RoutingFacts


class _Survey(TypedDict):
    kubeadm: Literal[True]
    hostname: str
    authority: str | None
    certificates: dict[str, str]
    #: By component, the kubeconfig that has been written since it started.
    renewed: dict[str, str]
    kubelet_certificate: str | None
    kubelet_state: str
    kubespray: bool
    files: dict[str, FileContent | None]
    other_manifests: list[str]
    process: RunningScheduler | None
    log: str
    #: The change that is neither proved nor undone, and the cluster's proof when it was made.
    pending: str | None
    proof_before: str | None
    backups: dict[str, journals.Journal]


@final
class Survey(_Survey, total=False):
    #: It has one of these two.
    cluster: ClusterFacts
    api_error: str
    #: The controller adds it: whether the process runs another configuration than that on disk.
    stale: bool


class Past(Traces):
    history: History


@final
class NotKubeadm(TypedDict):
    kubeadm: Literal[False]
    kubelet: bool


@final
class Held(TypedDict):
    held_by: Holder


def _certificates() -> dict[str, str]:
    found = {path: certificate_in(path) for path in glob.glob("/etc/kubernetes/*.conf") if "bootstrap" not in path}
    for path in glob.glob("/etc/kubernetes/pki/*.crt") + glob.glob("/etc/kubernetes/pki/etcd/*.crt"):
        found[path] = first_certificate(read(path))
    return {path: text for path, text in found.items() if text}


def _renewed() -> dict[str, str]:
    """A certificate inside a kubeconfig is read once. The API server and etcd reload theirs by themselves."""
    found = {}
    for component in ("kube-controller-manager", "kube-scheduler"):
        process = scheduler.find(component)
        path = process and flag(process.argv, "kubeconfig")
        with contextlib.suppress(OSError):
            if process and path and "client-certificate-data" in read_text(path):
                found.update({component: path} if os.stat(path).st_mtime > process.started + 1 else {})
    return found


@reads
def files(paths: list[str]) -> dict[str, FileContent | None]:
    found: dict[str, FileContent | None] = {}
    for path in paths:
        content = read(path)
        found[path] = None
        if content is not None:
            found[path] = {"content": encoded(content), "changed_at": os.stat(path).st_ctime}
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


def _process() -> RunningScheduler | None:
    """One that started before its API server, as on a node that has just joined, backs off before it asks again."""
    first = process = scheduler.find()
    while process and not (is_healthy := scheduler.is_healthy(process)):
        if not first or process.pid != first.pid or time.time() - process.started > stretched(_START_SECONDS):
            break
        time.sleep(0.3)
        process = scheduler.find()
    if not process:
        return None
    loaded = scheduler.loaded(process)
    return {
        "argv": process.argv,
        "started": process.started,
        "healthy": is_healthy,
        "loaded": loaded,
        "profiles": scheduler.served_profiles(loaded),
        "version": attempt([f"/proc/{process.pid}/exe", "--version"], timeout=10)[1].strip().rpartition(" ")[2],
    }


def _cluster(api: Api) -> ClusterFacts:
    nodes = by_name(api.items(NODES, labelSelector=CONTROL_PLANE_LABEL))
    for pod in api.items(f"{SYSTEM}/pods", labelSelector="component=kube-scheduler,tier=control-plane"):
        name = pod["spec"].get("nodeName")
        if name and name not in nodes and is_mirror(pod) and (node := api.get(f"{NODES}/{name}")):
            nodes[name] = node
    return {
        "ready": {name: is_ready(node) for name, node in nodes.items()},
        "version": api.request("GET", "/version")["gitVersion"],
        "configuration": cluster_configuration(api),
        "record": load_rollout(api),
        "lock": lock.holder(api),
        "leases": live_leases(api),
        "election": election(api, list(nodes)),
        "routing": routing_facts(),
    }


@reads
def survey(paths: list[str], backups: bool) -> Survey | NotKubeadm:
    if not os.path.exists(ADMIN_CONF):
        return {
            "kubeadm": False,
            "kubelet": any(map(os.path.isdir, ("/var/lib/kubelet", "/var/lib/rancher", "/var/lib/k0s"))),
        }
    others, pending = _other_manifests(), journals.pending()
    facts: Survey = {
        "kubeadm": True,
        "hostname": socket.gethostname(),
        "authority": certificate_in(ADMIN_CONF, "certificate-authority"),
        "certificates": _certificates(),
        "renewed": _renewed(),
        "kubelet_certificate": certificate_in(KUBELET_CONF),
        "kubelet_state": attempt(["systemctl", "is-active", "kubelet"])[1].strip(),
        "kubespray": is_kubespray(),
        "files": files([scheduler.MANIFEST, *others, *paths]),
        "other_manifests": others,
        "process": _process(),
        "log": scheduler.last_words(scheduler.logs()),
        "pending": pending["change"] if pending else None,
        "proof_before": pending["proof_before"] if pending else None,
        "backups": {journal["change"]: journal for journal in journals.every()} if backups else {},
    }
    try:
        facts["cluster"] = _cluster(Api(patience=10))
    except StowageError as error:
        facts["api_error"] = str(error)
    return facts


@locks
def lock_and_survey(paths: list[str], backups: bool, me: Holder, dead: str | None) -> Survey | NotKubeadm | Held:
    """Take the cluster's lock and let a change that is under way here end, so that the facts stay true."""
    if not os.path.exists(ADMIN_CONF):
        return survey(paths, backups)
    try:
        lock.acquire(Api(patience=10), me, dead)
    except lock.HeldError as held:
        return {"held_by": held.holder}
    except ApiError as error:
        raise StowageError(f"cannot take the cluster's lock: {error}") from error
    with lock.renewed(me), exclusive("scheduler"):
        pending = journals.pending()
        if pending and proof(Api()) != pending["proof_before"]:
            history.commit(pending)  # Its run proved it, and died before it could say so here.
        return survey(paths, backups)


@reads
def past() -> Past:
    return {**traces(api := Api(), api.items(NODES, labelSelector=CONTROL_PLANE_LABEL)), "history": history.load()}


@reads
def defaulted(content: str) -> str | None:
    """A configuration as the running scheduler's binary would load it, or None if it would not."""
    process = scheduler.find()
    if not process:
        return None
    accepted, text = scheduler.dry_run(process, process.argv[1:], decoded(content))
    return text if accepted else None
