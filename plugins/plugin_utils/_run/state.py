"""What the steps of one playbook run tell each other.

Each step runs in a process of its own. They share Ansible's private temporary folder, which it removes at
exit, and not registered variables: those reach logs and job artifacts, and some of this is secret.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ansible import constants


class RunState:
    def __init__(self, scope: str) -> None:
        """Each SCOPE can be reset by itself."""
        self.folder = Path(constants.DEFAULT_LOCAL_TMP, f"stowage-{scope}")
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def _path(self, key: str) -> Path:
        return self.folder / quote(key, safe="")

    def reset(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700)

    def forget(self, prefix: str) -> None:
        for path in self.folder.glob(f"{quote(prefix, safe='')}*"):
            path.unlink()

    def save(self, key: str, value: object) -> None:
        partial = self.folder / f".{os.getpid()}"
        partial.write_text(json.dumps(value))
        partial.replace(self._path(key))

    def load(self, key: str, default: Any = None) -> Any:
        path = self._path(key)
        return json.loads(path.read_text()) if path.exists() else default

    @contextlib.contextmanager
    def turn(self, name: str) -> Iterator[None]:
        """Let one host at a time into a piece of work."""
        with open(self._path(f"turn/{name}"), "w") as handle:
            fcntl.flock(handle, fcntl.LOCK_EX)
            yield

    def append(self, key: str, *values: object) -> None:
        """Add to a list those values that it lacks."""
        with self.turn("append"):
            present = self.load(key, [])
            self.save(key, present + [value for value in values if value not in present])

    def update(self, key: str, **values: object) -> None:
        with self.turn("append"):
            self.save(key, {**self.load(key, {}), **values})
