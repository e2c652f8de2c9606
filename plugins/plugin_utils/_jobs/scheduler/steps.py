"""The steps of a rollout, and of its rollback."""

from __future__ import annotations

import contextlib

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import encoded
from ....module_utils._scheduler import removal, rollout, routing, transaction
from ....module_utils._scheduler.survey import past
from ..._cluster import election, scheduler_file
from ..._cluster.cluster_configuration import location_in, pointed_at
from ..._cluster.probe_pod import read_probe
from ..._cluster.routes import read_entries
from ..._cluster.view import elections, stored_routes
from ..._placement.cautions import no_requests
from ..._profiles.presets import caveats
from ..._run.context import Context
from ..._run.job import SKIPPED, Job, Result
from .._shared.inputs import read_desired_config
from .._shared.locking import Lock
from . import planner, restore, route_steps, summary, uninstall
from .plan import Plan
from .state import Rollout

job = Job(Rollout)
_LOCK = Lock()
_UNTOUCHED = "The scheduler was not changed."
_ATTEMPTS = 10


def _is_operator(run: Context) -> bool:
    """Whether this host does what concerns the whole cluster."""
    return run.host == run.target.control_plane[0].name


def _options(run: Context) -> planner.Options:
    if run.vars["scheduler_restore"] and run.vars["scheduler_uninstall"]:
        raise StowageError("Both scheduler_restore and scheduler_uninstall are set. Keep one of them.")
    return planner.Options(
        desired=read_desired_config(run),
        routes=read_entries(run.vars["scheduler_routes"]),
        restore=run.vars["scheduler_restore"],
        uninstall=run.vars["scheduler_uninstall"],
        extra_plugins=run.vars["scheduler_extra_plugins"],
        approved_digest=run.vars["scheduler_plan_digest"],
        assumes_policies=run.check_mode and run.handover.would_have_policies,
    )


@job.step(_UNTOUCHED)
def begin(run: Context, state: Rollout) -> None:
    run.vars.check("scheduler")
    run.vars.at_least("scheduler_timeout", 5)
    run.vars.at_least("scheduler_probe_timeout", 1)
    read_probe(run.vars)
    _options(run)
    run.say(f"Surveying the scheduler on {', '.join(node.name for node in run.target.control_plane)}")


@job.step()
def survey(run: Context, state: Rollout) -> None:
    needs_backups = run.vars["scheduler_restore"] or run.vars["scheduler_uninstall"]
    state.survey(run, None if run.check_mode else _LOCK.holder(run), backups=needs_backups)


@job.step(_UNTOUCHED)
def read_files(run: Context, state: Rollout) -> None:
    views, problems = state.assess(run)
    if problems:
        return
    if run.vars["scheduler_uninstall"]:
        state.pasts[run.host] = found = run.on_node(past)()
        state.read_files(run, lambda views: uninstall.paths_needed(views, found))
    else:
        state.read_files(run, restore.paths_needed if run.vars["scheduler_restore"] else scheduler_file.paths_needed)
    if _is_operator(run) and (run.vars["scheduler_routes"] or run.vars["scheduler_restore"] or stored_routes(views)):
        state.namespaces = run.on_node(routing.namespaces)()


@job.step(_UNTOUCHED)
def make_plan(run: Context, state: Rollout) -> Result:
    views, problems = state.assess(run)
    if problems:
        raise StowageError("\n".join(problems))
    options = _options(run)
    desired, pasts = options.desired, {view.host: state.pasts[view.host] for view in views if options.uninstall}
    if options.restore and (desired or options.routes.present):
        run.warn(
            "scheduler_restore ignores the profiles and routes that are set. A later run with them brings them back."
        )
    state.plan = plan = planner.make_plan(views, options, pasts, state.namespaces)
    if not (options.restore or options.uninstall):
        default = [scheduler_file.DEFAULT_PROFILE] if planner.wants_default(views) or run.handover.is_created else []
        state.named = [*(desired.names if desired else ()), *plan.added, *plan.changed]
        state.caveats = [
            *dict.fromkeys(line for each in (desired.profiles if desired else default) for line in caveats(each))
        ]
    order = [node.view.host for node in plan.order]
    run.warn(*election.warnings(elections(views)))
    run.warn(*plan.advice, *plan.doubts)
    run.summarize(
        plan={"digest": None if options.assumes_policies else plan.digest, "order": order}, profiles=plan.profiles
    )
    run.summarize(routes=[each["route"] for each in plan.routing.after.values()])
    if run.check_mode:
        _say_what_follows(run, plan)
        if holder := views[0].cluster["lock"]:
            run.warn(f"Another run is at work, so this plan may not hold: {holder['who']}.")
        run.summarize(*summary.plan_lines(plan))
        if options.assumes_policies:
            run.summarize("This plan has no digest, since the API servers' new flags will change it.")
        else:
            run.report.approval.add(
                f"Plan digest: {plan.digest}", "To run exactly this plan, add -e scheduler_plan_digest=DIGEST."
            )
    result = Result(
        hosts=[] if run.check_mode else order, changed=plan.has_changes and (run.check_mode or run.task.diff)
    )
    return {**result, "diff": {"prepared": plan.diff()}} if run.task.diff else result


