"""The steps that empty nodes, and that give them back."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from ....module_utils._base.errors import StowageError
from ....module_utils._kube import snapshot
from ....module_utils._kube.holds import Hold, is_unready, owner_key
from ....module_utils._maintenance import consolidation
from ....module_utils._maintenance.eviction import Terms
from ..._placement.cautions import about_moves, about_requests
from ..._placement.cluster import Cluster
from ..._placement.consolidation import Plan, Planner, is_same_digest
from ..._placement.rehearsal import Rehearsal
from ..._run.context import Context
from ..._run.identity import dying_with_the_run
from ..._run.job import SKIPPED, Job, Result
from ..._text.names import count, some
from .._shared import placement
from .._shared.locking import Lock
from . import summary
from .state import Consolidation

job = Job(Consolidation)
# Nobody renews it during the rehearsal. If it expires and another run takes it, this one stops before any change.
_LOCK = Lock(300)
_UNCHANGED = "Nothing was changed."
# A pod's grace period comes on top of drain_timeout, and only the node knows it. SSH's keep-alives notice a lost host.
_LONGEST_GRACE = 24 * 3600


@job.step(_UNCHANGED)
def begin(run: Context, state: Consolidation) -> None:
    placement.read_options(run)
    run.vars.seconds("drain_timeout")


@job.step()
def survey(run: Context, state: Consolidation) -> None:
    state.survey(run, None)


@job.step(_UNCHANGED)
def inspect(run: Context, state: Consolidation) -> None:
    views, problems = state.assess(run)
    view = placement.informed(views, problems)
    if not run.vars["consolidate_release"]:  # That must work on a cluster that is in trouble.
        problems += placement.staleness(view)
        if not view.is_up:
            problems.append(f"{view.label}: kube-scheduler is not healthy, so evicted pods would get no node.")
        if problems:
            raise StowageError("\n".join(problems))
        state.schedulers = placement.schedulers_of(view)
    if run.check_mode and (holder := view.cluster["lock"]):
        run.warn(f"Another run is at work, so this plan may not hold: {holder['who']}.")
    state.operator = view.host


@job.step(_UNCHANGED)
def release(run: Context, state: Consolidation) -> Result:
    if run.host != state.operator or not run.vars["consolidate_release"]:
        return SKIPPED
    if not run.check_mode:
        _LOCK.take(run)
    cordons = run.on_node(consolidation.cordoned)()
    names = [name for name, each in cordons.items() if not each["is_draining"]]
    if busy := [name for name in cordons if name not in names]:
        run.warn(f"An upgrade or a removal has begun on {some(busy)}. Finish that first: the cordon stays.")
    if names and not run.check_mode:
        run.aftermath = "Some nodes may still be cordoned. Run again with consolidate_release=true."
        names = run.on_node(consolidation.release, 1800)(_LOCK.holder(run), names)
    told = f"{'Would uncordon' if run.check_mode else 'Uncordoned'} {some(names, shown=30)}. Running pods do not move."
    run.summarize(told if names else "No node was uncordoned.", released=names)
    return {"changed": bool(names)}


@job.step(_UNCHANGED)
def read_cluster(run: Context, state: Consolidation) -> Result:
    if run.host != state.operator or run.vars["consolidate_release"]:
        return SKIPPED
    if not run.check_mode:
        _LOCK.take(run)
        seconds = run.vars.seconds("drain_timeout")
        for cordon in run.on_node(consolidation.cordoned)().values():
            if "awaited" in (mark := cordon["mark"]):
                run.say(f"An earlier run did not finish. Checking the replacement of {mark['awaited']['pod']}")
                state.cordoning = mark["digest"]
                run.on_node(consolidation.resume, seconds + _LONGEST_GRACE)(_LOCK.holder(run), mark, seconds)
                state.cordoning = ""
    state.snapshot = run.on_node(snapshot.snapshot, 1800)()
    return {}


@job.step(_UNCHANGED)
def make_plan(run: Context, state: Consolidation) -> Result:
    if run.vars["consolidate_release"]:
        return {"hosts": []}
    approved, schedulers, cluster = run.vars["consolidate_plan_digest"], state.schedulers, Cluster(state.snapshot)
    options = dataclasses.replace(placement.read_options(run), approved_digest=approved)
    run.say(f"Rehearsing on kube-scheduler {schedulers.version}")
    with dying_with_the_run(), Rehearsal(cluster, schedulers) as rehearsal:
        plan = Planner(cluster, schedulers, options).plan(rehearsal)
    if approved is not None and not is_same_digest(approved, plan.digest):
        raise StowageError(
            "The plan is not the one that was approved in consolidate_plan_digest. Pods or nodes have changed since, "
            "or the scheduler broke a tie another way. Review it again with --check, and without that variable."
        )
    run.warn(*schedulers.warnings, *about_requests(cluster, plan.freed), *about_moves(cluster, plan.moves))
    if run.check_mode:
        run.summarize(*summary.would(plan), consolidation=placement.report_field(plan))
        advice = "To run exactly this plan, add -e consolidate_plan_digest=DIGEST."
        run.report.approval.add(f"Plan digest: {plan.digest}", advice)
        return {"hosts": [], "changed": bool(plan.emptying or plan.reopening)}
    state.plan = plan
    begun = {node.name for node in cluster.nodes.values() if node.mark and node.mark["digest"] == plan.digest}
    state.terms = Terms(
        mark={"state": "emptying", "digest": plan.digest, "since": "", "nodes": len({*begun, *plan.emptying})},
        staying=[n.name for n in cluster.nodes.values() if n.name in plan.kept and not is_unready(n.item)],
        planned={name: [pod.uid for pod in cluster.nodes[name].pods] for name in plan.emptying},
        may_move=list(options.may_move),
        seconds=run.vars.seconds("drain_timeout"),
    )
    return {"hosts": plan.emptying}


def _work(run: Context, state: Consolidation) -> tuple[Plan, Terms] | None:
    plan, terms = (state.plan, state.terms) if run.host == state.operator else (None, None)
    return (plan, terms) if plan and terms else None


@job.step(_UNCHANGED)
def cordon(run: Context, state: Consolidation) -> Result:
    work = _work(run, state)
    if not work or not (work[0].emptying or work[0].reopening):
        return SKIPPED
    plan, terms = work
    if plan.emptying:
        run.say(f"Cordoning {some(sorted(plan.emptying))}")
    state.cordoning = plan.digest
    begun = run.on_node(consolidation.cordon, 600 + 5 * len(plan.emptying))(_LOCK.holder(run), terms, plan.reopening)
    if closed := [name for name in plan.reopening if name not in begun["reopened"]]:
        raise StowageError(
            f"The plan counts on {some(closed)}, which could not be uncordoned. An upgrade or a removal has begun "
            "there, or somebody else has set the cordon."
        )
    changed = {name: [Hold(*hold) for hold in holds] for name, holds in begun["changed"].items()}
    notes = [
        f"{name} has changed since the rehearsal, so it stays. {holds[0].reason}" for name, holds in changed.items()
    ]
    if notes and run.vars["consolidate_plan_digest"] is not None:
        raise StowageError("\n".join([*notes, "That is not the plan that was approved."]))
    run.warn(*notes)
    state.plan = plan.without(changed)
    state.is_partial = bool(changed)
    planned = {name: uids for name, uids in terms["planned"].items() if name not in changed}
    state.terms = terms | {"mark": begun["mark"], "planned": planned}
    return {"changed": True}


@job.step()
def empty(run: Context, state: Consolidation, node: str) -> Result:
    """Make the moves up to that node's last. On a tight plan, large pods of later nodes come among them."""
    work = _work(run, state)
    if not work or node not in work[1]["planned"]:
        return SKIPPED
    (plan, terms), me = work, _LOCK.holder(run)
    end = max((at + 1 for at, move in enumerate(plan.moves) if move.source == node), default=0)
    deadline, place = 3 * terms["seconds"] + _LONGEST_GRACE, plan.emptying.index(node) + 1
    run.say(f"{node} ({place} of {len(plan.emptying)}): moving {count(len(terms['planned'][node]), 'pod')}")
    for at, move in list(enumerate(plan.moves))[state.passed : end]:
        is_first = all(earlier.source != move.source for earlier in plan.moves[:at])
        run.say(f"  {move.pod}")
        if run.on_node(consolidation.move, deadline)(me, terms, move.pod, move.uid, move.source, is_first):
            state.evicted.add(move)
        state.passed = at + 1
    run.on_node(consolidation.finish, deadline)(me, terms, node)
    del terms["planned"][node]
    state.terms = terms
    state.emptied.add(node)
    return {"changed": True}


