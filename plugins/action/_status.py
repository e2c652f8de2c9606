"""The tasks of the role status."""

from __future__ import annotations

from ..plugin_utils._jobs.status import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
