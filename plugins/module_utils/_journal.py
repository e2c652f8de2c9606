"""A node's record of a change to its scheduler: the backup, and how far the change has come."""

from __future__ import annotations

import base64
import contextlib
import os
import stat
from pathlib import Path
from typing import Any, Dict

from ._files import STATE, load_record, read, save_record, write

Journal = Dict[str, Any]
FOLDER = STATE / "scheduler-backups"
_KEPT = 5


def _path(change: str) -> Path:
    return FOLDER / f"{change}.json"


def every() -> list[Journal]:
    """Oldest first: the name of a change starts with its time."""
    return [journal for journal in map(load_record, sorted(FOLDER.glob("*.json"))) if journal]


def pending() -> Journal | None:
    """The change that is neither proved nor undone. There is at most one."""
    return next((journal for journal in every() if not journal["committed"]), None)


def save(journal: Journal) -> None:
    save_record(_path(journal["change"]), journal)


def discard(journal: Journal) -> None:
    _path(journal["change"]).unlink()


def commit(journal: Journal) -> None:
    save({**journal, "committed": True})
    for old in every()[:-_KEPT]:
        if old["change"] not in (journal["change"], journal["restores"]):
            discard(old)


def snapshot(path: str) -> dict[str, Any] | None:
    content = read(path)
    if content is None:
        return None
    status = os.stat(path)
    return {
        "content": base64.b64encode(content).decode(),
        "mode": stat.S_IMODE(status.st_mode),
        "owner": [status.st_uid, status.st_gid],
    }


def put_back(path: str, saved: dict[str, Any] | None) -> None:
    if saved is None:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    else:
        write(path, base64.b64decode(saved["content"]), saved["mode"], (saved["owner"][0], saved["owner"][1]))
