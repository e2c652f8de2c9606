"""The steps that take one node out of a cluster."""

from __future__ import annotations

from ....module_utils._base.errors import StowageError
from ....module_utils._kube import etcd, snapshot
from ....module_utils._maintenance import nodes, removal
from ....module_utils._maintenance.reset import reset
from ..._cluster import cluster_configuration, election
from ..._cluster.nodes import node_name
from ..._cluster.view import View
from ..._placement.lab import LabError
from ..._providers.docker import containers, gateway
from ..._providers.docker.cluster import point_balancer
from ..._providers.docker.members import members
from ..._run.context import Context
from ..._run.identity import dying_with_the_run
from ..._run.job import SKIPPED, Job, Result
from ..._run.role_target import RunState
from ..._run.state import Failure
from ..._text.names import count
from ..._version import Version
from .._shared import access, placement
from .._shared.approval import check_approved
from .._shared.locking import Lock
from .fit import Leaving
from .plan import Survey, check_endpoint, check_quorum, losses, plan_removal
from .state import Removal

job = Job(Removal)
_LOCK = Lock(300)
_UNCHANGED = "Nothing was changed."
_CORDONED = "The node is cordoned, and still in the cluster. Run remove_node.yml again, or `kubectl uncordon` it."
_DRAINED = "The node is drained. Fix the cause and run remove_node.yml again."


@job.step()
def survey(run: Context, state: Removal) -> None:
    try:
        facts = run.on_node(removal.removal_facts, 60)()
    except StowageError as error:
        state.surveys[run.host] = Failure(str(error))
        return
    try:
        can_ask = run.node.control_plane and facts["authority"]
        state.surveys[run.host] = Survey(facts, run.on_node(nodes.overview, 300)() if can_ask else None)
    except StowageError as error:
        state.surveys[run.host] = Survey(facts, api_error=str(error))


@job.step(_UNCHANGED)
def make_plan(run: Context, state: Removal) -> None:
    run.vars.check("remove_node")
    wanted, target = run.vars["stowage_node"], run.target
    if not wanted:
        raise StowageError("Name the node to remove with -e stowage_node=NAME.")
    if missed := [node.name for node in target.nodes if node.name not in run.play.hosts]:
        raise StowageError(f"This play leaves out {', '.join(missed)}. remove_node needs every node.")
    surveys = {node.name: state.surveys[node.name] for node in target.nodes}
    tunnels = gateway.find(target.engine, target.name)
    plan = plan_removal(wanted, surveys, [node.name for node in target.containers], tunnels.peers if tunnels else ())
    found = members(target.engine, target.name) if target.engine else []
    state.container = next((each.id for each in found if each.name == plan.host), None)
    state.plan, state.operator = plan, plan.operator


@job.step(_UNCHANGED)
def inspect(run: Context, state: Removal) -> Result:
    if run.host != state.operator:
        return SKIPPED
    plan = state.plan
    name, listed = plan.name, plan.overview["nodes"]
    endpoint = cluster_configuration.read(plan.overview["configuration"]).get("controlPlaneEndpoint") or ""
    control_plane = [other for other, node in listed.items() if node["control_plane"]]
    found = run.on_node(removal.dependents, 600)(name, endpoint, control_plane)
    check_endpoint(name, plan.addresses, found["endpoint"], plan.servers)
    if found["election"] and (problems := election.restart_problems([found["election"]])):
        raise StowageError("\n".join(problems))
    ready, at_risk = name not in listed or listed[name]["ready"], plan.overview["at_risk"].get(name, [])
    notes = losses(name, ready, at_risk, found, run.vars["drain_discard_data"])
    work = [name, plan.host, state.container, plan.is_reachable, plan.is_registered, plan.etcd_member]
    check_approved(run, "remove_node_plan_digest", plan.facts["authority"], work, notes)
    for note in notes:
        run.say(note)
        run.warn(note)
    if found["pods"]:
        _check_fit(run, state, must_fit=ready and not run.vars["remove_node_force"])
    if run.check_mode:
        member = ", remove its etcd member" if plan.etcd_member else ""
        run.summarize(f"Would drain {name}{member}, reset it and delete it.", removed=name)
        run.finish_early()
    return {"changed": run.check_mode}


