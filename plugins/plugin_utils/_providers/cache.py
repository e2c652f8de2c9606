"""The controller's cache of programs and images, shared by every cluster and by concurrent runs."""

from __future__ import annotations

import contextlib
import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stowage"


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep other runs on this controller out of the named piece of work."""
    folder = cache_root() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / name.replace("/", "_"), "w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """Return the cache's folder NAME. If it is missing, FILL makes it; a half-made one is never seen."""
    folder = cache_root() / name
    if not folder.is_dir():
        with locked(name):
            if not folder.is_dir():
                partial = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                partial.mkdir(parents=True)
                fill(partial)
                partial.rename(folder)
    return folder
