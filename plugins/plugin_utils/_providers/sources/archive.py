"""Container image archives, in the format of `docker save`."""

from __future__ import annotations

import hashlib
import io
import json
import tarfile
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path


def write_image(
    path: Path, name: str, architecture: str, entrypoint: Sequence[str], base: Path | None, files: Mapping[str, Path]
) -> None:
    """An image of the layer BASE, which is a tar, and one more with FILES."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        layers = [base] if base else []
        if files:
            layers.append(Path(folder, "layer"))
            with tarfile.open(layers[-1], "w") as layer:
                for inside, source in files.items():
                    _add(layer, inside, source, 0o755)
        digests = []
        for layer_path in layers:
            with open(layer_path, "rb") as handle:
                digests.append(hashlib.file_digest(handle, "sha256").hexdigest())
        config = {
            "architecture": architecture,
            "os": "linux",
            "config": {"Entrypoint": list(entrypoint), "Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/bin"]},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{digest}" for digest in digests]},
        }
        names = [f"{digest}.tar" for digest in digests]
        manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": names}]
        with tarfile.open(path, "w") as archive:
            for inside, document in (("manifest.json", manifest), ("config.json", config)):
                content = json.dumps(document).encode()
                entry = tarfile.TarInfo(inside)
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
            for inside, layer_path in zip(names, layers, strict=True):
                _add(archive, inside, layer_path, 0o644)


def _add(archive: tarfile.TarFile, name: str, source: Path, mode: int) -> None:
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = source.stat().st_size, mode
    with open(source, "rb") as handle:
        archive.addfile(entry, handle)