def _say_what_follows(run: Context, plan: Plan) -> None:
    """What is true only once the plan has been carried out."""
    run.summarize(*plan.notes)
    run.warn(*summary.warnings(plan))


@job.step(_UNTOUCHED)
def validate(run: Context, state: Rollout) -> None:
    plan = state.plan
    node = plan.node(run.host)
    if node.files and not run.on_node(transaction.validate_config)(node.expected, [*node.flags], encoded(node.content)):
        run.warn(f"{run.host}: its scheduler was down, so its own binary could not check the file beforehand.")
    if (plan.has_work or run.check_mode) and _is_operator(run):
        old, new = plan.old_configuration, plan.new_configuration
        run.on_node(rollout.rehearse)(read_probe(run.vars), plan.profiles, old, new)
        _check_users(run, plan)
        route_steps.rehearse(run, state)
    if _is_operator(run) and (packers := summary.packers(plan)):
        is_new = bool(set(packers) & {*plan.added, *plan.changed})  # Then any pod may be about to name it.
        if found := run.on_node(rollout.without_requests, 600)(None if is_new else packers):
            run.warn(no_requests(found["count"], found["examples"]))


def _check_users(run: Context, plan: Plan) -> None:
    if users := plan.removed and run.on_node(rollout.users, 600)(plan.removed):
        if not run.vars["scheduler_force"]:
            raise StowageError(f"{summary.in_use(users)} Change their schedulerName, or set scheduler_force=true.")
        run.warn(summary.in_use(users))


@job.step()
def pause(run: Context, state: Rollout) -> Result:
    """Stop the routes whose profile is to go, and see on every API server that they have stopped."""
    if run.check_mode or not state.plan.routing.pauses:
        return SKIPPED
    me, plan = _LOCK.holder(run), state.plan
    with state.turn("routes"):
        if run.role.failed_task:
            return SKIPPED
        if not state.is_pausing:
            run.say("Stopping the routes whose profile goes")
            state.is_pausing = True
            run.on_node(routing.change)(me, {**plan.routing.pauses})
        route_steps.prove(run, state, me, plan.routing.pauses, plan.routing.before | plan.routing.pauses)
    if _is_operator(run):
        _check_users(run, plan)  # A pod may have been sent there since, and be waiting for room.
    return {"changed": True}


@job.step()
def apply(run: Context, state: Rollout) -> Result:
    me, timeout = _LOCK.holder(run), run.vars["scheduler_timeout"]
    change = state.plan.change(run.host, me["id"], timeout)
    doing = "restarting kube-scheduler with the new configuration" if change["interim"] else "writing the file"
    run.say(f"{run.host}: {doing}")
    state.touched.add(run.host)
    run.on_node(transaction.apply, timeout + max(timeout, 90) + 30)(me, change)
    return {"changed": True}


@job.step()
def prove(run: Context, state: Rollout) -> Result:
    if run.check_mode or not _is_operator(run):
        return SKIPPED
    plan = state.plan
    run.say(f"Proving {', '.join(plan.profiles)} with probe pods")
    state.is_answered = False
    state.proof = proof = state.prove(
        run, _LOCK.holder(run), plan.profiles, state.named, run.vars["scheduler_probe_timeout"]
    )
    state.is_answered = True
    route_steps.check_targets(state)
    if proof.problems and not run.vars["scheduler_force"]:
        advice = "If that is meant, as for nodes that are yet to come, set scheduler_force=true."
        raise StowageError("\n".join([*proof.problems, advice]))
    run.warn(*proof.problems, *proof.warnings)
    if plan.has_work:
        _persist(run, state, plan.old_configuration, plan.new_configuration, is_final=not plan.routes_to_prove)
    if not plan.routes_to_prove:
        _conclude(run, state)
    return {"changed": plan.has_work}


def _persist(run: Context, state: Rollout, old: str, new: str, is_final: bool) -> None:
    """If somebody edits kubeadm-config meanwhile, our change is made again on top of theirs."""
    me, plan = _LOCK.holder(run), state.plan
    for _ in range(_ATTEMPTS):
        state.persisting = old, new
        theirs = run.on_node(rollout.persist)(me, {**plan.record(me["id"], old, new), "persisted": is_final}, old, new)
        if theirs is None:
            return
        old, new = theirs, pointed_at(theirs, plan.location)
    raise StowageError("The ConfigMap kubeadm-config keeps being changed by somebody else.")


def _conclude(run: Context, state: Rollout) -> None:
    plan, proof = state.plan, state.proof
    state.is_proved = True
    _say_what_follows(run, plan)
    run.summarize(proof.summary, *summary.result_lines(plan), *state.caveats, proofs=proof.answers)


