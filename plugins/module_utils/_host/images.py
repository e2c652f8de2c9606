"""A user's own images on a node."""

from __future__ import annotations

import json
import os
import shutil

from .._base.errors import StowageError
from .._base.files import STATE, load_record, save_record
from .._base.gate import reads, writes
from .._base.system import attempt, run
from . import membership
from .payload import present_images
from .runtime import ctr, has_ctr

_LOADED = STATE / "images.json"
_ROOM_FOR_EXPORT = 2 * 2**30


def _config_digest(digest: str) -> set[str]:
    """The ids of the images that a manifest, or an index of them, describes."""
    code, text, _ = attempt(ctr("content", "get", digest))
    document = json.loads("{}" if code else text)
    if "config" in document:
        return {document["config"]["digest"]}
    return {found for entry in document.get("manifests", []) for found in _config_digest(entry["digest"])}


@reads
def lacks_images(images: dict[str, str]) -> bool:
    """IMAGES are ids by name. An image of that name with other content does not count."""
    if not has_ctr():
        raise StowageError("Stowage loads images with containerd and ctr, and this node's kubelet has no such runtime")
    present = present_images()
    return not all(
        name in present and wanted in {present[name], *_config_digest(present[name])} for name, wanted in images.items()
    )


@writes
def import_images(archive: str) -> None:
    try:
        run(ctr("images", "import", archive), timeout=1800)
    finally:
        os.unlink(archive)


def _remembered() -> list[str]:
    return (load_record(_LOADED) or {}).get("names", [])


@writes
def remember_images(names: list[str]) -> None:
    """For nodes that join later. Only a node that Stowage built can get any such company."""
    if membership.load():
        save_record(_LOADED, {"names": sorted({*_remembered(), *names})})


def loaded_images() -> dict[str, bool]:
    names = _remembered()
    present = present_images() if names and has_ctr() else {}
    return {name: name in present for name in names}


@writes
def export_images(names: list[str], archive: str) -> None:
    if shutil.disk_usage(os.path.dirname(archive)).free < _ROOM_FOR_EXPORT:
        raise StowageError("it has under 2 GiB free for the images' archive")
    run(ctr("images", "export", archive, *names), timeout=1800)
    os.chmod(archive, 0o644)  # Its folder is private to the user who fetches it.
