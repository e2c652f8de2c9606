"""Taking Kubernetes off a host. Packages and container images stay."""

from __future__ import annotations

import contextlib
import os
import shutil
from ipaddress import IPv4Network
from pathlib import Path

from .._agent import tunnel
from .._agent.config import TUNNEL_SERVICE
from .._agent.pod_network import CNI_CONFIG, DEVICE, forwarding_rules
from .._base.files import STATE, exclusive, rewrite
from .._base.gate import writes
from .._base.system import attempt
from .._host import membership
from .._host.kubeadm import kubeadm
from .._host.payload import PAYLOADS
from .._host.runtime import ctr, endpoint, has_ctr
from .._host.setup import SWAP_MARK, give_back


def _remove_containers() -> None:
    """kubeadm before 1.31 leaves them running where there is no crictl."""
    for kind, verb in (("tasks", ["delete", "--force"]), ("containers", ["delete"])) if has_ctr() else ():
        for name in attempt(ctr(kind, "list", "--quiet"))[1].split():
            attempt(ctr(kind, *verb, name))


def _clear_network(pods: str, api: str) -> None:
    attempt(["ip", "link", "delete", DEVICE])
    attempt(["ip", "route", "delete", "unreachable", pods])
    attempt(["ip", "route", "delete", api])
    for table in ("ip stowage_pods", "ip stowage_endpoint", "ip kube-proxy", "ip6 kube-proxy"):
        attempt(["nft", "delete", "table", *table.split()])
    for rule in forwarding_rules(pods):
        attempt(["iptables", "--wait", "--delete", *rule])
    for family in ("iptables", "ip6tables"):
        code, rules, _ = attempt([f"{family}-save"])
        if not code and "KUBE-" in rules:
            others = "".join(line for line in rules.splitlines(True) if "KUBE-" not in line)
            attempt([f"{family}-restore"], others.encode())
    Path(CNI_CONFIG).unlink(missing_ok=True)


def _clear_tunnel(pods: str) -> None:
    attempt(["systemctl", "disable", "--now", TUNNEL_SERVICE])
    attempt(["ip", "link", "delete", tunnel.DEVICE])
    attempt(["nft", "delete", "table", "ip", tunnel.TABLE])
    for rule in tunnel.input_rules(pods):
        attempt(["iptables", "--wait", "--delete", *rule])


@writes
def reset() -> bool:
    with exclusive("node"):
        record = membership.load()
        joined = os.path.exists("/etc/kubernetes/kubelet.conf")
        if joined or (record and record["state"] != membership.PREPARED):
            stacked = os.path.exists("/etc/kubernetes/manifests/etcd.yaml")
            # With no kubeconfig it does not wait for an API server that may be gone. The etcd member is removed from
            # outside.
            options = ["--force", "--kubeconfig=/nonexistent", f"--cri-socket={endpoint()}"]
            if shutil.which("kubeadm"):
                kubeadm(["reset", *options, *(["--skip-phases=remove-etcd-member"] if record else [])])
            if stacked and record:
                shutil.rmtree("/var/lib/etcd/member", ignore_errors=True)
            _remove_containers()
        if not record:
            return joined
        attempt(["systemctl", "disable", "--now", "kubelet", "stowage-agent"])
        cluster = record["cluster"]
        _clear_network(
            cluster["kube_pods_subnet"], str(IPv4Network(cluster["kube_service_addresses"]).broadcast_address)
        )
        if "tunnel_port" in record:  # After the pod network's device, which its rules guard.
            _clear_tunnel(cluster["kube_pods_subnet"])
        for path in record.get("files", {}):
            give_back(path)
        for name in ("kubeadm", "kubelet", "kubectl"):
            if PAYLOADS in Path("/usr/local/bin", name).resolve().parents:
                Path("/usr/local/bin", name).unlink()
        rewrite("/etc/fstab", lambda text: text.replace(SWAP_MARK, ""))
        attempt(["systemctl", "unmask", "swap.target"])
        attempt(["systemctl", "daemon-reload"])
        attempt(["systemctl", "try-restart", "containerd"])
        with contextlib.suppress(FileNotFoundError):
            os.unlink("/etc/kubernetes/kube-scheduler-config.yaml")
        # The record goes last, so that a reset that is cut short can be run again.
        for folder in (PAYLOADS, Path("/usr/local/lib/stowage"), Path("/etc/stowage"), STATE):
            shutil.rmtree(folder, ignore_errors=True)
        return True