@job.step()
def route(run: Context, state: Rollout) -> Result:
    """Only now that the proof is on record: until then, the nodes would take a dead run's profiles back."""
    if run.check_mode or not state.plan.routes_to_prove:
        return SKIPPED
    me, plan = _LOCK.holder(run), state.plan
    with state.turn("routes"):
        if run.role.failed_task:
            return SKIPPED
        if not state.is_routing:
            run.say("Changing the routes, and proving them with dry-run pods")
            state.is_routing = True
            run.on_node(routing.change)(me, plan.routing.changes)
        route_steps.prove(run, state, me, plan.routes_to_prove, plan.routing.after)
        state.routed.add(run.host)
        if len(state.routed) == len(plan.nodes) and (texts := state.persisting):
            run.on_node(rollout.persist)(me, plan.record(me["id"], *texts), texts[1], texts[1])
            _conclude(run, state)
    return {"changed": bool(plan.routing.changes)}


@job.step()
def clear(run: Context, state: Rollout) -> Result:
    if run.check_mode or not state.plan.uninstalls:
        return SKIPPED
    me, plan = _LOCK.holder(run), state.plan
    with state.turn("clear"):
        run.on_node(removal.clear_node)(me)
        state.cleared.add(run.host)
        if len(state.cleared) == len(plan.nodes):
            run.on_node(removal.clear_cluster)(me)
            run.summarize(summary.uninstalled(plan))
    return {"changed": plan.has_leftovers}


@job.step(after_failure=True)
def investigate(run: Context, state: Rollout) -> None:
    """Before the rollback replaces the process: what the leader has to say about the failed proof."""
    if state.is_answered is False:
        with contextlib.suppress(StowageError):
            views = state.assess(run)[0]
            said = run.on_node(rollout.leader_log, 30)(elections(views)[0]["lease"])
            if said["log"]:
                run.add_errors(f"{run.host}: kube-scheduler logged:\n{said['log']}")
            elif problem := election.stranger(views, said["holder"]):
                run.add_errors(problem)
    with contextlib.suppress(StowageError), state.turn("retract"):  # Another node may manage it.
        if not state.is_proved and (texts := state.persisting):
            route_steps.withdraw(run, state, _LOCK.holder(run))
            _retract(run, state, *texts)


def _retract(run: Context, state: Rollout, old: str, new: str) -> None:
    """If somebody has edited kubeadm-config meanwhile, only the scheduler's file is taken out of their text."""
    location = location_in(old)[0]
    for _ in range(_ATTEMPTS):
        theirs = run.on_node(rollout.retract, 60)(_LOCK.holder(run), state.plan.last_record, old, new)
        if theirs is None:
            state.persisting = None
            return
        old, new = pointed_at(theirs, location), theirs


@job.step(after_failure=True)
def list_undo(run: Context, state: Rollout) -> Result:
    """In reverse, so that the node which failed, or else the one that was changed last, goes back first."""
    touched = state.touched
    pending = list(state.plan.pending) if touched or state.is_answered is not None else []
    if state.is_proved:
        return {"hosts": []}
    if state.persisting:
        # kubeadm-config may name the file by now. Each node's guard finds out, and keeps or undoes its part.
        state.unconfirmed.add(*touched, *pending)
        return {"hosts": []}
    return {"hosts": list(dict.fromkeys([*reversed(touched), *pending]))}


@job.step(after_failure=True)
def undo(run: Context, state: Rollout) -> Result:
    run.say(f"{run.host}: putting the previous configuration back")
    try:
        left = run.on_node(transaction.undo, max(run.vars["scheduler_timeout"], 90) + 90)(_LOCK.holder(run))
    except StowageError as error:
        run.add_errors(f"The rollback failed on {error}")
        state.unconfirmed.add(run.host)
        return {"changed": True}
    run.warn(*(f"{run.host}: {path} has somebody else's edit, which is kept." for path in left["kept"]))
    for path in left["conflicts"]:
        run.add_errors(f"{run.host}: somebody has edited our own lines in {path}, so it was left as it is.")
    (state.in_conflict if left["conflicts"] else state.undone).add(run.host)
    return {"changed": True}


@job.step(after_failure=True)
def resume(run: Context, state: Rollout) -> None:
    if not (state.is_proved or state.persisting or state.unconfirmed or state.in_conflict):
        with contextlib.suppress(StowageError), state.turn("routes"):  # Another node may manage it.
            route_steps.resume(run, state, _LOCK.holder(run))


@job.step(after_failure=True)
def fail(run: Context, state: Rollout, failure: str) -> Result:
    aftermath = summary.aftermath(run.role.hosts, state.undone, state.unconfirmed, state.in_conflict) or _UNTOUCHED
    if state.is_proved:
        aftermath = "The scheduler is as it was before Stowage, but backups are left. Run the uninstall again."
    elif state.is_routing or state.is_pausing:
        aftermath += " The routes could not be put back. status.yml shows them, and the next run finishes the change."
    run.report.aftermath = aftermath
    run.summarize(rolled_back=list(state.undone))
    if not run.role.failed_task:
        run.add_errors(failure)
    return {"failed": True, "msg": aftermath}


@job.step(after_failure=True)
def settle(run: Context, state: Rollout) -> Result:
    if run.check_mode or not state.survey_of(run.host):
        return SKIPPED
    with contextlib.suppress(StowageError):  # Then the lock expires, and the node's guard settles it.
        run.on_node(transaction.settle, 45)(_LOCK.holder(run), state.is_proved)
    return {}
