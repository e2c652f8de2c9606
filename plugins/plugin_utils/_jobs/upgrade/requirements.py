"""What the new version needs of the nodes, their settings and etcd."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from ....module_utils._host.kubelet import KUBEADM_FLAGS, PROCESS
from ....module_utils._kube import etcd
from ....module_utils._maintenance.addons import AddonFacts
from ..._cluster import compatibility
from ..._cluster.cluster_configuration import ClusterConfiguration
from ..._cluster.compatibility import dotted
from ..._cluster.images import numbers
from ..._releases import Triple, etcd_step, etcd_tag, release
from ..._version import Version
from .node import UpgradeNode

_KUBEADM_CONFIG = "The ConfigMap kube-system/kubeadm-config"
#: The first kubeadm that talks to the runtime itself, and not through crictl.
_PULLS_ALONE = (1, 31)


def _kubelet_problems(node: UpgradeNode, version: Version) -> Iterator[str]:
    settings, dropped = node.facts["kubelet"], release(version).upgrade_drops_kubelet_flags
    files = {where: text for where, text in settings["flags"].items() if where != PROCESS}
    in_files = " ".join(files.values())
    # What only the process has comes from a wrapper script, or from a file that has been changed since it started.
    rest = " ".join(word for word in settings["flags"].get(PROCESS, "").split() if word not in in_files)
    flags = {**files, "the kubelet's command line (restart it if no file says so any more)": rest}
    for where, text in flags.items():
        is_kubeadms = where == KUBEADM_FLAGS or where not in files
        names = [name for name in compatibility.flags_in(text) if not (is_kubeadms and name in dropped)]
        yield from compatibility.flag_problems(f"{node.host}: {where}", "kubelet", names, version)
    texts = {**flags, **settings["configuration"], **node.facts["files"]}
    yield from compatibility.gate_problems({f"{node.host}: {where}": text for where, text in texts.items()}, version)


def _stays_on_cgroup_v1(node: UpgradeNode, shared: str, patches: Mapping[str, str]) -> bool:
    """kubeadm writes the kubelet's file anew, from the ConfigMap and the patches."""
    settings = node.facts["kubelet"]
    is_lasting = compatibility.allows_cgroup_v1(shared) or any("failCgroupV1" in text for text in patches.values())
    in_file = compatibility.allows_cgroup_v1(*settings["configuration"].values())
    return (in_file and is_lasting) or compatibility.allows_cgroup_v1(*settings["flags"].values())


def node_problems(
    node: UpgradeNode, containerd: str, addons: AddonFacts, patches: Mapping[str, str], source: str, version: Version
) -> Iterator[str]:
    """CONTAINERD is its version, or "" if the node has another runtime."""
    yield from _kubelet_problems(node, version)
    yield from compatibility.patch_problems(patches, version)
    yield from compatibility.containerd_problems(node.host, containerd, version)
    shared, runtime = addons["config_maps"].get("kubelet-config", {}).get("kubelet", ""), node.facts["runtime"]
    if compatibility.is_cgroup_refused(node.facts["cgroup"], version) and not _stays_on_cgroup_v1(
        node, shared, patches
    ):
        yield (
            f"{node.host} uses cgroup v1, which kubeadm and the kubelet of {version} refuse. Boot it with "
            "systemd.unified_cgroup_hierarchy=1, or set failCgroupV1: false in kubelet-config and on the node."
        )
    if source == "built" and not runtime["has_ctr"]:
        yield f"{node.host} lacks containerd or ctr, with which kube_source=built loads its images. Use upstream."
    elif not (runtime["has_ctr"] or runtime["has_crictl"] or version >= _PULLS_ALONE):
        yield f"{node.host} has neither crictl, nor containerd with ctr, to pull the images. Install crictl."


def cluster_problems(
    configuration: ClusterConfiguration, addons: AddonFacts, skipped: Collection[str], version: Version
) -> Iterator[str]:
    yield from compatibility.configuration_problems(_KUBEADM_CONFIG, configuration, version)
    used = {name: data for name, data in addons["config_maps"].items() if name not in ("coredns", *skipped)}
    texts = {f"The ConfigMap kube-system/{name}": "\n".join(data.values()) for name, data in used.items()}
    yield from compatibility.gate_problems(texts, version)
    if configuration.get("apiVersion", "").endswith("v1beta3") and not release(version).reads_v1beta3:
        yield f"{_KUBEADM_CONFIG} is in v1beta3, which {version} does not read. Use `kubeadm config migrate`."


def etcd_problems(
    members: Sequence[etcd.EtcdMember],
    configuration: ClusterConfiguration,
    patches: Mapping[str, str],
    wanted: Triple | None,
) -> Iterator[str]:
    if not wanted:
        return
    yield from compatibility.etcd_flag_problems(_KUBEADM_CONFIG, configuration, patches, wanted)
    running = {member["name"]: numbers(member["version"]) for member in members if member["healthy"]}
    if silent := [name for name, found in running.items() if not found]:
        yield f"etcd on {', '.join(silent)} does not say its version, so it is not known to be fit for this."
    oldest = min(filter(None, running.values()), default=wanted)
    if step := etcd_step(oldest, wanted):
        behind = ", ".join(name for name, found in running.items() if found and found < step)
        yield (
            f"kubeadm would take etcd from {dotted(oldest)} to {dotted(wanted)}, and every member must run "
            f"{dotted(step)} or later first. On {behind}, one node at a time, change the image's tag in "
            f"{etcd.MANIFEST} to {etcd_tag(step)}, and wait until that etcd pod is Ready again. Then run this again."
        )
