"""The tasks of the role load_image."""

from __future__ import annotations

from ..plugin_utils._jobs.load_image import steps
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = steps.job
