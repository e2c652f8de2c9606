"""kubeadm's configuration files."""

from __future__ import annotations

import copy
import functools
from collections.abc import Collection, Mapping
from typing import Any

from ....module_utils._base.deadlines import stretched
from ....module_utils._base.errors import StowageError
from ....module_utils._host.kubeadm import Discovery, Invitation
from ..._cluster.cluster_configuration import ClusterConfiguration, extra_arguments, point_at, render, timeouts
from ..._cluster.compatibility import is_cgroup_refused
from ..._cluster.location import DEFAULT_LOCATION
from ..._cluster.settings import API_PORT, Settings
from ..._providers.sources.built import COREDNS_TAG, ETCD_TAG
from ..._releases import release
from ..._version import Version
from .preflight import Host

PATCHES = "/etc/kubernetes/patches"
DISCOVERY = "/var/lib/stowage/discovery.conf"
#: For container clusters. At its usual 20 requests a second, the controller manager takes five seconds to start.
LOCAL = {"controllerManager": {"extraArgs": {"kube-api-qps": "100", "kube-api-burst": "200"}}}
_LEASE = {"leader-elect-lease-duration": 15, "leader-elect-renew-deadline": 10}
DRAIN_WATCHES = {"shutdown-watch-termination-grace-period": "10s"}
# Stowage acts on these too, so they cannot be set behind its back.
_HAS_VARIABLE = {
    "kubernetesVersion": "kube_version",
    "controlPlaneEndpoint": "loadbalancer_apiserver",
    "imageRepository": "kube_image_repo",
    "networking.podSubnet": "kube_pods_subnet",
    "networking.serviceSubnet": "kube_service_addresses",
}


def _stretch_leases(document: Any, version: Version, components: Collection[str]) -> None:
    """On a slow machine a leader that cannot renew its lease within ten seconds exits, again and again."""
    for name in components if stretched(1) > 1 else ():
        given = extra_arguments((document.get(name) or {}).get("extraArgs") or {})
        if not any(flag.startswith("leader-elect-") and "resource" not in flag for flag, _ in given):
            longer = {flag: f"{stretched(seconds):.0f}s" for flag, seconds in _LEASE.items()}
            document[name] = overlay(document.get(name), _in_own_form({"extraArgs": longer}, version))


def _drain_watches(document: Any, version: Version) -> None:
    """Otherwise an API server that is told to stop keeps its watches open, until the kubelet kills it 30 s later."""
    given = extra_arguments((document.get("apiServer") or {}).get("extraArgs") or {})
    if release(version).drains_watches and not any(flag.startswith("shutdown-") for flag, _ in given):
        document["apiServer"] = overlay(document.get("apiServer"), _in_own_form({"extraArgs": DRAIN_WATCHES}, version))


def api_version(version: Version) -> str:
    return f"kubeadm.k8s.io/{release(version).kubeadm_api}"


def _is_v1beta4(version: Version) -> bool:
    return release(version).kubeadm_api != "v1beta3"


def overlay(base: Any, extra: Any) -> Any:
    """Mappings are merged and lists are joined. Anything else is replaced."""
    if isinstance(base, dict) and isinstance(extra, Mapping):
        return {**base, **{key: overlay(base.get(key), value) for key, value in extra.items()}}
    if isinstance(base, list) and isinstance(extra, list):
        return base + [item for item in extra if item not in base]
    return copy.deepcopy(extra)


def _in_own_form(value: Any, version: Version) -> Any:
    """extraArgs are a mapping before v1beta4 and a list since. Users may write either."""
    if not isinstance(value, dict):
        return value
    result = {key: _in_own_form(item, version) for key, item in value.items()}
    for key in ("extraArgs", "kubeletExtraArgs"):
        if result.get(key):
            pairs = extra_arguments(result[key])
            texts = [(name, str(item).lower() if isinstance(item, bool) else str(item)) for name, item in pairs]
            result[key] = (
                [{"name": name, "value": text} for name, text in texts] if _is_v1beta4(version) else dict(texts)
            )
    return result


