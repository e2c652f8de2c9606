"""Kubernetes' programs and images on a node."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypedDict

from .._base.errors import StowageError
from .._base.gate import writes
from .._base.system import attempt, run, tail
from . import runtime
from .runtime import ctr

PAYLOADS = Path("/opt/stowage")
_PULL_ATTEMPTS = 3


class Upload(TypedDict):
    path: str
    sha256: str


class Images(TypedDict):
    #: kubeadm's, which names most of them.
    configuration: str
    extra: list[str]
    control_plane: bool
    #: From a registry, and not from the payload.
    pull: bool
    environment: dict[str, str]


def partial_path(version: str, name: str) -> Path:
    """Where a file is until it has been checked."""
    target = PAYLOADS / version / name
    return target.with_name(f".{target.name}")


@writes
def receive(version: str, files: dict[str, Upload]) -> None:
    """Move uploaded files to their places. A file that is there is whole."""
    for name, upload in files.items():
        partial, checksum = partial_path(version, name), hashlib.sha256()
        if upload["path"] != str(partial):  # A copy, since the user who uploaded it could still change that file.
            partial.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(upload["path"], partial)
            os.unlink(upload["path"])
        with open(partial, "rb") as handle:
            for block in iter(lambda: handle.read(1 << 20), b""):
                checksum.update(block)
            os.fsync(handle.fileno())
        if checksum.hexdigest() != upload["sha256"]:
            partial.unlink()
            raise StowageError(f"{name} was damaged on its way to the node, and was not installed")
        partial.chmod(0o755)
        partial.rename(PAYLOADS / version / name)


def link_programs(version: str, names: list[str]) -> bool:
    changed = False
    for name in names:
        link, target = Path("/usr/local/bin", name), PAYLOADS / version / "bin" / name
        if link.resolve() != target.resolve():
            fresh = link.with_name(f".{name}.new")
            fresh.unlink(missing_ok=True)
            fresh.symlink_to(target)
            fresh.rename(link)
            changed = True
    return changed


def present_images() -> dict[str, str]:
    """Digests by name."""
    rows = [line.split() for line in run(ctr("images", "list")).splitlines()[1:]]
    return {row[0]: row[2] for row in rows}


def _short(image: str) -> str:
    return image.rpartition("/")[2].partition(":")[0]


def _name_in(archive: Path) -> str:
    with tarfile.open(archive) as handle:
        return str(json.load(handle.extractfile("manifest.json"))[0]["RepoTags"][0])  # type: ignore[arg-type]


def _pull(image: str, wanted: Images, kubeadm: str, tools: runtime.Runtime) -> None:
    """crictl and kubeadm go through the runtime, with its own mirrors and credentials. kubeadm pulls all images."""
    argv = [kubeadm, "config", "images", "pull", f"--cri-socket={tools['endpoint']}", "--config=/dev/stdin"]
    if tools["has_crictl"]:
        argv = [
            "crictl",
            f"--runtime-endpoint={tools['endpoint']}",
            f"--image-endpoint={tools['endpoint']}",
            "pull",
            image,
        ]
    elif tools["has_ctr"]:
        argv = ctr("images", "pull", "--hosts-dir", "/etc/containerd/certs.d", image)
    for number in range(_PULL_ATTEMPTS):
        code, _, errors = attempt(argv, wanted["configuration"].encode(), 900, {**os.environ, **wanted["environment"]})
        if not code:
            return
        time.sleep(2**number)
    raise StowageError(f"could not pull {image}:\n{tail(errors, 3)}")


def image_names(version: str, wanted: Images) -> list[str]:
    kubeadm = str(PAYLOADS / version / "bin/kubeadm")
    return run(
        [kubeadm, "config", "images", "list", "--config", "/dev/stdin"], wanted["configuration"].encode()
    ).split()


def ensure_images(version: str, wanted: Images) -> bool:
    """Load or pull the images that kubeadm names for WANTED's `configuration`, and say whether any was missing."""
    tools, kubeadm = runtime.describe(), str(PAYLOADS / version / "bin/kubeadm")
    if wanted["pull"] and not (tools["has_ctr"] or tools["has_crictl"]):
        _pull("the images", wanted, kubeadm, tools)
        return True
    present = present_images() if tools["has_ctr"] else {}
    names = [*image_names(version, wanted), *wanted["extra"]]
    if not wanted["control_plane"]:
        names = [name for name in names if _short(name) in ("pause", "kube-proxy", "coredns", "busybox")]
    by_archive: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        if name not in present:
            by_archive.setdefault(_short(name), []).append(name)

    def fetch(short: str) -> None:
        archive = PAYLOADS / version / "images" / f"{short}.tar"
        if wanted["pull"]:
            for name in by_archive[short]:
                _pull(name, wanted, kubeadm, tools)
            return
        own = _name_in(archive)
        if own not in present:
            run(ctr("images", "import", str(archive)), timeout=600)
        for name in by_archive[short]:
            if name != own:
                run(ctr("images", "tag", "--force", own, name))
            # There is no registry to fetch it from again, so the kubelet must not collect it.
            run(ctr("images", "label", name, "io.cri-containerd.pinned=pinned"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fetch, by_archive))
    return bool(by_archive)
