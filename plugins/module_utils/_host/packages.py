"""The distribution's packages."""

from __future__ import annotations

import os
import time
from typing import Mapping, Sequence

from .._base.errors import StowageError
from .._base.system import attempt, tail

_LOCK_SECONDS = 600
_OPTIONS = [
    "-o",
    f"DPkg::Lock::Timeout={_LOCK_SECONDS}",
    "-o",
    "Acquire::Retries=3",
    "-o",
    "Dpkg::Options::=--force-confold",
]


def apt(arguments: Sequence[str], environment: Mapping[str, str]) -> str:
    """Run apt-get. By itself it waits for dpkg's lock, but not for those of its lists and its cache."""
    env = {**os.environ, **environment, "DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1", "LC_ALL": "C"}
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        code, output, errors = attempt(["apt-get", "--yes", *_OPTIONS, *arguments], timeout=1800, env=env)
        if not code:
            return output
        if "Could not get lock" not in errors or time.monotonic() > deadline:
            raise StowageError(f"`apt-get {' '.join(arguments)}` failed:\n{tail(errors)}")
        time.sleep(2)


def install(packages: Sequence[str], environment: Mapping[str, str]) -> None:
    apt(["update"], environment)
    apt(["install", "--no-install-recommends", *packages], environment)
