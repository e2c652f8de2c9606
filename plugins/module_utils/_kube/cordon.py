"""The cordons that consolidation sets, and how it tells them from anybody else's."""

from __future__ import annotations

import json
from typing import Literal, TypedDict, cast

from .._base.errors import StowageError
from .._base.files import FORMAT_VERSION
from .api import NODES, Api, ApiError
from .drain import DRAINING
from .objects import KubeObject, annotation

CONSOLIDATED = "stowage.kubeadm/consolidated"
_MANAGER = "stowage-consolidate"


class Awaited(TypedDict):
    """A pod that was about to be evicted. Its owner is whole again once it has that many Ready pods."""

    namespace: str
    kind: str
    name: str
    pod: str
    uid: str
    ready: int


class _Mark(TypedDict):
    state: Literal["emptying", "freed"]
    #: Of the plan that cordoned the node.
    digest: str
    #: When it did, by the API server's clock.
    since: str


class Mark(_Mark, total=False):
    #: How many nodes that plan frees.
    nodes: int
    awaited: Awaited
    #: A digest of the cluster as the finished run left it.
    settled: str


def mark_of(node: KubeObject) -> Mark | None:
    """None unless the node's present cordon is ours. Somebody may have lifted that, and set one of their own."""
    try:
        found = annotation(node, CONSOLIDATED)
    except (ValueError, TypeError):
        raise StowageError(f"The annotation {CONSOLIDATED} of {node['metadata']['name']} is damaged") from None
    managers = [
        entry.get("manager")
        for entry in node["metadata"].get("managedFields") or ()
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    ]
    is_ours = (node.get("spec") or {}).get("unschedulable") and managers in ([], [_MANAGER])
    return cast(Mark, found) if is_ours and {"state", "digest", "since"} <= found.keys() else None


def mark_text(node: KubeObject) -> str:
    mark = mark_of(node)
    return json.dumps(mark) if mark else ""


def set_mark(api: Api, name: str, mark: Mark | None, may_cordon: bool = False) -> bool:
    """Cordon a node with MARK, or with None uncordon it. False if it is gone, or its cordon is not ours to set."""
    while node := api.get(f"{NODES}/{name}"):
        is_open = not node["spec"].get("unschedulable")
        if not (mark_of(node) or (is_open and may_cordon)):
            return False
        if not mark and DRAINING in node["metadata"]["annotations"]:  # An upgrade or a removal needs the cordon.
            return False
        text = json.dumps({**mark, "format_version": FORMAT_VERSION}) if mark else None
        metadata = {"annotations": {CONSOLIDATED: text}, "resourceVersion": node["metadata"]["resourceVersion"]}
        try:
            patch = {"metadata": metadata, "spec": {"unschedulable": bool(mark) or None}}
            api.request("PATCH", f"{NODES}/{name}", patch, fieldManager=_MANAGER)
            return True
        except ApiError as error:
            if error.status not in (404, 409):
                raise
    return False
