"""A placement summary, drawn as lines of plain ASCII."""

from __future__ import annotations

from ...module_utils._kube.placement import NodeLoad, Placement, SingleNodeWorkload, Usage
from .._text.table import table

_BAR_WIDTH = 20
_GIB = 2**30


def render(summary: Placement) -> list[str]:
    if not summary["nodes"]:
        return ["The cluster has no nodes."]
    return [*_table(summary["nodes"]), "", *_counts(summary), *_single_node(summary["single_node_workloads"])]


def _table(nodes: list[NodeLoad]) -> list[str]:
    rows = [
        (n["name"], _bar(n["cpu_millicores"], 1000), _bar(n["memory_bytes"], _GIB), n["pods"], _remark(n))
        for n in nodes
    ]
    return table(("Node", "CPU requested", "Memory requested (GiB)", "Pods", ""), rows)


def _bar(resource: Usage, unit: int) -> str:
    requested, allocatable = resource["requested"], resource["allocatable"]
    if not allocatable:
        return "none allocatable"
    share = requested / allocatable
    # A bar looks empty, or full, only when the node is.
    filled = _BAR_WIDTH if share >= 1 else min(max(round(share * _BAR_WIDTH), requested > 0), _BAR_WIDTH - 1)
    return f"[{'#' * filled:.<{_BAR_WIDTH}}] {share:4.0%} {requested / unit:.1f}/{allocatable / unit:.1f}"


def _remark(node: NodeLoad) -> str:
    is_worker = not node["control_plane_only"]
    remarks = {
        "control plane": not is_worker,
        "tainted": is_worker and node["tainted"],
        "unschedulable": node["unschedulable"],
        "idle": is_worker and not node["in_use"],
    }
    return ", ".join(remark for remark, applies in remarks.items() if applies)


def _counts(summary: Placement) -> list[str]:
    used, fewest, pending = summary["nodes_in_use"], summary["fewest_nodes"], summary["pending_pods"]
    lines = [f"Nodes in use: {used} of {summary['workload_nodes']}. The fewest that could hold the requests: {fewest}."]
    if fewest < used:
        lines.append("That is a lower bound: affinity, spreading and the sizes of pods can call for more.")
    if pending:
        lines.append(f"Pods that wait for a node, and are not counted: {pending}.")
    return lines


def _single_node(workloads: list[SingleNodeWorkload]) -> list[str]:
    if not workloads:
        return ["No workload has all its replicas on one node."]
    return [
        "Workloads with all their replicas on one node:",
        *(f"  {w['kind']} {w['namespace']}/{w['name']}: {w['replicas']} replicas on {w['node']}" for w in workloads),
    ]
