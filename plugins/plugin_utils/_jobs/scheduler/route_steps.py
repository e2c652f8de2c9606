"""What the steps of a rollout do about routes."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.lock import Holder
from ....module_utils._kube.policies import StoredRoutes
from ....module_utils._scheduler import rollout, routing
from ..._cluster.probe_pod import read_probe
from ..._cluster.routes import described
from ..._run.context import Context
from .state import Rollout


def _trials(run: Context, state: Rollout, names: Collection[str], routes: StoredRoutes) -> list[routing.Trial]:
    return state.plan.routing.trials(names, routes, read_probe(run.vars)["template"]["metadata"].get("labels", {}))


def rehearse(run: Context, state: Rollout) -> None:
    plan, names = state.plan.routing, state.plan.routes_to_prove
    if not names or run.handover.would_have_policies:
        return
    trials = _trials(run, state, names, plan.after)
    state.sites = sites = dict(
        zip(names, run.on_node(routing.rehearse, 900)(plan.made, read_probe(run.vars), trials), strict=True)
    )
    for name in (name for name in names if name in plan.after and not sites[name]["namespace"]):
        why = sites[name]["refusal"] or "it has no namespace yet"
        run.warn(f"Of {described(plan.after[name]['route'])}, the policy can be proved but not the selectors: {why}.")


def prove(run: Context, state: Rollout, me: Holder, names: Collection[str], routes: StoredRoutes) -> None:
    """On this host's API server, that those routes work as they should with these ROUTES in the cluster."""
    trials, seconds = _trials(run, state, names, routes), run.vars["scheduler_probe_timeout"]
    sites = [state.sites[name] for name in names]
    run.on_node(routing.prove, 120 + seconds * len(trials))(me, read_probe(run.vars), trials, sites, seconds)


def check_targets(state: Rollout) -> None:
    """scheduler_force keeps a profile that can place no pod, but sends none there."""
    for route in (each["route"] for each in state.plan.routing.made.values()):
        if route["schedulerName"] not in state.proof.proved:
            raise StowageError(f"The profile {route['schedulerName']} can place no pod, so it cannot have a route.")


def withdraw(run: Context, state: Rollout, me: Holder) -> None:
    """Before the nodes go back: no route may lead to a profile that they will lose."""
    if state.is_routing:
        plan = state.plan.routing
        run.on_node(routing.put_back, 120)(me, {**plan.way_back, **plan.pauses})
        state.is_routing = False
        with contextlib.suppress(StowageError):
            _name_the_stranded(run, state)


def _name_the_stranded(run: Context, state: Rollout) -> None:
    for name, found in run.on_node(rollout.users, 600)(state.plan.added).items():
        if pods := [each for each in found["examples"] if each.startswith("Pod ")]:
            run.warn(f"The profile {name} goes again. Delete those of these that stay Pending: {', '.join(pods)}.")


def resume(run: Context, state: Rollout, me: Holder) -> None:
    """Once all the nodes have their profiles back."""
    if state.is_pausing:
        plan = state.plan.routing
        run.on_node(routing.put_back, 120)(me, {name: plan.before[name] for name in plan.pauses})
        state.is_pausing = False
