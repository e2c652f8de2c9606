"""Getting a release's files from the controller's cache onto a node."""

from __future__ import annotations

import hashlib
from collections.abc import Collection

from ....module_utils._host.payload import Upload, receive
from ..._providers.sources import Source, source
from ..._run.context import Context
from ..._version import Version


def source_of(run: Context, kind: str) -> Source:
    url, base = run.vars["kube_download_url"], run.vars["container_base_image"]
    return source(kind, run.target.engine, run.say, url, base, run.vars.given("container_base_image") is None)


def lacking(supply: Source, version: Version, control_plane: bool, present: Collection[str]) -> list[str]:
    return [name for name in supply.names(control_plane) if f"{version}/{name}" not in present]


def deliver(run: Context, supply: Source, version: Version, architecture: str, names: Collection[str]) -> None:
    """Copy those files of the release to this task's host."""
    if not names:
        return
    run.say(f"{run.host}: copying Kubernetes {version}")
    payload, files = supply.payload(version, architecture), {}
    for name in names:
        with open(payload[name], "rb") as handle:
            files[name] = Upload(
                path=run.upload(payload[name]), sha256=hashlib.file_digest(handle, "sha256").hexdigest()
            )
    run.on_node(receive, 600)(str(version), files)
