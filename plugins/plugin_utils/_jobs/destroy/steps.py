"""The steps that remove a cluster."""

from __future__ import annotations

from ....module_utils._base.errors import StowageError
from ....module_utils._host.membership import NodeIdentity, identify
from ....module_utils._maintenance.reset import reset
from ..._providers.docker import gateway, teardown
from ..._providers.docker.cluster import authority
from ..._providers.kubeconfig import ClusterFolder, UserKubeconfig, context_name
from ..._run.context import Context
from ..._run.job import SKIPPED, Job, Result
from ..._run.state import Failure, Items, State, Surveys, Value
from ..._text.certificates import fingerprint
from ..._text.names import count


class Teardown(State):
    surveys = Surveys[NodeIdentity]()
    #: The fingerprints of the cluster's CA, and the hosts that hold a node of it.
    authorities = Value[list[str]]()
    members = Value[list[str]]()
    were_reset = Items[str]()


job = Job(Teardown)
_UNCHANGED = "Nothing was changed."
_PARTLY = "The cluster is partly removed. Fix the cause and run destroy.yml again."


def _machines(run: Context) -> list[str]:
    return [node.name for node in run.target.nodes if not node.container]


@job.step(_UNCHANGED)
def confirm(run: Context, state: Teardown) -> None:
    name, said = run.target.name, run.vars["stowage_confirm"]
    if said is not None and said != name:
        raise StowageError(f'stowage_confirm is "{said}", but this cluster is "{name}".')
    if _machines(run) and said is None and not run.check_mode:
        how = f"add -e stowage_confirm={name}" if run.target.is_named else "name it in cluster_name and stowage_confirm"
        raise StowageError(
            f"This would reset {', '.join(_machines(run))}, and the cluster's data would be lost. To do that, {how}."
        )


@job.step()
def survey(run: Context, state: Teardown) -> None:
    if run.host in _machines(run):
        try:
            state.surveys[run.host] = run.on_node(identify)()
        except StowageError as error:
            state.surveys[run.host] = Failure(f"{error}\nIf it is gone, take it out of the inventory.")


@job.step(_UNCHANGED)
def check(run: Context, state: Teardown) -> None:
    target, problems, authorities, members = run.target, [], set(), []
    for host in _machines(run):
        facts = state.surveys[host]
        if isinstance(facts, Failure):
            problems.append(facts.message)
        elif not facts["record"]:
            if facts["authority"]:
                problems.append(f"{host} is a node that Stowage did not set up, and destroy resets only its own.")
        elif (owner := facts["record"]["cluster"]["cluster_name"]) != target.name:
            problems.append(f'{host} is a member of the cluster "{owner}", and not of "{target.name}".')
        else:
            members.append(host)
            authorities |= {fingerprint(facts["authority"])} if facts["authority"] else set()
    if len(authorities) > 1:
        problems.append("The hosts belong to different clusters of the same name: their CAs differ.")
    if problems:
        raise StowageError("\n".join(problems))
    if target.engine:
        folder = ClusterFolder(target.folder, target.name)
        authorities.add(authority(target.engine, target.name) or folder.recorded_authority(target.engine.host) or "")
    state.authorities, state.members = sorted(authorities), members


@job.step(_PARTLY)
def reset_host(run: Context, state: Teardown) -> Result:
    if run.host not in state.members:
        return SKIPPED
    if not run.check_mode:
        run.say(f"{run.host}: resetting")
        run.on_node(reset, 1500)()
    state.were_reset.add(run.host)
    return {"changed": True}


def _remove_credentials(run: Context, authorities: list[str]) -> list[str]:
    folder, context = ClusterFolder(run.target.folder, run.target.name), context_name(run.target.name)
    own, removed = UserKubeconfig(run.target.name, folder.kubeconfig), []
    try:
        if not run.check_mode and own.remove(authorities):
            removed.append(f"the context {context}")
        run.warn(*(f"{context} in {path} is another cluster's, and stays." for path in own.anothers(authorities)))
    except StowageError as error:
        run.warn(f"Your kubeconfig was left alone: {error}")
    if folder.is_anothers(authorities):
        run.warn(f"{folder.kubeconfig} holds credentials that are not known to be this cluster's, and stays.")
    elif folder.kubeconfig.exists() if run.check_mode else folder.remove():
        removed.append(str(folder.path))
    return removed


def _name_outside_nodes(run: Context, state: Teardown) -> None:
    """Those behind a tunnel that this run does not reset. Only the gateway knows them, so this comes before it goes."""
    name = run.target.name
    try:
        found = gateway.find(run.target.engine, name)
    except StowageError:
        run.warn("The list of this cluster's outside machines cannot be read. Any that joined it still hold a node.")
        return
    records = [facts["record"] for host in state.members if not isinstance(facts := state.surveys[host], Failure)]
    reset_here = {record["name"] for record in records if record}
    if left := {node: peer for node, peer in (found.peers if found else {}).items() if node not in reset_here}:
        listed = ", ".join(f"{node} ({(peer['endpoint'] or '').partition(':')[0]})" for node, peer in left.items())
        run.summarize(outside_nodes=list(left))
        run.warn(
            f"These outside machines {'would ' if run.check_mode else ''}still hold a node: {listed}. To clean them, "
            f"run destroy.yml with -i and the inventory that lists them, and with -e stowage_confirm={name}. Do so "
            "before you create another cluster of that name, or it goes too."
        )


@job.step(_PARTLY)
def remove(run: Context, state: Teardown) -> Result:
    _name_outside_nodes(run, state)
    removed, engine = _remove_credentials(run, state.authorities), run.target.engine
    if engine:
        parts = teardown.parts(engine, run.target.name)
        if not run.check_mode:
            run.warn(*teardown.remove(engine, parts))
        removed = [count(len(names), kind) for kind, names in parts.items() if names] + removed
    verbs = ("Would reset", "Would remove") if run.check_mode else ("Reset", "Removed")
    done = zip(verbs, (sorted(state.were_reset), removed), strict=True)
    lines = [f"{verb} {', '.join(names)}." for verb, names in done if names]
    run.summarize(*lines or [f'There is no cluster "{run.target.name}", so there was nothing to remove.'])
    return {"changed": bool(removed)}
