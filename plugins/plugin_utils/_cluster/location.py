"""Where the scheduler's file is: in its pod, and on the node."""

from __future__ import annotations

import dataclasses
import posixpath
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath

from ...module_utils._base.errors import StowageError


@dataclasses.dataclass(frozen=True)
class Mount:
    name: str
    #: None for a volume that is not a path of the node.
    host_path: str | None
    mount_path: str
    kind: str = "File"


@dataclasses.dataclass(frozen=True)
class Location:
    path: str
    mount: Mount

    @property
    def on_node(self) -> str:
        inside = posixpath.relpath(self.path, self.mount.mount_path)
        return posixpath.normpath(posixpath.join(self.mount.host_path or "", inside))


def own_mount(path: str) -> Location:
    return Location(path, Mount("schedulerconfig", path, path))


DEFAULT_LOCATION = own_mount("/etc/kubernetes/kube-scheduler-config.yaml")


def covering(path: str, mounts: Iterable[Mount]) -> Location | None:
    """PATH as seen through the innermost mount that holds it, if one does."""
    if not posixpath.isabs(path):
        raise StowageError(f"the scheduler's --config={path} is not an absolute path. Make it one")
    real = PurePosixPath(posixpath.normpath(path))
    holding = [mount for mount in mounts if real.is_relative_to(posixpath.normpath(mount.mount_path))]
    if not holding:
        return None
    mount = max(holding, key=lambda mount: len(posixpath.normpath(mount.mount_path)))
    if mount.host_path is None:
        raise StowageError(f"the scheduler's {path} is in the volume {mount.name}, which is not a path of the node")
    return Location(path, mount)


def unused_name(name: str, taken: Collection[str]) -> str:
    return next(each for each in (name, *(f"{name}-{n}" for n in range(2, len(taken) + 3))) if each not in taken)
