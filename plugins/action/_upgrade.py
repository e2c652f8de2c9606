"""The tasks of the role upgrade."""

from __future__ import annotations

from ..plugin_utils._jobs.upgrade import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
