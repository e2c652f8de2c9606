"""From the nodes' surveys and the run's options to a plan."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._scheduler.survey import Past
from ..._cluster import cluster_configuration, election, policy_flags
from ..._cluster.fitness import manifest_problem
from ..._cluster.location import Location
from ..._cluster.overlap import Namespaces
from ..._cluster.routes import Entries, check_profiles
from ..._cluster.scheduler_file import DEFAULT_PROFILE, is_same_config, shared_location
from ..._cluster.view import View, stored_routes
from ..._profiles.merge import DesiredConfig, desired_config, reconcile
from ..._profiles.validate import WillNotPack
from ..._version import Version
from . import routing
from .plan import NodePlan, Plan
from .restore import plan_restore
from .uninstall import plan_uninstall


@dataclasses.dataclass(frozen=True)
class Options:
    #: None when the run names no profiles at all.
    desired: DesiredConfig | None
    routes: Entries = dataclasses.field(default_factory=Entries)
    restore: bool = False
    uninstall: bool = False
    extra_plugins: Collection[str] = ()
    approved_digest: str | None = None
    #: In a dry run of site, which would have turned the API servers' policies on by now.
    assumes_policies: bool = False


def _with_routes(plan: Plan, views: Sequence[View], options: Options, namespaces: Namespaces) -> Plan:
    present, record, entries = stored_routes(views), plan.last_record, options.routes
    if options.uninstall:
        asked, entries = {}, Entries()
    elif options.restore:
        earlier = record.get("routes_before", {}) if record and record["change"] == plan.restores else {}
        asked, entries = routing.restored(present, earlier), Entries()
    else:
        asked = routing.wanted(present, entries)
    plan.routing = routing.plan_routes(present, asked, plan.profiles, namespaces)
    off = [view for view in views if not view.cluster["routing"]["is_on"]]
    if off and (entries.present or plan.routing.made) and not options.assumes_policies:
        version = Version.parse(off[0].cluster["version"])
        raise StowageError(policy_flags.refusal([view.host for view in off], version))
    check_profiles(entries.present, plan.profiles)
    routing.check_overlaps(plan.routing)
    plan.advice += routing.advice(plan.routing, entries)
    is_seen = any(view.cluster["routing"]["is_served"] for view in views)
    if record and record.get("has_routes") and not is_seen and (plan.removed or plan.uninstalls or entries.absent):
        version = Version.parse(views[0].cluster["version"])
        refusal = policy_flags.refusal([view.host for view in views], version)
        raise StowageError(f"The cluster has routes, which cannot be removed while their API is off.\n{refusal}")
    return plan


def make_plan(views: Sequence[View], options: Options, pasts: Mapping[str, Past], namespaces: Namespaces) -> Plan:
    """PASTS are needed only for an uninstall, and NAMESPACES only where there are routes."""
    if options.uninstall:
        plan = plan_uninstall(views, pasts, options.desired or DesiredConfig())
    elif options.restore:
        plan = plan_restore(views)
    else:
        plan = plan_rollout(views, options.desired, options.extra_plugins)
    plan = _with_routes(plan, views, options, namespaces)
    approved = options.approved_digest
    if approved is not None and approved.removeprefix("sha256:") != plan.digest.removeprefix("sha256:"):
        raise StowageError(
            "The plan is not the one that was approved in scheduler_plan_digest. The cluster or the wanted "
            "profiles or routes have changed since. Review it again with --check --diff, and without that variable."
        )
    if problems := election.lease_problems(views, any(node.restarts for node in plan.nodes)):
        raise StowageError("\n".join(problems))
    return plan


def wants_default(views: Sequence[View]) -> bool:
    """Only a cluster that has never had a rollout gets the default, and never in place of a profile of that name."""
    name = DEFAULT_PROFILE["schedulerName"]
    return views[0].cluster["record"] is None and not any(name in view.profiles_on_disk for view in views)


def plan_rollout(views: Sequence[View], desired: DesiredConfig | None, extra_plugins: Collection[str] = ()) -> Plan:
    if problems := [manifest_problem(view) for view in views if view.manifest_problem]:
        raise StowageError("\n".join(problems))
    if desired is None:
        desired = desired_config([DEFAULT_PROFILE] if wants_default(views) else [])
    outcomes = reconcile([view.config for view in views], desired, extra_plugins=extra_plugins)
    shared = shared_location(views)
    nodes, notes = [], _notes({host: outcome.notes for host, outcome in outcomes.items()})
    for view in views:
        outcome = outcomes[view.host]
        node = NodePlan(view, outcome.content, view.manifest.flags, outcome.profile_names)
        nodes.append(node)
        location = None if outcome.content is None else view.location or view.manifest.locate(shared)
        if location:
            node.set_file(location.on_node, outcome.content)
            if not view.location and view.content(location.on_node) not in (None, outcome.content):
                notes.append(
                    f"{view.host}: {location.on_node}, which no scheduler loads, is replaced. It is backed up."
                )
        unwired = location is not None and not (view.location and view.manifest.is_mounted)
        if node.files or unwired or view.is_stale or (view.facts["pending"] and not view.is_up):
            node.restart_with(location)
        if location and location.on_node != shared.on_node:
            _keep_copy(node, shared, notes)
        if not view.is_up and not (node.restarts and (view.location or view.facts["pending"])):
            raise StowageError(_down(view))

    old = views[0].configuration
    has_file = any(node.content is not None for node in nodes)
    new = cluster_configuration.pointed_at(old, shared) if has_file else old
    # A preset that spreads replicas does so on purpose, and its caveats say so.
    presets = tuple(
        f"scheduler_profiles[{at}]"
        for at, entry in zip(desired.positions, desired.profiles, strict=False)
        if "preset" in entry
    )
    findings = [finding for outcome in outcomes.values() for finding in outcome.advice]
    advice = [str(each) for each in findings if not (each.path.startswith(presets) and isinstance(each, WillNotPack))]
    return Plan(nodes, old, new, shared if has_file else None, None, [*dict.fromkeys(notes)], [*dict.fromkeys(advice)])


def _notes(by_host: Mapping[str, Sequence[str]]) -> list[str]:
    """Each note once, with the hosts that it is about unless that is all of them."""
    about = {
        note: [host for host, notes in by_host.items() if note in notes] for each in by_host.values() for note in each
    }
    return [note if len(hosts) == len(by_host) else f"{', '.join(hosts)}: {note}" for note, hosts in about.items()]


def _keep_copy(node: NodePlan, shared: Location, notes: list[str]) -> None:
    """kubeadm-config names one path for all nodes, and this node keeps its file at another."""
    if not is_same_config(node.view, node.content, node.view.content(shared.on_node)):
        node.set_file(shared.on_node, node.content)
        notes.append(
            f"{node.view.host} keeps its own path, and gets a copy at {shared.on_node}, which `kubeadm upgrade` "
            "will switch it to."
        )


def _down(view: View) -> str:
    return (
        f"{view.label}: kube-scheduler is not healthy, and this run would not fix it. It logged:\n"
        f"{view.facts['log']}\nFix that first, or go back with scheduler_restore=true."
    )
