"""A user's image, as an archive and as the names and ids that a node will know it by."""

from __future__ import annotations

import hashlib
import json
import lzma
import tarfile
import zlib
from pathlib import Path

from ....module_utils._base.errors import StowageError
from ..._text.names import near_matches
from .engine import Engine
from .images import image_id

_DAMAGED = (tarfile.TarError, EOFError, zlib.error, lzma.LZMAError)


def full_name(name: str) -> str:
    """As containerd spells it: nginx is docker.io/library/nginx:latest."""
    if name.startswith("index.docker.io/"):
        name = name.removeprefix("index.")
    first, slash, _ = name.partition("/")
    if not slash or not ("." in first or ":" in first or first == "localhost"):
        name = f"docker.io/{name}"
    if name.startswith("docker.io/") and name.count("/") == 1:
        name = name.replace("docker.io/", "docker.io/library/", 1)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"


def _member(archive: tarfile.TarFile, name: str) -> bytes:
    handle = archive.extractfile(name if name in archive.getnames() else f"./{name}")
    return handle.read() if handle else b""


def _contents(archive: tarfile.TarFile) -> dict[str, str]:
    found: dict[str, str] = {}
    if {"manifest.json", "./manifest.json"} & set(archive.getnames()):
        for entry in json.loads(_member(archive, "manifest.json")):
            digest = hashlib.sha256(_member(archive, entry["Config"])).hexdigest()
            found |= {full_name(tag): f"sha256:{digest}" for tag in entry.get("RepoTags") or []}
        return found
    for entry in json.loads(_member(archive, "index.json"))["manifests"]:
        notes = entry.get("annotations") or {}
        name = notes.get("io.containerd.image.name") or notes.get("org.opencontainers.image.ref.name", "")
        if "/" in name or ":" in name:
            found[full_name(name)] = entry["digest"]
    return found


def images_in(path: Path) -> dict[str, str]:
    """Ids by name, of an archive from `docker save` or in the OCI layout."""
    try:
        with tarfile.open(path) as archive:
            found = _contents(archive)
    except (*_DAMAGED, KeyError, ValueError, TypeError, AttributeError) as error:
        raise StowageError(f"{path} is not an image archive, or is cut short. Make one with `docker save`.") from error
    except OSError as error:
        raise StowageError(f"{path} cannot be read: {error.strerror or error}.") from error
    if not found:
        raise StowageError(f"The image in {path} has no name for pods to use. Save it by its tag, and not by its id.")
    return found


def uncompressed(path: Path, folder: Path) -> Path:
    """Old versions of ctr read only a plain tar."""
    with tarfile.open(path) as archive:
        if type(archive.fileobj).__name__ == "BufferedReader":
            return path
        with tarfile.open(folder / "image.tar", "w") as plain:
            for entry in archive:
                plain.addfile(entry, archive.extractfile(entry) if entry.isfile() else None)
    return folder / "image.tar"


def engine_image(engine: Engine, name: str) -> dict[str, str]:
    """The id by name of an image that the engine has."""
    found = image_id(engine, name)
    tags = [tag for image in engine.api.images() for tag in image.get("RepoTags") or []]
    if not found:
        raise StowageError(f"{name} is neither a file nor an image that Docker has.{near_matches(name, tags)}")
    if full_name(name) not in map(full_name, tags):
        raise StowageError(
            f"{name} is an image's id, and pods need a name. Give it one with `docker tag`, and load that."
        )
    return {full_name(name): found}


def save(engine: Engine, name: str, path: Path) -> None:
    """PATH appears only once it is whole, since other nodes load it if it is there."""
    partial = path.with_suffix(".partial")
    with engine.errors(f"save {name}"), open(partial, "wb") as handle:
        handle.writelines(engine.api.get_image(full_name(name)))
    partial.replace(path)