def _check_fit(run: Context, state: Removal, must_fit: bool) -> None:
    """The pods of a node that is not Ready are down already, so keeping it would not help them."""
    name = state.plan.name
    leaving = Leaving(run.on_node(snapshot.snapshot, 1800)(), name)
    names = [pod.name for pod in leaving.pods]
    if not names:
        return
    told = f"{count(len(names), 'pod')} of {name} {'would' if run.check_mode else 'must'} move: {', '.join(names)}."
    run.say(told)
    run.summarize(told, moving=names)
    state.survey(run, None)
    facts = state.survey_of(run.host)
    try:
        if not facts:
            raise LabError(f"The scheduler's profiles could not be read on {run.host}.")
        with dying_with_the_run():
            misfits, warnings = leaving.misfits(placement.schedulers_of(View(run.host, facts)))
    except StowageError as error:  # A controller with no network, for one, must still be able to remove a node.
        misfits, warnings = [], [f"It is unknown whether those pods fit on the other nodes. {error}"]
    refusal = "\n  ".join([f"Without {name}, these pods would stay Pending:", *misfits])
    if misfits and must_fit:
        raise StowageError(f"{refusal}\nAdd a node or make room first, or set remove_node_force=true.")
    for warning in [*warnings, refusal] if misfits else warnings:
        run.say(warning)
        run.warn(warning)


@job.step(_UNCHANGED)
def drain(run: Context, state: Removal) -> Result:
    if run.host != state.operator:
        return SKIPPED
    _LOCK.take(run)
    plan, me, run.aftermath = state.plan, _LOCK.holder(run), _CORDONED
    if plan.is_registered:
        run.say(f"Draining {plan.name}")
        seconds, discard = run.vars.seconds("drain_timeout"), run.vars["drain_discard_data"]
        run.on_node(nodes.drain, seconds + 300)(me, [plan.name], seconds, evict=True, discard=discard)
    if plan.etcd_member:
        now = run.on_node(etcd.members)() or []  # A drain takes a while.
        for member in (each for each in now if each["id"] == plan.etcd_member):
            check_quorum(plan.name, member, now)
        run.say(f"Removing the etcd member of {plan.name}")
        run.on_node(nodes.remove_etcd_member, 300)(me, plan.etcd_member)
    return {"changed": plan.is_registered or bool(plan.etcd_member)}


@job.step(_DRAINED)
def reset_host(run: Context, state: Removal) -> Result:
    target = run.target
    if run.host != state.plan.host or not (run.node.container or state.plan.is_reachable):
        return SKIPPED
    if not run.node.container:
        run.say(f"{run.host}: resetting")
        return {"changed": run.on_node(reset, 1500)()}
    for member in members(target.docker, target.name):
        if member.id == state.container:
            containers.remove(target.docker, member.id)
    RunState(run.root).forget_node(run.host)
    point_balancer(target.docker, target.name)
    return {"changed": True}


@job.step(_DRAINED)
def delete(run: Context, state: Removal) -> Result:
    if run.host != state.operator:
        return SKIPPED
    plan = state.plan
    run.say(f"Deleting the node {plan.name}")
    tunnels = gateway.find(run.target.engine, run.target.name)
    if has_tunnel := bool(tunnels and plan.name in tunnels.peers):
        assert tunnels
        gateway.dismiss(run.target.docker, tunnels, plan.name)
    leads = run.on_node(removal.delete_node, 300)(_LOCK.holder(run), plan.name, plan.is_control_plane)
    run.summarize(f"Removed {plan.name} from the cluster.", removed=plan.name)
    if not leads:
        run.warn("No scheduler has taken over the lease yet, so pods may stay Pending. Check with status.yml.")
    if not plan.is_reachable and not (plan.host and run.target.node(plan.host).container):
        how = "run remove_node.yml with an inventory that lists it" if has_tunnel else "run `kubeadm reset` on it"
        run.warn(f"{plan.name} could not be reached, and was not reset. If it comes back, {how}.")
    if plan.host and run.target.inventory:
        run.summarize(f"Take {plan.host} out of the inventory, or site.yml will join it again.")
    listed = plan.overview["nodes"]  # The kubeconfig may name the node that has gone.
    access.refresh(run, plan.facts, Version.parse(listed[node_name(plan.facts, run.host)]["kubelet"]))
    return {"changed": plan.is_registered or has_tunnel}


@job.step(after_failure=True)
def release_lock(run: Context, state: Removal) -> None:
    if run.host == state.operator:
        _LOCK.release(run)
