"""The steps that stop a container cluster, and resume it."""

from __future__ import annotations

from ....module_utils._base.errors import StowageError
from ....module_utils._host.readiness import wait_for_return
from ..._providers.docker import containers, members
from ..._providers.docker.cluster import start_all
from ..._run.context import Context
from ..._run.job import Job, Result
from ..._run.state import State
from ..._text.names import count

job = Job(State)


def _own_containers(run: Context) -> list[members.Member]:
    if not run.target.containers:
        raise StowageError("Only container nodes can be stopped and started, and this inventory has none.")
    if found := members.containers(run.target.docker, run.target.name):
        return found
    raise StowageError(f'The cluster "{run.target.name}" has no containers. Create it with site.yml.')


@job.step()
def stop(run: Context, state: State) -> Result:
    running = [member.name for member in _own_containers(run) if member.status not in ("exited", "created")]
    if not run.check_mode:
        run.say(f"Stopping {count(len(running), 'container')}")
        containers.side_by_side(lambda name: containers.stop(run.target.docker, name), running)
    verb = "Would stop" if run.check_mode else "Stopped"
    run.summarize(f"{verb} {count(len(running), 'container')}. start.yml resumes the cluster.")
    return {"changed": bool(running)}


@job.step()
def start(run: Context, state: State) -> Result:
    idle = [member for member in _own_containers(run) if not member.running]
    if run.check_mode:
        run.summarize(f"Would start {count(len(idle), 'container')}.")
        run.finish_early()
        return {"changed": bool(idle)}
    run.say("Starting the cluster's containers")
    return {"changed": bool(start_all(run.target.docker, run.target.name))}


@job.step()
def resume(run: Context, state: State) -> None:
    if run.node.container:
        seconds = run.vars["cluster_timeout"]
        run.on_node(wait_for_return, 4 * seconds)(seconds)


@job.step()
def resumed(run: Context, state: State) -> None:
    run.summarize(f'The cluster "{run.target.name}" is running.')
