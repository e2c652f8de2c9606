"""The tasks of the role container_nodes."""

from __future__ import annotations

import contextlib

from ..plugin_utils._jobs.site import containers
from ..plugin_utils._run.adapter import JobAction

with contextlib.suppress(ImportError):  # Before Ansible forks, and so once for all of site's tasks that use it.
    import docker  # noqa: F401


class ActionModule(JobAction):
    job = containers.job
    _requires_connection = False
