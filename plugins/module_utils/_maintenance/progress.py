"""What a node remembers of an upgrade that is not finished, for the run that goes on with it."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Iterator, Literal, TypedDict, cast

from .._base.errors import StowageError
from .._base.files import STATE, load_record, read_text, save_record
from .._base.gate import writes
from .._host import kubelet
from .._kube.objects import CONTROL_PLANE_COMPONENTS
from .regenerate import MANIFESTS

_RECORD = STATE / "upgrade.json"


class Progress(TypedDict, total=False):
    version: str
    #: The name of the backup from just before the first change. Later tries do not remove it.
    first_backup: str
    skipped_addons: list[str]
    #: Their digests, by name.
    patches: dict[str, str]
    had_dns: bool
    #: As a run last checked them, or as kubeadm left them. There are none while it runs.
    files: dict[str, str]
    kubeadm: Literal["started", "finished"]
    #: Its manifest, before kubeadm changed it.
    etcd_before: str


def kubeadms_files() -> dict[str, str]:
    """Those that it writes anew."""
    paths = [Path(kubelet.CONFIG), *(MANIFESTS / f"{name}.yaml" for name in ("etcd", *CONTROL_PLANE_COMPONENTS))]
    return {str(path): read_text(path) for path in paths if path.exists()}


def load() -> Progress:
    return cast(Progress, load_record(_RECORD) or {})


def toward(version: str, found: Progress) -> Progress:
    return found if found.get("version") == version else {}


@writes
def note(news: Progress) -> None:
    """Add to what is known of the upgrade to its `version`."""
    save_record(_RECORD, {**toward(news["version"], load()), **news})


def forget(version: str) -> None:
    if toward(version, load()):
        _RECORD.unlink()


@contextlib.contextmanager
def running_kubeadm(version: str) -> Iterator[None]:
    """An upgrade is long, and somebody may have edited a file since the run began."""
    checked, files = load().get("files", {}), kubeadms_files()
    if edited := [path for path, text in files.items() if checked.get(path, text) != text]:
        raise StowageError(f"{', '.join(edited)} changed during this run, so kubeadm was not run here")
    note({"version": version, "kubeadm": "started", "files": {}})
    try:
        yield
    except StowageError:
        note({"version": version, "files": kubeadms_files()})
        raise
    note({"version": version, "kubeadm": "finished", "files": kubeadms_files()})
