"""The step of list.yml."""

from __future__ import annotations

from ..._run.context import Context
from ..._run.job import Job
from ..._run.state import State
from . import clusters

job = Job(State)


@job.step()
def list_clusters(run: Context, state: State) -> None:
    found = clusters.local_clusters()
    run.summarize(*clusters.lines(found), clusters=found)
