"""The tasks of the role remove_node."""

from __future__ import annotations

from ..plugin_utils._jobs.remove_node import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
