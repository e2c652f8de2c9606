"""Getting a release's files from the controller's cache onto a node."""

from __future__ import annotations

import hashlib
from collections.abc import Collection

from ..._providers.sources import Source
from ..._run.steps import Steps
from ..._version import Version


def lacking(supply: Source, version: Version, control_plane: bool, present: Collection[str]) -> list[str]:
    return [name for name in supply.names(control_plane) if f"{version}/{name}" not in present]


def deliver(steps: Steps, supply: Source, version: Version, architecture: str, names: Collection[str]) -> None:
    """Copy those files of the release to this task's host."""
    if not names:
        return
    steps.say(f"{steps.host}: copying Kubernetes {version}")
    payload, files = supply.payload(version, architecture), {}
    for name in names:
        with open(payload[name], "rb") as handle:
            files[name] = {
                "path": steps.remote.upload(payload[name]),
                "sha256": hashlib.file_digest(handle, "sha256").hexdigest(),
            }
    steps.call("receive", module="_cluster", version=str(version), files=files, deadline=600)
