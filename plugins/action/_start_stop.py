"""The tasks of start.yml and stop.yml."""

from __future__ import annotations

from ..plugin_utils._jobs.start_stop import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
