"""What a rollout keeps in the cluster: its own record, and the scheduler's flag in kubeadm-config."""

from __future__ import annotations

import json
from typing import Iterable, TypedDict

from .._base.errors import StowageError
from .._base.files import FORMAT_VERSION, check_format
from .api import SYSTEM, Api
from .objects import KubeObject
from .policies import StoredRoute

_NAME = "stowage-scheduler"
_RECORD = f"{SYSTEM}/configmaps/{_NAME}"
_KUBEADM_CONFIG = f"{SYSTEM}/configmaps/kubeadm-config"


class _RolloutRecord(TypedDict):
    #: None, with none of the optional keys, as long as the scheduler is as the cluster was created.
    change: str | None
    proved_by: str
    #: Whether kubeadm-config has been changed too.
    persisted: bool


class Origin(TypedDict):
    #: kubeadm-config's text before we first changed it, and the scheduler's file that we last had it name, if any.
    configuration: str
    path: str | None


class RolloutRecord(_RolloutRecord, total=False):
    nodes: list[str]
    changed_nodes: list[str]
    #: kubeadm-config's text before the change, and the digest of its text after.
    configuration_before: str
    configuration_after: str
    #: The routes that the change touched, as they were before it. None stands for one that it made.
    routes_before: dict[str, StoredRoute | None]
    has_routes: bool
    origin: Origin
    #: Whether the change is an uninstall, of which only the clearing up is left.
    uninstalls: bool


class Traces(TypedDict):
    """What tells an uninstall which things are ours, where the record does not."""

    #: The control-plane nodes that have joined since the first rollout.
    newer_nodes: list[str]
    #: Whether kubeadm-config's text was last changed by Stowage.
    wrote_configuration: bool


def load_rollout(api: Api) -> RolloutRecord | None:
    """The last proved rollout, or None if the cluster has never had one."""
    found = api.get(_RECORD)
    if not found:
        return None
    check_format(found.get("data", {}).get("format_version"), f"The ConfigMap kube-system/{_NAME}")
    return json.loads(found["data"]["last_change"])


def proof(api: Api) -> str | None:
    """A value that changes whenever a run has proved the profiles."""
    record = load_rollout(api)
    return record.get("proved_by") if record else None


def save_rollout(api: Api, record: RolloutRecord | None) -> None:
    if record is None:
        api.delete(_RECORD)
        return
    data = {"format_version": str(FORMAT_VERSION), "last_change": json.dumps(record, sort_keys=True)}
    if not api.create(f"{SYSTEM}/configmaps", {"metadata": {"name": _NAME}, "data": data}):
        api.request("PATCH", _RECORD, {"data": data})


def traces(api: Api, control_plane: Iterable[KubeObject]) -> Traces:
    record, managers = api.get(_RECORD), (api.get(_KUBEADM_CONFIG) or {}).get("metadata", {}).get("managedFields", [])
    since = record["metadata"]["creationTimestamp"] if record else None
    nodes = (node["metadata"] for node in control_plane)
    return {
        "newer_nodes": [node["name"] for node in nodes if since and node["creationTimestamp"] > since],
        "wrote_configuration": any(
            each["manager"] == "stowage" and "f:ClusterConfiguration" in each.get("fieldsV1", {}).get("f:data", {})
            for each in managers
        ),
    }


def cluster_configuration(api: Api) -> str | None:
    return (api.get(_KUBEADM_CONFIG) or {}).get("data", {}).get("ClusterConfiguration")


def swap_cluster_configuration(api: Api, old: str, new: str) -> str | None:
    """Store NEW in place of OLD. If somebody else has stored another text, change nothing and return theirs."""
    while True:
        found = api.get(_KUBEADM_CONFIG)
        if not found:
            raise StowageError("the ConfigMap kube-system/kubeadm-config is gone")
        current = found["data"]["ClusterConfiguration"]
        if current != old:
            return None if current == new else current
        found["data"]["ClusterConfiguration"] = new
        if api.replace(_KUBEADM_CONFIG, found):
            return None
