"""The scheduler's static pod manifest."""

from __future__ import annotations

import posixpath
import re
from typing import Any

from ...module_utils._base.errors import StowageError
from ...module_utils._base.flags import flag
from .._text.yaml_edit import child, edit, parse
from .location import Location, Mount, covering, own_mount, unused_name

_WHAT = "the scheduler's manifest"
#: Changing it makes the kubelet start a new pod. `kubeadm upgrade` drops it, and that does no harm.
RESTART = "stowage.kubeadm/restart"


def command_line(container: Any) -> list[str]:
    return [str(word) for word in [*(container.get("command") or []), *(container.get("args") or [])]]


def _container(pod: Any) -> Any:
    for container in (pod.get("spec") or {}).get("containers") or []:
        if container.get("name") == "kube-scheduler" or any(map(_is_program, command_line(container)[:1])):
            return container
    raise StowageError(f"{_WHAT} has no kube-scheduler container")


def _is_program(word: str) -> bool:
    """Not a wrapper's --log-file=/var/log/kube-scheduler, nor a shell's script that ends with the name."""
    return bool(re.fullmatch(r"(?!-)(?:\S*/)?kube-scheduler", word))


def _mounts(pod: Any) -> list[Mount]:
    volumes = {volume["name"]: volume.get("hostPath") or {} for volume in pod["spec"].get("volumes") or []}
    found = []
    for mount in _container(pod).get("volumeMounts") or []:
        source = volumes.get(mount["name"], {})
        path = None if mount.get("subPathExpr") else source.get("path")
        if path and mount.get("subPath"):
            found.append(Mount(mount["name"], posixpath.join(path, mount["subPath"]), mount["mountPath"], ""))
        else:
            found.append(Mount(mount["name"], path, mount["mountPath"], source.get("type") or ""))
    return found


class Manifest:
    def __init__(self, content: bytes) -> None:
        self._pod = parse(content, _WHAT)
        try:
            self._text = content.decode()
            argv = command_line(_container(self._pod))
            self._mounts = _mounts(self._pod)
            if not all(isinstance(each.mount_path, str) for each in self._mounts):
                raise TypeError("mountPath")
        except (AttributeError, KeyError, TypeError, UnicodeDecodeError) as error:
            raise StowageError(f"{_WHAT} is not a pod that Stowage can read") from error
        start = next((index for index, word in enumerate(argv) if _is_program(word)), None)
        if start is None:
            raise StowageError(f"{_WHAT} does not run kube-scheduler directly, so Stowage cannot give it a flag")
        self.flags = argv[start + 1 :]
        path = flag(self.flags, "config")
        self.location = self.locate(own_mount(path)) if path else None
        self.is_mounted = not path or covering(path, self._mounts) is not None

    @property
    def tag(self) -> str:
        return str(_container(self._pod).get("image")).partition("@")[0].rpartition(":")[2]

    @property
    def host_mounts(self) -> list[tuple[str, str]]:
        """The node's paths that the pod sees, and where."""
        return [(mount.host_path, mount.mount_path) for mount in self._mounts if mount.host_path]

    def locate(self, wanted: Location) -> Location:
        """WANTED, unless this pod already mounts something at its path."""
        return covering(wanted.path, self._mounts) or wanted

    def edited(self, location: Location | None, stamp: str) -> bytes:
        """The manifest with --config at LOCATION, or with none, and marked so that the pod is replaced."""

        def change(pod: Any) -> None:
            self._point(pod, location, self.location.path if self.location else "")
            child(child(pod, "metadata", {}), "annotations", {})[RESTART] = stamp

        return edit(self._text, _WHAT, change).encode()

    def unmarked(self, location: Location | None, first: Manifest | None) -> bytes:
        """The same with no mark of ours. A folder's mount goes with the flag if the FIRST manifest lacked it."""
        mounted = self.location.mount.mount_path if self.location else ""
        if self.location and not (first and mounted not in [inside for _, inside in first.host_mounts]):
            mounted = self.location.path

        def change(pod: Any) -> None:
            self._point(pod, location, mounted)
            annotations = (pod.get("metadata") or {}).get("annotations") or {}
            if annotations.pop(RESTART, None) and not annotations:
                del pod["metadata"]["annotations"]

        return edit(self._text, _WHAT, change).encode()

    def _point(self, pod: Any, location: Location | None, old_mount: str) -> None:
        if self.location and (not location or location.path != self.location.path):
            _drop_config(pod, old_mount)
        if location:
            _add_config(pod, location)


def _drop_config(pod: Any, mount_path: str) -> None:
    """Only the mount at MOUNT_PATH goes. Another may hold other things, and a volume may be mounted twice."""
    container = _container(pod)
    argv = command_line(container)
    places = [(key, index) for key in ("command", "args") for index in range(len(container.get(key) or []))]
    for at in reversed(range(len(argv))):
        if argv[at].partition("=")[0] == "--config" or (at and argv[at - 1] == "--config"):
            del container[places[at][0]][places[at][1]]
    mounts = container.get("volumeMounts") or []
    for at in reversed([at for at, mount in enumerate(mounts) if mount["mountPath"] == mount_path]):
        name = mounts.pop(at)["name"]
        users = [*pod["spec"]["containers"], *(pod["spec"].get("initContainers") or [])]
        if not any(mount["name"] == name for user in users for mount in user.get("volumeMounts") or []):
            volumes = pod["spec"]["volumes"]
            del volumes[[volume["name"] for volume in volumes].index(name)]


def _add_config(pod: Any, location: Location) -> None:
    container = _container(pod)
    if flag(command_line(container), "config") != location.path:
        container["args" if container.get("args") else "command"].append(f"--config={location.path}")
    if not covering(location.path, _mounts(pod)):
        mount, volumes = location.mount, child(pod["spec"], "volumes", [])
        name = unused_name(mount.name, [volume["name"] for volume in volumes])
        volumes.append(
            {"hostPath": {"path": mount.host_path, **({"type": mount.kind} if mount.kind else {})}, "name": name}
        )
        child(container, "volumeMounts", []).append({"mountPath": mount.mount_path, "name": name, "readOnly": True})


def is_scheduler(content: bytes) -> bool:
    """Whether the kubelet would take this file for a scheduler's pod."""
    try:
        pod = parse(content, _WHAT)
        return pod.get("kind") == "Pod" and _container(pod) is not None
    except (StowageError, AttributeError, TypeError):
        return False
