"""What the preflight needs to know of a host. Nothing here changes anything."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import socket
import struct
import sys
from pathlib import Path
from typing import TypedDict

from .._base.errors import StowageError
from .._base.files import between_changes, read_text
from .._base.gate import reads
from .._base.system import succeeds
from .._kube.api import ADMIN_CONF, KUBELET_CONF, SYSTEM, Api, certificate_in
from .._kube.drain import NodeSummary, node_summaries
from .._kube.record import cluster_configuration
from . import kubelet, membership
from .images import loaded_images
from .payload import PAYLOADS
from .runtime import containerd_version


class LiveCluster(TypedDict):
    nodes: dict[str, NodeSummary]
    configuration: str | None
    kubelet_configuration: str


class _HostFacts(TypedDict):
    record: membership.NodeRecord | None
    joined: bool
    authority: str | None
    architecture: str
    distribution: str
    release: str
    systemd: bool
    is_container: bool
    cgroup: int
    #: Its version, on a host that has it and is not a member yet.
    containerd: str
    #: On such a host, by file, what an earlier installation has left for the kubelet's command line.
    kubelet_flags: dict[str, str]
    hostname: str
    cpus: int
    memory: int
    free_disk: int
    addresses: list[str]
    default_address: str | None
    listening: list[int]
    nameservers: list[str]
    #: Whether systemd-resolved has servers of its own to ask. CoreDNS exits if it is given none.
    resolved: bool
    #: Of the programs that were asked for.
    missing: list[str]
    payloads: list[str]
    python: str
    etcd_data: bool


class HostFacts(_HostFacts, total=False):
    #: A control-plane member that is asked about its cluster has one of these two.
    cluster: LiveCluster
    api_error: str
    #: By image that was loaded onto all nodes, whether this one still has it.
    loaded_images: dict[str, bool]


def own_addresses() -> list[str]:
    """From the kernel's own table: a bare host may have no `ip` command."""
    found = re.findall(r"([\d.]+)\n\s+/32 host LOCAL", read_text("/proc/net/fib_trie"))
    return sorted({address for address in found if not address.startswith("127.")})


def _source_for(destination: str) -> str | None:
    """The address from which this host would reach another. No packet is sent."""
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect((destination, 9))
        return str(probe.getsockname()[0])
    return None


def dotted(word: str) -> str:
    """An address as the tables in /proc/net write it."""
    return socket.inet_ntoa(struct.pack("=I", int(word, 16)))


def _default_address() -> str | None:
    routes = [line.split() for line in read_text("/proc/net/route").splitlines()[1:]]
    gateways = [route[2] for route in sorted(routes, key=lambda route: int(route[6])) if route[7] == "00000000"]
    if gateways and int(gateways[0], 16):
        return _source_for(dotted(gateways[0]))
    return next(iter(own_addresses()), None)


def _listening() -> list[int]:
    rows = [line.split() for name in ("tcp", "tcp6") for line in read_text(f"/proc/net/{name}").splitlines()[1:]]
    return sorted({int(row[1].rpartition(":")[2], 16) for row in rows if row[3] == "0A"})


def cgroup_version() -> int:
    return 2 if os.path.exists("/sys/fs/cgroup/cgroup.controllers") else 1


def payloads() -> list[str]:
    return sorted(str(path.relative_to(PAYLOADS)) for path in PAYLOADS.glob("*/[!.]*/[!.]*"))


def nameservers(path: str) -> list[str]:
    return re.findall(r"^nameserver\s+(\S+)", read_text(path), re.M)


@reads
def host_facts(programs: list[str], ask_cluster: bool) -> HostFacts:
    with between_changes("node"):  # An interrupted run's kubeadm may still be at work.
        record = membership.load()
    release = dict(re.findall(r'^(\w+)="?(.*?)"?$', read_text("/etc/os-release"), re.M))
    memory = re.search(r"MemTotal:\s+(\d+)", read_text("/proc/meminfo"))
    is_member = record is not None and record["state"] == membership.MEMBER
    facts: HostFacts = {
        "record": record,
        "joined": os.path.exists(KUBELET_CONF) or os.path.exists(ADMIN_CONF),
        "authority": certificate_in(KUBELET_CONF, "certificate-authority"),
        "architecture": os.uname().machine,
        "distribution": release.get("ID", "unknown"),
        "release": release.get("VERSION_ID", ""),
        "systemd": os.path.isdir("/run/systemd/system"),
        "is_container": succeeds(["systemd-detect-virt", "--container"]),
        "cgroup": cgroup_version(),
        "containerd": "" if is_member else containerd_version(),
        "kubelet_flags": {} if is_member else kubelet.drop_in_flags(),
        "hostname": socket.gethostname(),
        "cpus": os.cpu_count() or 0,
        "memory": int(memory.group(1)) * 1024 if memory else 0,
        "free_disk": shutil.disk_usage("/var").free,
        "addresses": own_addresses(),
        "default_address": _default_address(),
        "listening": _listening(),
        "nameservers": nameservers("/etc/resolv.conf"),
        "resolved": bool(nameservers("/run/systemd/resolve/resolv.conf")),
        "missing": [name for name in programs if not shutil.which(name)],
        "payloads": payloads(),
        "python": sys.executable,
        "etcd_data": Path("/var/lib/etcd/member").exists(),
    }
    if loaded := loaded_images():
        facts["loaded_images"] = loaded
    if ask_cluster and is_member and os.path.exists(ADMIN_CONF):
        try:
            api = Api(patience=60)
            kubelets = (api.get(f"{SYSTEM}/configmaps/kubelet-config") or {}).get("data") or {}
            facts["cluster"] = {
                "nodes": node_summaries(api),
                "configuration": cluster_configuration(api),
                "kubelet_configuration": kubelets.get("kubelet", ""),
            }
        except StowageError as error:
            facts["api_error"] = str(error)
    return facts
