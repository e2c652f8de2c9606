"""What a rollout tells people."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import yaml

from ....module_utils._kube.workloads import Tally
from ..._cluster.routes import described
from ..._profiles.merge.meaning import name_of, named_profiles
from ..._profiles.presets import packs
from ..._profiles.validate import read
from ..._text.names import count
from .plan import Plan


def plan_lines(plan: Plan) -> list[str]:
    if not plan.has_changes:
        return ["Nothing would change."]
    steps = [
        f"{node.view.host} ({'restart' if node.restarts else 'no restart'}"
        f"{', holds the lease' if node.view.leads else ''})"
        for node in plan.order
    ]
    if plan.routing.pauses:
        steps.insert(0, "the routes whose profile goes")
    if plan.changes_configuration:
        steps.append("the ConfigMap kubeadm-config")
    if plan.routing.changes.keys() - plan.routing.pauses.keys():
        steps.append("the routes")
    if plan.has_leftovers:
        steps.append("Stowage's backups and its record, which cannot be undone")
    by_verb = {"Would add": plan.added, "Would change": plan.changed, "Would remove": plan.removed}
    routes = _route_lines(plan, "Would add", "Would remove")
    return [*_profile_lines(by_verb), *routes, f"Would change, in this order: {', '.join(steps)}."]


def _route_lines(plan: Plan, add: str, remove: str) -> list[str]:
    by_verb = {add: plan.routing.made, remove: plan.routing.removed}
    return [f"{verb} {described(each['route'])}." for verb, routes in by_verb.items() for each in routes.values()]


def _profile_lines(by_verb: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"{verb} the {'profile' if len(names) == 1 else 'profiles'} {', '.join(names)}."
        for verb, names in by_verb.items()
        if names
    ]


def kubespray_warning(plan: Plan) -> list[str]:
    content = plan.nodes[0].content
    if not content or plan.uninstalls or not any(node.view.facts["kubespray"] for node in plan.nodes):
        return []
    profiles = yaml.safe_dump({"kube_scheduler_profiles": read(content).get("profiles") or []}, sort_keys=False)
    return [
        "Kubespray manages this cluster, and its next run will rewrite the scheduler's file. To keep the profiles, "
        f"put this in its inventory:\n{profiles.rstrip()}"
    ]


def warnings(plan: Plan) -> list[str]:
    found = kubespray_warning(plan)
    if plan.location and (plan.order or plan.changes_configuration) and not plan.uninstalls:
        found.append(
            f"A control-plane node that is joined by hand needs {plan.location.on_node} first, or its scheduler "
            "cannot start. Copy it from another node before `kubeadm join`."
        )
    return found


def packers(plan: Plan) -> list[str]:
    """The profiles that will prefer fuller nodes."""
    content = plan.nodes[0].content
    return (
        [name_of(profile) for profile in named_profiles(read(content)) if packs(profile)]
        if content and not plan.uninstalls
        else []
    )


def in_use(users: Mapping[str, Tally]) -> str:
    lines = [
        f"The profile {name} would be removed, but {count(found['count'], 'object')} would be left naming it: "
        f"{', '.join(found['examples'])}."
        for name, found in users.items()
    ]
    return "\n".join([*lines, "Their new pods would stay Pending with no event."])


def result_lines(plan: Plan) -> list[str]:
    order = [node.view.host for node in plan.order]
    by_verb = {"Added": plan.added, "Changed": plan.changed, "Removed": plan.removed}
    lines = [*_profile_lines(by_verb), *_route_lines(plan, "Added", "Removed")]
    if order:
        lines.append(f"Changed {', then '.join(order)}.")
    if (order or plan.routing.changes) and not plan.uninstalls:
        lines[-1] += " scheduler_restore=true takes that back."
    if plan.changes_configuration:
        lines.append("Updated kubeadm-config, which `kubeadm upgrade` writes the scheduler's manifest from.")
    if (others := [name for name in plan.profiles if name != "default-scheduler"]) and not plan.uninstalls:
        lines.append(f"Pods opt in with `schedulerName: {others[-1]}`. Running pods do not move.")
    elif order:
        lines.append("Running pods do not move.")
    return lines


def uninstalled(plan: Plan) -> str:
    if not plan.has_changes:
        return "There was nothing to uninstall."
    done = "Uninstalled, but for what the warnings say stays." if plan.doubts else "Uninstalled."
    return f"{done} A later run of scheduler.yml or site.yml begins anew, as on a cluster that never had a rollout."


def aftermath(hosts: Sequence[str], undone: Sequence[str], stuck: Sequence[str], edited: Sequence[str]) -> str:
    """Where a rollback has left each host, or "" if none was touched."""
    if not (undone or stuck or edited):
        return ""
    spared = [host for host in hosts if host not in (*undone, *stuck, *edited)]
    parts = (
        (undone, "The previous configuration is back on {}."),
        (stuck, "{} could not be confirmed; unless it reboots, such a node undoes the change by itself."),
        (edited, "The change is still on {}: fix the file by hand, or drop that edit with scheduler_restore=true."),
        (spared, "Not touched: {}."),
    )
    advice = "Check with status.yml, then run again." if stuck or edited else "Fix the cause and run again."
    return " ".join([*(text.format(", ".join(names)) for names, text in parts if names), advice])
