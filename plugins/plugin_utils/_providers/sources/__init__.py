"""Where Kubernetes' programs and images come from. Both sources give files in the cache, by their path on a node."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from ..._run.variables import Variables
from ..._version import Version
from ..docker.engine import Engine
from .built import Built
from .upstream import Upstream


class Source(Protocol):
    def names(self, control_plane: bool) -> list[str]:
        """The files that such a node needs, such as bin/kubeadm and images/pause.tar."""

    def payload(self, version: Version, architecture: str) -> dict[str, Path]:
        """Every file of a release, fetched or made if need be."""

    def kubectl(self, version: Version) -> Path:
        """A kubectl that runs on the controller."""


def source(name: str, variables: Variables, engine: Engine | None, say: Callable[[str], None]) -> Source:
    if name == "upstream":
        return Upstream(variables["kube_download_url"], say)
    return Built(engine, variables.given("container_base_image") is None, variables["container_base_image"], say)
