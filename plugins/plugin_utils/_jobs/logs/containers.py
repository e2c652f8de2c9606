"""What Docker can read of a node that does not answer."""

from __future__ import annotations

import io
import tarfile

from ....module_utils._host.logs import FILES, SOURCES, Gathered, end_of, is_wanted
from ..._providers.docker.engine import Engine, missing_ok


def console(engine: Engine, container: str) -> str:
    with engine.errors(f"read the console of {container}"):
        return end_of(engine.api.logs(container, tail=10_000))


def gather(engine: Engine, container: str) -> Gathered:
    found = Gathered(files={}, gaps=["the journals, since the node does not answer"])
    for name, path in FILES.items():
        if content := engine.read_file(container, path):
            found["files"][name] = end_of(content)
    for folder, (root, _) in SOURCES.items():
        with engine.errors(f"read {root} in {container}"), missing_ok():
            chunks, _ = engine.api.get_archive(container, root)
            with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
                for entry in archive:
                    name = entry.name.partition("/")[2]
                    if entry.isfile() and is_wanted(folder, name) and (handle := archive.extractfile(entry)):
                        found["files"][f"{folder}/{name}"] = end_of(handle.read())
    return found
