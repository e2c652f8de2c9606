"""What each Kubernetes release needs, and what it has removed. docs/versions.md says where the facts come from."""

from .etcd import default_etcd, etcd_step, etcd_tag
from .needs import DEFAULT_UPSTREAM, Release, policy_apis, release
from .removals import locked_gates, removed_flags, removed_gates, removed_kubeadm_gates, removed_kubelet_flags
from .table import NEWEST, Minor, Triple

__all__ = [
    "DEFAULT_UPSTREAM",
    "NEWEST",
    "Minor",
    "Release",
    "Triple",
    "default_etcd",
    "etcd_step",
    "etcd_tag",
    "locked_gates",
    "policy_apis",
    "release",
    "removed_flags",
    "removed_gates",
    "removed_kubeadm_gates",
    "removed_kubelet_flags",
]
