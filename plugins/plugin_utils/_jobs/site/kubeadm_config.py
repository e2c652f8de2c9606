"""kubeadm's configuration files."""

from __future__ import annotations

import copy
import functools
from collections.abc import Mapping
from typing import Any

from ....module_utils._base.errors import StowageError
from ..._cluster.cluster_configuration import point_at
from ..._cluster.location import DEFAULT_LOCATION
from ..._cluster.settings import API_PORT, Settings
from ..._providers.sources.built import COREDNS_TAG, ETCD_TAG
from ..._text.yaml_dump import dump
from ..._version import Version
from .preflight import Host

PATCHES = "/etc/kubernetes/patches"
DISCOVERY = "/var/lib/stowage/discovery.conf"
Document = dict[str, Any]
#: For container clusters. At its usual 20 requests a second, the controller manager takes five seconds to start.
LOCAL = {"controllerManager": {"extraArgs": {"kube-api-qps": "100", "kube-api-burst": "200"}}}
# Stowage acts on these too, so they cannot be set behind its back.
_HAS_VARIABLE = {
    "kubernetesVersion": "kube_version",
    "controlPlaneEndpoint": "loadbalancer_apiserver",
    "imageRepository": "kube_image_repo",
    "networking.podSubnet": "kube_pods_subnet",
    "networking.serviceSubnet": "kube_service_addresses",
}


def api_version(version: Version) -> str:
    return f"kubeadm.k8s.io/{'v1beta4' if version >= (1, 31) else 'v1beta3'}"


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
            given = result[key]
            pairs = (
                given.items() if isinstance(given, dict) else [(each.get("name"), each.get("value")) for each in given]
            )
            texts = [(name, str(item).lower() if isinstance(item, bool) else str(item)) for name, item in pairs]
            result[key] = [{"name": name, "value": text} for name, text in texts] if version >= (1, 31) else dict(texts)
    return result


def render(*documents: Document) -> str:
    return "---\n".join(map(dump, documents))


def cluster_configuration(
    settings: Settings, version: Version, names: list[str], extra: Mapping[str, Any], has_scheduler_file: bool
) -> Document:
    document: Document = {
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
    own, document = document, _in_own_form(overlay(document, extra), version)
    for path, variable in _HAS_VARIABLE.items():
        ours, theirs = (
            functools.reduce(lambda part, key: (part or {}).get(key), path.split("."), each) for each in (own, document)
        )
        if ours != theirs:
            raise StowageError(f"kubeadm_cluster_configuration cannot set {path}. Use {variable} for that.")
    if has_scheduler_file:
        point_at(document, DEFAULT_LOCATION)
    return document


def _registration(host: Host) -> Document:
    taints = list(host.options.taints)
    usual = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
    if host.node.control_plane and not host.node.worker and not any(usual.items() <= taint.items() for taint in taints):
        taints.append(usual)
    # A container cannot read the kernel's build options, and the machine's size and swap are not its own.
    ignored = ["SystemVerification", "NumCPU", "Swap", "FileContent--proc-sys-net-bridge-bridge-nf-call-iptables"]
    return {
        "name": host.name,
        "criSocket": "unix:///run/containerd/containerd.sock",
        "taints": taints,
        "ignorePreflightErrors": ignored if host.facts["is_container"] else [],
    }


def _own(kind: str, version: Version, body: Document, extra: Mapping[str, Any], patches: bool) -> Document:
    document = {"apiVersion": api_version(version), "kind": kind, **body}
    if patches:
        document["patches"] = {"directory": PATCHES}
    return dict(_in_own_form(overlay(document, extra), version))


def init_configuration(host: Host, version: Version, extra: Mapping[str, Any], patches: bool) -> Document:
    body = {
        "localAPIEndpoint": {"advertiseAddress": host.address, "bindPort": API_PORT},
        "nodeRegistration": _registration(host),
        "bootstrapTokens": [{"ttl": "1m0s"}],  # kubeadm must make one. Nodes join with others.
    }
    return _own("InitConfiguration", version, body, extra, patches)


def join_configuration(host: Host, version: Version, extra: Mapping[str, Any], patches: bool) -> Document:
    """Without its secrets, which `with_invitation` adds."""
    body: Document = {"nodeRegistration": _registration(host), "discovery": {"file": {"kubeConfigPath": DISCOVERY}}}
    if host.node.control_plane:
        body["controlPlane"] = {"localAPIEndpoint": {"advertiseAddress": host.address, "bindPort": API_PORT}}
    return _own("JoinConfiguration", version, body, extra, patches)


def with_invitation(document: Document, invitation: Mapping[str, Any]) -> str:
    secrets: Document = {"discovery": {"tlsBootstrapToken": invitation["token"]}}
    if "controlPlane" in document:
        secrets["controlPlane"] = {"certificateKey": invitation["key"]}
    return render(overlay(document, secrets))


def discovery(endpoint: str, authority: str) -> dict[str, str]:
    """We hand a joining node the CA ourselves, so it need not wait for a signed cluster-info."""
    cluster = {"server": f"https://{endpoint}", "certificate-authority-data": authority}
    document = {"apiVersion": "v1", "kind": "Config", "clusters": [{"name": "", "cluster": cluster}]}
    return {"path": DISCOVERY, "content": render(document)}


def kubelet_configuration(in_containers: bool, extra: Mapping[str, Any]) -> Document:
    document: Document = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
    if in_containers:  # The disk is the host's: how full it is says nothing about this node.
        disk = dict.fromkeys(("nodefs.available", "nodefs.inodesFree", "imagefs.available"), "0%")
        document |= {"imageGCHighThresholdPercent": 100, "evictionHard": disk}
    return dict(overlay(document, extra))


def proxy_configuration(in_containers: bool, extra: Mapping[str, Any]) -> Document:
    document: Document = {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"}
    if in_containers:  # Otherwise it resizes the host's connection table.
        document |= {"conntrack": {"maxPerCore": 0}}
    return dict(overlay(document, extra))
