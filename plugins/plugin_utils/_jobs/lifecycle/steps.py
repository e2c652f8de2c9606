"""The steps that find the cluster, begin each role afresh, and report."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Iterable, Sequence

from ....module_utils._base.deadlines import stretched_by
from ....module_utils._base.errors import StowageError
from ..._run.context import Context
from ..._run.job import Job, Result
from ..._run.report import write_report
from ..._run.role_target import Found, RunState, choose, is_same_cluster
from ..._run.target import Target, find_target
from ..._run.typos import misspelt
from ..._run.variables import known_names
from ..._text.names import count

job = Job(RunState, is_role=False)
_UNCHANGED = "Nothing was changed."
_CONTROL_PLANE_ONLY = ("scheduler", "status", "services", "preview", "consolidate")
_NEED_NO_HOSTS = ("container_nodes", "destroy")


def _start_report(run: Context, playbook: str) -> None:
    run.report.start(playbook, run.check_mode)
    write_report(run.vars["stowage_report_file"], run.report.unfinished())


def _check_request(run: Context, hosts: Iterable[str] = ()) -> None:
    play = run.play
    if play.strategy.endswith(("free", "host_pinned")) and len(play.hosts) > 1:
        raise StowageError(f"This play's strategy is {play.strategy}. Stowage's roles need `strategy: linear`.")
    names = {*play.variables, *(name for host in hosts for name in play.hostvars[host])}
    # A name from which one of our variables is made is the user's own.
    used = set(re.findall(r"\w+", " ".join(play.variables.values())))
    refused = []
    for name, meant in sorted(misspelt(map(str, names - used), known_names()).items()):
        text = f"Stowage has no variable {name}. Did you mean {meant}?"
        if name in play.extra_vars:
            refused.append(f"{text} If it is your own, set it in the inventory or give it another name.")
        else:
            run.show(text, warning=True)
            run.warn(text)
    if refused:
        raise StowageError("\n".join(refused))


def _find(run: Context, playbook: str) -> Found:
    play, whole = run.play, playbook not in _CONTROL_PLANE_ONLY
    with stretched_by(run.timeout_factor):
        target = find_target(playbook, whole, play.groups, play.inventory, play.needs_hosts, run.vars, run.vars_of)
    run.show(f"Stowage {playbook}{' (check mode)' if run.check_mode else ''} acts on {target}.")
    return Found.of(target, whole, run.vars, play.hostvars[run.host].get)


def _reads_a_file(run: Context, name: str) -> bool:
    """Then the playbook or role of that name acts on no cluster."""
    return name == "preview" and run.vars["stowage_snapshot"] is not None


@job.step(_UNCHANGED)
def find(run: Context, state: RunState, playbook: str) -> Result:
    earlier = state.found
    state.reset()  # If this fails, no role goes on with an earlier cluster.
    run.handover.reset()
    _start_report(run, playbook)
    _check_request(run)
    if _reads_a_file(run, playbook):
        state.hosts = {"all": [run.host], "control_plane": [run.host]}
        return {"containers": []}
    found = _find(run, playbook)
    target = found.target
    run.report.name_cluster(target)
    if run.play.is_limited:
        in_play = set(run.play.hosts)
        needed = target.control_plane if playbook in _CONTROL_PLANE_ONLY else target.nodes
        if playbook in ("load_image", "logs") and target.inventory:
            target = dataclasses.replace(target, nodes=[node for node in target.nodes if node.name in in_play])
        elif missed := [node.name for node in needed if node.name not in in_play]:
            what = "control-plane node" if playbook in _CONTROL_PLANE_ONLY else "node"
            raise StowageError(
                f"--limit leaves out {count(len(missed), what)}: {', '.join(missed)}. {playbook} needs them all."
            )
    nodes, control_plane = ([node.name for node in each] for each in (target.nodes, target.control_plane))
    state.found, state.hosts = [*earlier, found], {"all": nodes or ["localhost"], "control_plane": control_plane}
    containers = []
    for node in target.containers:
        member_of = {"_stowage_found": True, "kube_control_plane": node.control_plane, "kube_node": node.worker}
        groups = [group for group, is_in in member_of.items() if is_in and not target.inventory]
        containers.append({"name": node.name, "groups": groups, **target.docker.connection(node.name)})
    return {"containers": containers}


@job.step(_UNCHANGED)
def begin(run: Context, state: RunState, role: str) -> None:
    """The first step of each role. Nothing that an earlier role knew is left but the handover."""
    if _reads_a_file(run, role):
        _begin_alone(run, role)
        return
    run.role.reset()
    try:
        _check_request(run)
        target = _target_of(run, state.found, role)
    except StowageError:
        run.report.begin_role(role, run.check_mode, None, False)
        raise
    last = run.handover.target
    is_new = last is not None and not is_same_cluster(last, target)
    if is_new:
        run.handover.reset()
    run.handover.target = target
    if run.report.begin_role(role, run.check_mode, target, is_new):
        write_report(run.vars["stowage_report_file"], run.report.unfinished())

    absent = _absent(run, role)
    finished = any(node.name in absent for node in target.control_plane)
    if finished and role not in ("cluster", "scheduler"):
        run.summarize(f"Check mode cannot try the role {role} before the control plane is complete.")
    target = dataclasses.replace(target, nodes=[node for node in target.nodes if node.name not in absent])
    hosts = [node.name for node in (target.control_plane if role in _CONTROL_PLANE_ONLY else target.nodes)]
    if not (finished or role in _NEED_NO_HOSTS or set(hosts) & set(run.play.hosts)):
        raise StowageError(f"The role {role} acts on {target}, and this play has none of the hosts that it needs.")
    _check_request(run, (host for host in hosts if host in run.play.hostvars))
    run.role.target, run.role.hosts, run.role.is_finished = target, hosts, finished


def _target_of(run: Context, earlier: Sequence[Found], role: str) -> Target:
    hosts = set(run.play.hosts)
    found = choose(earlier, hosts, run.play.groups, run.vars, run.play.own_vars)
    if not found or not (found.whole or role in _CONTROL_PLANE_ONLY):
        found = _find(run, role)
    for other in earlier if not found.has_any(hosts) else ():
        if other.has_any(hosts) and not is_same_cluster(other.target, found.target):
            raise StowageError(
                f"This play's hosts are nodes of {other.target}, but its variables name {found.target}. "
                "Correct `hosts` or cluster_name."
            )
    return found.target


def _absent(run: Context, role: str) -> list[str]:
    """In check mode, the nodes that an earlier role would have created, started or joined."""
    if role == "container_nodes":
        run.handover.not_running = []
        return []
    if role == "cluster":
        run.handover.not_joined = []
    return run.handover.not_running + run.handover.not_joined if run.check_mode else []


@job.step(_UNCHANGED)
def begin_alone(run: Context, state: RunState, role: str) -> None:
    """The same for a role that acts on no cluster."""
    _begin_alone(run, role)


def _begin_alone(run: Context, role: str) -> None:
    run.role.reset()
    _start_report(run, role)
    _check_request(run)
    run.role.hosts, run.role.is_finished = [], False


@job.step()
def report(run: Context, state: RunState, failure: str) -> Result:
    run.is_ending = True
    found = run.report.deliver(failure)
    try:
        write_report(run.vars["stowage_report_file"], found)
    except StowageError as error:
        run.report.errors.add(*found["errors"], str(error))
        found = run.report.deliver("")
    if lines := [*found["summary"], *(f"Warning: {each}" for each in found["warnings"])]:
        run.show("\n".join(["", *lines]))
    run.report.failure = "\n".join([*found["errors"], found["state"]]).strip()
    return {"ansible_stats": {"data": {"stowage": found}, "per_host": False, "aggregate": False}}


@job.step()
def end(run: Context, state: RunState) -> Result:
    """A task of its own, since Ansible takes no statistics from one that fails."""
    run.is_ending, failure = True, run.report.failure
    if failure and run.defers_errors:
        run.show(f"\nStowage stopped.\n{failure}\n")
        return {"failed": True, "msg": "The reason is above."}
    return {"failed": True, "msg": f"Stowage stopped.\n{failure}"} if failure else {}