def _check_replicas(before: Cluster, after: Cluster, moved: Collection[str]) -> None:
    """A replacement may have failed after it first turned Ready."""
    for key, pod in {owner_key(pod.item): pod for pod in before.pods if pod.uid in moved}.items():
        owner, had, has = after.holds.owner(pod.item), before.holds.ready[key], after.holds.ready[key]
        if owner and key[0] != "Job" and has < min(had, owner["spec"].get("replicas", had)):
            raise StowageError(f"The {key[0]} {key[1]}/{key[2]} has {count(has, 'Ready pod')}, and had {had}.")


@job.step()
def prove(run: Context, state: Consolidation) -> Result:
    """From a new snapshot, and not from what the steps have said."""
    work = _work(run, state)
    if not work:
        return SKIPPED
    plan = dataclasses.replace(work[0], moves=list(state.evicted))
    if plan.emptying:
        cluster = Cluster(run.on_node(snapshot.snapshot, 1800)())
        for node in (cluster.nodes[name] for name in plan.emptying if name in cluster.nodes):
            if node.pods or not node.mark:
                raise StowageError(f"{node.name} was emptied, but is not both empty and cordoned now.")
        _check_replicas(Cluster(state.snapshot), cluster, {move.uid for move in plan.moves})
        planner = Planner(cluster, state.schedulers, placement.read_options(run))
        if planner.lacks_headroom:
            run.warn("Requests have grown, and the headroom is gone. consolidate_release=true gives the nodes back.")
        if not state.is_partial:
            run.on_node(consolidation.settle)(_LOCK.holder(run), plan.emptying[-1], planner.state)
    state.cordoning = ""
    run.summarize(*summary.done(plan), consolidation=placement.report_field(plan))
    return {}


