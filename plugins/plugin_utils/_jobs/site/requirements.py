"""What the version needs of the hosts that are to become nodes, and of the settings that they get."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..._cluster import compatibility
from ..._cluster.cluster_configuration import ClusterConfiguration, extra_arguments, render
from ..._text.decoding import decode
from ..._version import Version
from .node_options import NodeOptions
from .plan import Options
from .preflight import Host


def setting_problems(
    configuration: ClusterConfiguration, documents: Mapping[str, object], patches: Mapping[str, bytes], version: Version
) -> Iterator[str]:
    """DOCUMENTS are the user's other parts of kubeadm's configuration, by variable. A running cluster gives neither."""
    yield from compatibility.configuration_problems("kubeadm_cluster_configuration", configuration, version)
    yield from compatibility.gate_problems({name: repr(document) for name, document in documents.items()}, version)
    texts = {name: decode(content) for name, content in patches.items()}
    yield from compatibility.patch_problems(texts, version)
    if configuration and (etcd := compatibility.expected_etcd(configuration, version)):
        yield from compatibility.etcd_flag_problems("kubeadm_cluster_configuration", configuration, texts, etcd)


def kubelet_problems(host: str, arguments: Sequence[str], own: Mapping[str, object], version: Version) -> Iterator[str]:
    """OWN is the host's InitConfiguration or JoinConfiguration, by variable."""
    texts = {f"{host}: kubelet_extra_args": " ".join(arguments)}
    for variable, document in own.items():
        registration = document.get("nodeRegistration") if isinstance(document, Mapping) else None
        pairs = extra_arguments((registration or {}).get("kubeletExtraArgs") or {})
        texts[f"{host}: {variable}"] = " ".join(f"--{name}={value}" for name, value in pairs)
    yield from _flag_problems(texts, version)


def _flag_problems(texts: Mapping[str, str], version: Version) -> Iterator[str]:
    yield from compatibility.gate_problems(texts, version)
    for where, text in texts.items():
        yield from compatibility.flag_problems(where, "kubelet", compatibility.flags_in(text), version)


def cgroup_problems(who: str, cgroup: int, kubelet: Sequence[str], version: Version) -> Iterator[str]:
    """KUBELET are the texts of the settings that its kubelet will have."""
    if compatibility.is_cgroup_refused(cgroup, version) and not compatibility.allows_cgroup_v1(*kubelet):
        yield (
            f"{who} uses cgroup v1, which kubeadm and the kubelet of {version} refuse. Boot it with "
            "systemd.unified_cgroup_hierarchy=1. Or create the cluster with a kube_version before 1.35, or with "
            "kubeadm_kubelet_configuration: {failCgroupV1: false}."
        )


def kubelet_settings(cluster: Options, own: NodeOptions, shared: str | None = None) -> list[str]:
    """SHARED is the configuration that a running cluster has for its kubelets."""
    patches = [decode(content) for content in cluster.patches.values()]
    return [render(cluster.kubelet_configuration) if shared is None else shared, *own.kubelet_args, *patches]


def host_problems(host: Host, lead: Host, cluster: Options) -> Iterator[str]:
    name, options, version = host.node.name, host.options, cluster.version
    init, join = (
        {"kubeadm_init_configuration": cluster.init_configuration},
        {"kubeadm_join_configuration": options.join_configuration},
    )
    yield from kubelet_problems(
        name, options.kubelet_args, {} if host.is_member else init if host is lead else join, version
    )
    if not host.is_member:
        left = host.facts["kubelet_flags"]
        yield from _flag_problems({f"{name}: {path}": text for path, text in left.items()}, version)
        shared = lead.facts["cluster"]["kubelet_configuration"] if "cluster" in lead.facts else None
        yield from cgroup_problems(name, host.facts["cgroup"], kubelet_settings(cluster, options, shared), version)
        yield from compatibility.containerd_problems(name, host.facts["containerd"], version)
