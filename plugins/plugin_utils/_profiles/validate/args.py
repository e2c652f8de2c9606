"""The values that each built-in plugin allows in its args."""

from __future__ import annotations

from collections.abc import Callable

from .context import Context, Data, items
from .findings import Path, quoted
from .schema import PREFERRED_AFFINITY, REQUIRED_AFFINITY
from .values import LABEL_RULE, NAME_RULE, duration, integer, is_label_value, is_qualified_name

FIT = "NodeResourcesFit"
RATIO = "RequestedToCapacityRatio"


def check_args(plugin: str, args: Data, path: Path, context: Context) -> None:
    _CHECKS[plugin](args, path, context)


def _name(name: str, path: Path, context: Context) -> None:
    if not name:
        context.report.error(path, "is required.")
    elif not is_qualified_name(name):
        context.report.error(path, f"{quoted(name)} is not a valid name: use {NAME_RULE}.")


def _curve(holder: Data, path: Path, context: Context) -> None:
    previous = None
    for at, point in items(holder, path, "shape"):
        utilization = point.get("utilization", 0)
        context.in_range((*at, "utilization"), utilization, 0, 100)
        context.in_range((*at, "score"), point.get("score", 0), 0, 10)
        if previous is not None and utilization <= previous:
            context.report.error(
                (*at, "utilization"), f"must be above the point before it, {previous}. Sort the points."
            )
        previous = utilization


def _preemption(args: Data, path: Path, context: Context) -> None:
    percentage, absolute = args.get("minCandidateNodesPercentage", 10), args.get("minCandidateNodesAbsolute", 100)
    context.in_range((*path, "minCandidateNodesPercentage"), percentage, 0, 100)
    context.in_range((*path, "minCandidateNodesAbsolute"), absolute, 0)
    if percentage == absolute == 0:
        context.report.error((*path, "minCandidateNodesPercentage"), "cannot be 0 when minCandidateNodesAbsolute is 0.")


def _dynamic_resources(args: Data, path: Path, context: Context) -> None:
    if "filterTimeout" not in args:
        return
    if not context.flags.gates.get("DRASchedulerFilterTimeout", True):
        context.report.error(
            (*path, "filterTimeout"), "needs the feature gate DRASchedulerFilterTimeout, which is off."
        )
    elif (duration(args["filterTimeout"]) or 0) < 0:
        context.report.error((*path, "filterTimeout"), "must not be negative.")


def _inter_pod_affinity(args: Data, path: Path, context: Context) -> None:
    context.in_range((*path, "hardPodAffinityWeight"), args.get("hardPodAffinityWeight", 1), 0, 100)


def _node_affinity(args: Data, path: Path, context: Context) -> None:
    affinity, path = args.get("addedAffinity", {}), (*path, "addedAffinity")
    for at, term in items(affinity.get(REQUIRED_AFFINITY, {}), (*path, REQUIRED_AFFINITY), "nodeSelectorTerms"):
        _node_term(term, at, context)
    for at, preferred in items(affinity, path, PREFERRED_AFFINITY):
        if preferred.get("weight"):  # the scheduler skips the others unread
            _node_term(preferred.get("preference", {}), (*at, "preference"), context)