@job.step(after_failure=True)
def give_back(run: Context, state: Consolidation) -> Result:
    """Whichever control-plane host can, does."""
    with state.turn("give_back"):
        if state.given_back or not state.cordoning:
            return SKIPPED
        watched = [*terms["staying"], *terms["planned"]] if (terms := state.terms) else []
        try:
            state.given_back = run.on_node(consolidation.give_back, 1800)(_LOCK.holder(run), state.cordoning, watched)
        except StowageError as error:
            run.warn(f"The nodes could not be uncordoned from {error}")
    return {"changed": True}


@job.step(after_failure=True)
def fail(run: Context, state: Consolidation, failure: str) -> Result:
    if not run.role.failed_task:
        run.add_errors(failure)
    if state.cordoning:
        run.report.aftermath = summary.aftermath(len(state.evicted), state.given_back)
        if plan := state.plan:
            freed = state.given_back["freed"] if state.given_back else [*plan.freed_before, *state.emptied]
            run.summarize(consolidation=placement.report_field(summary.stopped(plan, freed, state.evicted)))
    return {"failed": True, "msg": run.report.aftermath or _UNCHANGED}


@job.step(after_failure=True)
def release_lock(run: Context, state: Consolidation) -> None:
    if run.role.holder and state.survey_of(run.host):
        _LOCK.release(run)
