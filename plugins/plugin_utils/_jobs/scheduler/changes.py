"""A plan as the data that the later steps and the nodes work from."""

from __future__ import annotations

import dataclasses
from typing import Any

from ....module_utils._base.files import digest, encoded
from ....module_utils._scheduler.process import MANIFEST
from ..._cluster.view import elections
from .plan import NodePlan, Plan


def _change_id(plan: Plan, run: str) -> str:
    """A run that finishes an interrupted change takes over its name, so that a restore takes back all of it."""
    last = plan.nodes[0].view.cluster["record"]
    pending = [node.view.facts["pending"] for node in plan.nodes if node.view.facts["pending"]]
    if pending:
        return str(max(pending))
    return str(last["change"]) if last and not last["persisted"] and not plan.order else run


def _node_orders(node: NodePlan, plan: Plan, change: str, timeout: int) -> dict[str, Any]:
    view = node.view
    watched = {MANIFEST, *node.files, *([view.location.on_node] if view.location else [])}
    return {
        "id": change,
        "restores": plan.restores,
        "expected": {path: digest(view.content(path)) for path in watched},
        "files": {path: encoded(content) for path, content in node.files.items()},
        "interim": encoded(node.interim),
        "content": encoded(node.content),
        "flags": list(node.flags),
        "profiles": node.profiles,
        "was_up": view.is_up,
        "timeout": timeout,
    }


def orders(plan: Plan, run: str, timeout: int) -> dict[str, Any]:
    last, change = plan.nodes[0].view.cluster["record"], _change_id(plan, run)
    pending = [node.view.host for node in plan.nodes if node.view.facts["pending"]]
    return {
        "nodes": {node.view.host: _node_orders(node, plan, change, timeout) for node in plan.nodes},
        "order": [node.view.host for node in plan.order],
        "pending": pending,
        "has_work": plan.has_changes or bool(pending) or bool(last and not last["persisted"]),
        "profiles": plan.profiles,
        "removed": plan.removed,
        "added": plan.added,
        "changed": plan.changed,
        "lease": elections([node.view for node in plan.nodes])[0]["lease"],
        "old_configuration": plan.old_configuration,
        "new_configuration": plan.new_configuration,
        "location": plan.location and dataclasses.asdict(plan.location),
        "last_record": last,
        "record": plan.record(change, run, last),
    }
