"""The tasks of the role container_nodes."""

from __future__ import annotations

from ..plugin_utils._jobs.site import containers
from ..plugin_utils._run.adapter import JobAction


class ActionModule(JobAction):
    job = containers.job
    _requires_connection = False
