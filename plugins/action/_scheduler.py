"""The tasks of the role scheduler."""

from __future__ import annotations

from ..plugin_utils._jobs.scheduler import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
