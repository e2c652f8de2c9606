"""The tasks of the role list."""

from __future__ import annotations

from ..plugin_utils._jobs.list import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
    _requires_connection = False