def cluster_configuration(
    settings: Settings,
    version: Version,
    names: list[str],
    extra: ClusterConfiguration,
    has_scheduler_file: bool,
    has_lease_timings: bool = False,
) -> ClusterConfiguration:
    document: ClusterConfiguration = {
        "apiVersion": api_version(version),
        "kind": "ClusterConfiguration",
        "clusterName": settings.cluster_name,
        "kubernetesVersion": f"v{version}",
        "controlPlaneEndpoint": settings.endpoint,
        "imageRepository": settings.kube_image_repo,
        "networking": {"podSubnet": settings.kube_pods_subnet, "serviceSubnet": settings.kube_service_addresses},
        "apiServer": {"certSANs": names},
    }
    if settings.kube_source == "built":
        document |= {"etcd": {"local": {"imageTag": ETCD_TAG}}, "dns": {"imageTag": COREDNS_TAG}}
        if "external" in extra.get("etcd", {}):
            del document["etcd"]
    merged = _in_own_form(overlay(document, extra), version)
    for path, variable in _HAS_VARIABLE.items():
        ours, theirs = (
            functools.reduce(lambda part, key: (part or {}).get(key), path.split("."), each)
            for each in (overlay({}, document), merged)
        )
        if ours != theirs:
            raise StowageError(f"kubeadm_cluster_configuration cannot set {path}. Use {variable} for that.")
    # The scheduler's flags would override the timings in its file.
    _stretch_leases(merged, version, ["controllerManager", *([] if has_lease_timings else ["scheduler"])])
    _drain_watches(merged, version)
    if has_scheduler_file:
        point_at(merged, DEFAULT_LOCATION)
    return merged


def _registration(host: Host, version: Version) -> object:
    taints = list(host.options.taints)
    usual = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    if host.node.control_plane and not host.node.worker and not any(usual.items() <= taint.items() for taint in taints):
        taints.append(usual)
    # A container cannot read the kernel's build options, and the machine's size and swap are not its own.
    ignored = ["SystemVerification", "NumCPU", "Swap", "FileContent--proc-sys-net-bridge-bridge-nf-call-iptables"]
    if not host.facts["is_container"]:  # The preflight has seen that its kubelet is told to allow cgroup v1.
        ignored = ["SystemVerification"] if is_cgroup_refused(host.facts["cgroup"], version) else []
    return {
        "name": host.name,
        "criSocket": "unix:///run/containerd/containerd.sock",
        "taints": taints,
        "ignorePreflightErrors": ignored,
    }


def _own(kind: str, host: Host, version: Version, body: object, extra: object, patches: bool) -> Any:
    start = {"apiVersion": api_version(version), "kind": kind, "nodeRegistration": _registration(host, version)}
    longer = {"timeouts": timeouts()} if timeouts() and _is_v1beta4(version) else {}
    layers = [body, {"patches": {"directory": PATCHES}} if patches else {}, longer, extra]
    return _in_own_form(functools.reduce(overlay, layers, start), version)


def init_configuration(host: Host, version: Version, extra: object, patches: bool) -> object:
    body = {
        "localAPIEndpoint": {"advertiseAddress": host.address, "bindPort": API_PORT},
        "bootstrapTokens": [{"ttl": "1m0s"}],  # kubeadm must make one. Nodes join with others.
    }
    return _own("InitConfiguration", host, version, body, extra, patches)


def join_configuration(host: Host, version: Version, extra: object, patches: bool) -> Collection[str]:
    """Without its secrets, which `with_invitation` adds."""
    endpoint = {"localAPIEndpoint": {"advertiseAddress": host.address, "bindPort": API_PORT}}
    role = {"controlPlane": endpoint} if host.node.control_plane else {}
    body = {"discovery": {"file": {"kubeConfigPath": DISCOVERY}}, **role}
    return _own("JoinConfiguration", host, version, body, extra, patches)


def with_invitation(document: Collection[str], invitation: Invitation) -> str:
    key = {"controlPlane": {"certificateKey": invitation["key"]}} if "controlPlane" in document else {}
    return render(overlay(document, {"discovery": {"tlsBootstrapToken": invitation["token"]}, **key}))


def discovery(endpoint: str, authority: str) -> Discovery:
    """We hand a joining node the CA ourselves, so it need not wait for a signed cluster-info."""
    cluster = {"server": f"https://{endpoint}", "certificate-authority-data": authority}
    document = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
    return {"path": DISCOVERY, "content": render(document)}


def kubelet_configuration(in_containers: bool, extra: object) -> object:
    # A container's disk is the host's: how full it is says nothing about this node.
    disk = dict.fromkeys(("nodefs.available", "nodefs.inodesFree", "imagefs.available"), "0%")
    local = {"imageGCHighThresholdPercent": 100, "evictionHard": disk} if in_containers else {}
    return overlay({"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **local}, extra)


def proxy_configuration(in_containers: bool, extra: object) -> object:
    local = {"conntrack": {"maxPerCore": 0}} if in_containers else {}  # Or it resizes the host's connection table.
    return overlay({"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", **local}, extra)
