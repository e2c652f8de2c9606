"""Waiting until a cluster really works."""

from __future__ import annotations

import os
import re
import secrets
import socket
import time
from ipaddress import IPv4Network
from typing import TypedDict

from .._base.deadlines import stretched
from .._base.errors import StowageError
from .._base.files import encoded, read_text
from .._base.gate import reads, writes
from .._base.system import connects, wait_until_no
from .._kube.api import ADMIN_CONF, KUBELET_CONF, NODES, Api, ApiError, credentials, pem
from .._kube.objects import by_name, condition, is_ready
from .._kube.workloads import live_leases
from .._scheduler import process as scheduler
from . import kubelet, membership
from .addons import Marks, node_patch
from .kubeadm import withdraw_invitations

#: A kubelet that cannot start has ended by then.
_CRASH_SECONDS = 5


class Check(TypedDict):
    """The arguments of `wait_for_node`."""

    name: str
    peers: list[str]
    dns: dict[str, str] | None


def _dns_answers(server: str, name: str) -> bool:
    question = b"".join(bytes([len(part)]) + part.encode() for part in name.split(".")) + b"\0\0\1\0\1"
    header = secrets.token_bytes(2) + bytes.fromhex("0100 0001 0000 0000 0000")
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.settimeout(stretched(0.5))
        try:
            link.connect((server, 53))
            link.send(header + question)
            reply = link.recv(512)
        except OSError:
            return False
    return reply[:2] == header[:2] and reply[3] & 15 == 0 and reply[6:8] != b"\0\0"


@reads
def wait_for_node(name: str, peers: list[str], dns: dict[str, str] | None, seconds: float) -> None:
    """This node is Ready, reaches PEERS over the pod network, and gets an answer from the DNS Service."""
    api = Api(KUBELET_CONF, patience=2)

    def complaint() -> str:
        try:
            node = api.get(f"{NODES}/{name}") or {}
            if not is_ready(node):
                return f"the node is not Ready: {condition(node, 'Ready').get('message', 'it has not registered')}"
            for peer in peers:
                found = api.request("GET", NODES, fieldSelector=f"metadata.name={peer}")["items"]
                pods = found and found[0]["spec"].get("podCIDR")
                if not pods or not connects(str(IPv4Network(pods).network_address), 10250):
                    return f"the pod network does not reach {peer}. Is UDP port 8472 open between the two?"
        except ApiError as error:
            return f"the API server does not answer: {error}"
        return ""

    wait_until_no(complaint, seconds)
    if dns:
        hint = f"cluster DNS at {dns['server']} does not answer. See `kubectl -n kube-system get pods`"
        wait_until_no(lambda: "" if _dns_answers(dns["server"], dns["name"]) else hint, seconds, 0.1)


@writes
def mark_nodes(nodes: dict[str, Marks], seconds: float) -> bool:
    """Give the nodes their labels and taints, and withdraw what let them join."""
    api = Api()
    withdraw_invitations(api)
    changed = []

    def complaint() -> str:
        found = by_name(api.items(NODES))
        for name, wanted in nodes.items():
            if name not in found:
                return f"{name} has not registered"
            patch = node_patch(found[name], wanted["labels"], wanted["taints"])
            if patch:
                try:
                    changed.append(api.request("PATCH", f"{NODES}/{name}", patch))
                except ApiError as error:
                    if error.status != 409:
                        raise
                    return f"{name} keeps changing"
        return ""

    wait_until_no(complaint, seconds)
    return bool(changed)


@reads
def admin_credentials() -> dict[str, str]:
    found = credentials(ADMIN_CONF)
    names = ("certificate-authority", "client-certificate", "client-key")
    return {f"{name}-data": encoded(pem(found, name)) for name in names}


def _has_reported(api: Api, node: str, since: float) -> bool:
    """The kubelet stamps its lease by this host's clock."""
    lease = api.get(f"/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/{node}")
    return bool(lease and lease["spec"]["renewTime"] >= time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(since)))


@reads
def wait_for_kubelet(node: str, seconds: float) -> None:
    """Until the one that runs now has lasted a while and still reports. One that crashes may report once first."""
    api = Api(KUBELET_CONF, patience=2)
    first_seen: dict[str, float] = {}

    def complaint() -> str:
        pid = kubelet.pid()
        since = first_seen.setdefault(pid, time.time()) + stretched(_CRASH_SECONDS)
        try:
            is_up = pid != "0" and _has_reported(api, node, since)
        except ApiError as error:
            return f"the API server does not answer: {error}"
        return "" if is_up else "the new kubelet does not stay up and report. See `journalctl -u kubelet` there"

    wait_until_no(complaint, seconds, 1)


@reads
def wait_for_return(seconds: float) -> None:
    """After a restart the API still says Ready from before, so wait until this boot's kubelet has said it."""
    record = membership.load()
    if not record or record["state"] != membership.MEMBER:
        raise StowageError("it has not joined the cluster yet. Run site.yml")
    api, name, cluster = Api(KUBELET_CONF, patience=2), record["name"], record["cluster"]
    booted = os.stat("/run/systemd/system").st_ctime

    def complaint() -> str:
        try:
            has_reported = _has_reported(api, name, booted)
            if record["control_plane"]:
                process = scheduler.find()
                if not process or not scheduler.is_healthy(process):
                    return "its scheduler is not healthy"
                if "kube-controller-manager" not in live_leases(Api(patience=2)):
                    return "no controller manager leads"
        except ApiError as error:
            return f"the API server does not answer: {error}"
        return "" if has_reported else "its kubelet has not reported"

    wait_until_no(complaint, seconds, 0.5)
    if cluster["kube_network_plugin"] == "builtin":
        server = str(IPv4Network(cluster["kube_service_addresses"])[10])
        domain = re.search(r"^clusterDomain: *(\S+)", read_text("/var/lib/kubelet/config.yaml"), re.M)
        wait_for_node(
            name, [], {"server": server, "name": f"kubernetes.default.svc.{domain and domain.group(1)}"}, seconds
        )