def _node_term(term: Data, path: Path, context: Context) -> None:
    error = context.report.error
    for at, expression in items(term, path, "matchExpressions"):
        operator, values = expression.get("operator", ""), expression.get("values", [])
        _name(expression.get("key", ""), (*at, "key"), context)
        context.one_of((*at, "operator"), operator, ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
        if operator in ("In", "NotIn") and not values:
            error((*at, "values"), f"{operator} needs at least one value.")
        elif operator in ("Exists", "DoesNotExist") and values:
            error((*at, "values"), f"{operator} takes no values.")
        elif operator in ("Gt", "Lt") and (len(values) != 1 or integer(values[0]) is None):
            error((*at, "values"), f"{operator} needs exactly one value, a whole number in quotes.")
        for value_path, value in items(expression, at, "values"):
            if not is_label_value(value):
                error(value_path, f"{quoted(value)} is not a valid label value: use {LABEL_RULE}.")
    for at, field in items(term, path, "matchFields"):
        context.one_of((*at, "operator"), field.get("operator", ""), ("In", "NotIn"))
        if len(field.get("values", [])) != 1:
            error((*at, "values"), "must hold exactly one value.")


def _balanced_allocation(args: Data, path: Path, context: Context) -> None:
    seen = set()
    for at, resource in items(args, path, "resources"):
        if (name := resource.get("name", "")) in seen:
            context.report.error((*at, "name"), f"{quoted(name)} is listed twice.")
        seen.add(name)
        if resource.get("weight", 0) not in (0, 1):
            context.report.error((*at, "weight"), f"must be 1, not {resource['weight']}: this plugin has no weights.")


def _fit(args: Data, path: Path, context: Context) -> None:
    for at, name in items(args, path, "ignoredResources"):
        _name(name, at, context)
    for at, group in items(args, path, "ignoredResourceGroups"):
        if "/" in group:
            context.report.error(at, "must be only the part of a resource's name before the '/'.")
        else:
            _name(group, at, context)
    if "scoringStrategy" not in args:
        return
    strategy, path = args["scoringStrategy"], (*path, "scoringStrategy")
    context.one_of((*path, "type"), strategy.get("type", ""), ("LeastAllocated", "MostAllocated", RATIO))
    for at, resource in items(strategy, path, "resources"):
        context.in_range((*at, "weight"), resource.get("weight") or 1, 1, 100)
    ratio, path = strategy.get("requestedToCapacityRatio"), (*path, "requestedToCapacityRatio")
    if ratio is not None or strategy.get("type") == RATIO:
        if not ratio or not ratio.get("shape"):
            context.report.error((*path, "shape"), "needs at least one point, such as {utilization: 100, score: 10}.")
        _curve(ratio or {}, path, context)


def _topology_spread(args: Data, path: Path, context: Context) -> None:
    defaulting = args.get("defaultingType") or "System"
    context.one_of((*path, "defaultingType"), defaulting, ("System", "List"))
    if defaulting == "System" and args.get("defaultConstraints"):
        context.report.error((*path, "defaultingType"), "must be List when there are defaultConstraints.")
    seen = set()
    for at, constraint in items(args, path, "defaultConstraints"):
        key, action = constraint.get("topologyKey", ""), constraint.get("whenUnsatisfiable", "")
        context.in_range((*at, "maxSkew"), constraint.get("maxSkew", 0), 1)
        _name(key, (*at, "topologyKey"), context)
        context.one_of((*at, "whenUnsatisfiable"), action, ("DoNotSchedule", "ScheduleAnyway"))
        if "labelSelector" in constraint:
            context.report.error((*at, "labelSelector"), "is not allowed: it is worked out for each pod. Remove it.")
        if (key, action) in seen:
            context.report.error(at, "has the topologyKey and whenUnsatisfiable of an earlier constraint.")
        seen.add((key, action))


def _volume_binding(args: Data, path: Path, context: Context) -> None:
    context.in_range((*path, "bindTimeoutSeconds"), args.get("bindTimeoutSeconds", 600), 0)
    gate = "VolumeCapacityPriority" if "VolumeCapacityPriority" in context.release.gates else "StorageCapacityScoring"
    if "shape" in args and not context.flags.gates.get(gate, True):
        context.report.unknown((*path, "shape"), f"needs the feature gate {gate}, which is off.")
    _curve(args, path, context)


_CHECKS: dict[str, Callable[[Data, Path, Context], None]] = {
    "DefaultPreemption": _preemption,
    "DynamicResources": _dynamic_resources,
    "InterPodAffinity": _inter_pod_affinity,
    "NodeAffinity": _node_affinity,
    "NodeResourcesBalancedAllocation": _balanced_allocation,
    FIT: _fit,
    "PodTopologySpread": _topology_spread,
    "VolumeBinding": _volume_binding,
}
