"""The tasks of the role destroy."""

from __future__ import annotations

from ..plugin_utils._jobs.destroy import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
