"""The steps that stop a container cluster, and resume it."""

from __future__ import annotations

from ....module_utils._base.deadlines import spoken
from ....module_utils._base.errors import StowageError
from ....module_utils._host import load_balancers
from ....module_utils._host.readiness import wait_for_return
from ..._providers.docker import containers, members
from ..._providers.docker.cluster import start_all
from ..._run.context import Context
from ..._run.job import Job, Result
from ..._run.state import Items, State, Value
from ..._text.names import count


class Starting(State):
    has_started = Value(False)
    #: The LoadBalancer Services whose pods are back, and the names of those that do not answer.
    doors = Value[list[load_balancers.Door]]([])
    silent = Items[str]()


job = Job(Starting)
_SERVICE_SECONDS = 60


def _own_containers(run: Context) -> list[members.Member]:
    if not run.target.containers:
        raise StowageError("Only container nodes can be stopped and started, and this inventory has none.")
    if found := members.containers(run.target.docker, run.target.name):
        return found
    raise StowageError(f'The cluster "{run.target.name}" has no containers. Create it with site.yml.')


@job.step()
def stop(run: Context, state: Starting) -> Result:
    running = [member.name for member in _own_containers(run) if member.status not in ("exited", "created")]
    if not run.check_mode:
        run.say(f"Stopping {count(len(running), 'container')}")
        containers.side_by_side(lambda name: containers.stop(run.target.docker, name), running)
    verb = "Would stop" if run.check_mode else "Stopped"
    run.summarize(f"{verb} {count(len(running), 'container')}. start.yml resumes the cluster.")
    return {"changed": bool(running)}


@job.step()
def start(run: Context, state: Starting) -> Result:
    idle = [member for member in _own_containers(run) if not member.running]
    if run.check_mode:
        run.summarize(f"Would start {count(len(idle), 'container')}.")
        run.finish_early()
        return {"changed": bool(idle)}
    run.say("Starting the cluster's containers")
    state.has_started = bool(start_all(run.target.docker, run.target.name))
    return {"changed": state.has_started}


@job.step()
def resume(run: Context, state: Starting) -> None:
    if run.node.container:
        seconds = run.vars["cluster_timeout"]
        run.say(f"{run.host}: waiting for the kubelet, the pod network and DNS")
        run.on_node(wait_for_return, 4 * seconds)(seconds)


@job.step()
def await_pods(run: Context, state: Starting) -> None:
    if state.has_started and run.host == run.target.control_plane[0].name:
        run.say("Waiting for the LoadBalancer Services")
        found = run.on_node(load_balancers.await_pods, 3 * _SERVICE_SECONDS)(_SERVICE_SECONDS)
        state.doors = found["open"]
        state.silent.add(*(door["service"] for door in found["closed"]))


@job.step()
def await_addresses(run: Context, state: Starting) -> None:
    if run.node.container and (doors := state.doors):
        state.silent.add(*run.on_node(load_balancers.await_addresses, 4 * _SERVICE_SECONDS)(doors, _SERVICE_SECONDS))


@job.step()
def resumed(run: Context, state: Starting) -> None:
    if silent := sorted(state.silent):
        run.warn(f"After {spoken(_SERVICE_SECONDS)}, these LoadBalancer Services do not answer: {', '.join(silent)}.")
    run.summarize(f'The cluster "{run.target.name}" is running.')
