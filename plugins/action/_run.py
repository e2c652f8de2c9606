"""The tasks of the start and the end of every playbook and role."""

from __future__ import annotations

from ..plugin_utils._jobs.lifecycle import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
    _requires_connection = False
