"""What a rollout keeps in the cluster: its own record, and the scheduler's flag in kubeadm-config."""

from __future__ import annotations

import json
from typing import Any

from .._base.errors import StowageError
from .._base.files import FORMAT_VERSION, check_format
from .api import SYSTEM, Api

_NAME = "stowage-scheduler"
_RECORD = f"{SYSTEM}/configmaps/{_NAME}"
_KUBEADM_CONFIG = f"{SYSTEM}/configmaps/kubeadm-config"


def load(api: Api) -> dict[str, Any] | None:
    """The last proved rollout, or None if the cluster has never had one."""
    found = api.get(_RECORD)
    if not found:
        return None
    check_format(found.get("data", {}).get("format_version"), f"The ConfigMap kube-system/{_NAME}")
    return dict(json.loads(found["data"]["last_change"]))


def proof(api: Api) -> str | None:
    """A value that changes whenever a run has proved the profiles."""
    return (load(api) or {}).get("proved_by")


def save(api: Api, record: dict[str, Any] | None) -> None:
    if record is None:
        api.delete(_RECORD)
        return
    data = {"format_version": str(FORMAT_VERSION), "last_change": json.dumps(record, sort_keys=True)}
    if not api.create(f"{SYSTEM}/configmaps", {"metadata": {"name": _NAME}, "data": data}):
        api.request("PATCH", _RECORD, {"data": data})


def cluster_configuration(api: Api) -> str | None:
    return (api.get(_KUBEADM_CONFIG) or {}).get("data", {}).get("ClusterConfiguration")


def swap_cluster_configuration(api: Api, old: str, new: str) -> str | None:
    """Store NEW in place of OLD. If somebody else has stored another text, change nothing and return theirs."""
    while True:
        found = api.get(_KUBEADM_CONFIG)
        if not found:
            raise StowageError("the ConfigMap kube-system/kubeadm-config is gone")
        current = str(found["data"]["ClusterConfiguration"])
        if current != old:
            return None if current == new else current
        found["data"]["ClusterConfiguration"] = new
        if api.replace(_KUBEADM_CONFIG, found):
            return None
