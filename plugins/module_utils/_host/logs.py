"""What a node can tell about its troubles, with no help from the API server or the container runtime."""

from __future__ import annotations

import fnmatch
import glob
import os
from typing import TypedDict

from .._base.files import STATE
from .._base.gate import reads
from .._base.system import attempt

#: Of each file, the end is kept.
LARGEST = 2 * 2**20
#: By the folder that they get on the controller. Workloads' logs, kubeconfigs and keys are not among them.
SOURCES = {
    "manifests": ("/etc/kubernetes/manifests", ("*",)),
    "pods": (
        "/var/log/pods",
        tuple(
            f"kube-system_{name}-*/*/*.log"
            for name in ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "coredns")
        ),
    ),
}
FILES = {"kubeadm.log": str(STATE / "kubeadm.log"), "kubelet-config.yaml": "/var/lib/kubelet/config.yaml"}
_UNITS = ("kubelet", "containerd", "crio", "stowage-agent", "stowage-tunnel")
_JOURNAL_LINES = 10_000


class Gathered(TypedDict):
    #: Texts by a relative path.
    files: dict[str, str]
    #: What could not be read, and why.
    gaps: list[str]


def is_wanted(folder: str, name: str) -> bool:
    return any(fnmatch.fnmatch(name, pattern) for pattern in SOURCES[folder][1])


def end_of(content: bytes) -> str:
    """In whole lines, so that no secret is left without the words that give it away."""
    return (content[-LARGEST:].partition(b"\n")[2] if len(content) > LARGEST else content).decode(errors="replace")


@reads
def gather() -> Gathered:
    found, paths = Gathered(files={}, gaps=[]), dict(FILES)
    for folder, (root, patterns) in SOURCES.items():
        for path in (path for pattern in patterns for path in glob.glob(f"{root}/{pattern}")):
            paths[f"{folder}/{os.path.relpath(path, root)}"] = path
    for name, path in paths.items():
        try:
            with open(path, "rb") as handle:
                handle.seek(max(0, os.fstat(handle.fileno()).st_size - LARGEST - 1))
                found["files"][name] = end_of(handle.read())
        except (FileNotFoundError, IsADirectoryError):
            pass
        except OSError as error:
            found["gaps"].append(f"{path}: {error.strerror}")
    for unit in _UNITS:
        options = ["--no-pager", "--quiet", "--output=short-iso-precise", f"--lines={_JOURNAL_LINES}"]
        code, text, errors = attempt(["journalctl", *options, f"--unit={unit}"], timeout=60)
        if code:
            found["gaps"].append(f"the journal of {unit}: {errors.strip()}")
        elif text:
            found["files"][f"journal/{unit}.log"] = end_of(text.encode())
    return found
