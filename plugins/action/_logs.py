"""The tasks of the role logs."""

from __future__ import annotations

from ..plugin_utils._jobs.logs import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
