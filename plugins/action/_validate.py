"""The tasks of the role validate."""

from __future__ import annotations

from ..plugin_utils._jobs.validate import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
    _requires_connection = False
