"""Getting a release's files from the controller's cache onto a node."""

from __future__ import annotations

import hashlib
from collections.abc import Collection
from pathlib import Path

from ....module_utils._host.payload import Upload, partial_path, receive
from ..._providers.sources.built import Built
from ..._providers.sources.upstream import Upstream
from ..._run.context import Context
from ..._version import Version

Source = Built | Upstream


def source_of(run: Context, kind: str) -> Source:
    if kind == "upstream":
        return Upstream(run.vars["kube_download_url"], run.say)
    may_bootstrap = run.vars.given("container_base_image") is None
    return Built(run.target.engine, may_bootstrap, run.vars["container_base_image"], run.say)


def lacking(supply: Source, version: Version, control_plane: bool, present: Collection[str]) -> list[str]:
    return [name for name in supply.names(control_plane) if f"{version}/{name}" not in present]


def _upload(run: Context, source: Path, partial: Path) -> str:
    """Docker's own way into a container takes a third of the time of SSH's."""
    if not run.node.container:
        return run.upload(source)
    run.target.docker.copy_file(run.host, source, str(partial))
    return str(partial)


def deliver(run: Context, supply: Source, version: Version, architecture: str, names: Collection[str]) -> None:
    """Copy those files of the release to this task's host."""
    if not names:
        return
    run.say(f"{run.host}: copying Kubernetes {version}")
    payload, files = supply.payload(version, architecture), {}
    for name in names:
        with open(payload[name], "rb") as handle:
            checksum = hashlib.file_digest(handle, "sha256").hexdigest()
        files[name] = Upload(path=_upload(run, payload[name], partial_path(str(version), name)), sha256=checksum)
    run.on_node(receive, 600)(str(version), files)
