"""What a release needs of a node, of etcd and of kubeadm's files."""

from __future__ import annotations

from dataclasses import dataclass

from ...module_utils._base.errors import StowageError
from .._version import Version
from .table import NEWEST, ROWS, Triple, triple

#: Of the last minor for which containerd's makers recommend a 1.x, which is what Debian 12 and 13 install.
DEFAULT_UPSTREAM = Version(1, 35, 9)


@dataclass(frozen=True)
class Release:
    #: Whether the kubelet, and kubeadm's SystemVerification, accept cgroup v1 by default.
    cgroup_v1: bool
    #: An older one does not serve the kubelet's version of the CRI.
    oldest_containerd: Triple
    #: The oldest that containerd's makers recommend.
    advised_containerd: Triple
    #: An older one lacks a flag or a probe of kubeadm's manifest, so `etcd.local.imageTag` cannot name it.
    oldest_etcd: Triple
    #: `kubeadm init` refuses an older external etcd; some patch releases ask for more. An upgrade does not look.
    oldest_external_etcd: Triple
    #: The tag of kubeadm's pause image.
    pause: str
    #: The version of kubeadm's API to write, such as v1beta4.
    kubeadm_api: str
    reads_v1beta3: bool
    #: Whether the API server has --shutdown-watch-termination-grace-period.
    drains_watches: bool
    #: Removed flags that this `kubeadm upgrade` takes out of kubeadm-flags.env, though out of no other file.
    upgrade_drops_kubelet_flags: frozenset[str]


def release(version: Version) -> Release:
    """A version that is newer than the table gets the newest row."""
    row = ROWS.get(min(version[:2], NEWEST))
    if row is None:
        major, minor = min(ROWS)
        raise StowageError(f"Kubernetes {version} is too old. Stowage needs {major}.{minor} or later.")
    return Release(
        cgroup_v1=row["cgroup_v1"],
        oldest_containerd=triple(row["oldest_containerd"]),
        advised_containerd=triple(row["advised_containerd"]),
        oldest_etcd=triple(row["oldest_etcd"]),
        oldest_external_etcd=triple(row["oldest_external_etcd"]),
        pause=row["pause"],
        kubeadm_api=row["kubeadm_api"],
        reads_v1beta3=row["reads_v1beta3"],
        drains_watches=row["drains_watches"],
        upgrade_drops_kubelet_flags=frozenset(row["upgrade_drops_kubelet_flags"]),
    )


def policy_apis(version: Version) -> list[str]:
    """The version of MutatingAdmissionPolicy that a release reads, and then later ones'. None if it lacks that."""
    apis = [row["policy_api"] for minor, row in ROWS.items() if minor >= min(version[:2], NEWEST)]
    return list(dict.fromkeys(filter(None, apis))) if apis[0] else []
