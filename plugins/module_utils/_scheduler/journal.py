"""A node's record of a change to its scheduler: the backup, and how far the change has come."""

from __future__ import annotations

import os
import stat
from pathlib import Path
from typing import TypedDict, cast

from .._base.files import (
    STATE,
    decoded,
    digest,
    encoded,
    is_disk_full,
    load_record,
    overwrite,
    read,
    save_record,
    write,
)
from . import process as scheduler

FOLDER = STATE / "scheduler-backups"
KEPT = 5


class Write(TypedDict):
    """Contents in base64. None stands for no file."""

    found: str | None
    wrote: list[str | None]


class SavedFile(TypedDict):
    content: str
    mode: int
    owner: list[int]


class Journal(TypedDict, total=False):
    """A stored one has every key, except that it may lack `writes`."""

    change: str
    #: The last run that worked on it, and the change that it takes back, if any.
    run: str
    restores: str | None
    committed: bool
    #: Each file as the change found it, and the digest of what was written.
    before: dict[str, SavedFile | None]
    after: dict[str, str | None]
    writes: list[dict[str, Write]]
    interim: str | None
    was_up: bool
    timeout: float
    #: The cluster's proof when the change was made. Once that differs, the change is proved.
    proof_before: str | None


def _path(change: str) -> Path:
    return FOLDER / f"{change}.json"


def every() -> list[Journal]:
    """Oldest first: the name of a change starts with its time."""
    return [cast(Journal, journal) for journal in map(load_record, sorted(FOLDER.glob("*.json"))) if journal]


def pending() -> Journal | None:
    """The change that is neither proved nor undone. There is at most one."""
    return next((journal for journal in every() if not journal["committed"]), None)


def save(journal: Journal) -> None:
    save_record(_path(journal["change"]), journal)


def discard(journal: Journal) -> None:
    _path(journal["change"]).unlink()


def snapshot(path: str) -> SavedFile | None:
    content = read(path)
    if content is None:
        return None
    status = os.stat(path)
    return {
        "content": encoded(content),
        "mode": stat.S_IMODE(status.st_mode),
        "owner": [status.st_uid, status.st_gid],
    }


def put_back(path: str, content: bytes, saved: SavedFile | None) -> None:
    """A file that is there keeps its mode and owner, which no change of ours has touched."""
    gone = saved if read(path) is None else None
    try:
        write(path, content, gone["mode"] if gone else None, (gone["owner"][0], gone["owner"][1]) if gone else None)
    except OSError as error:
        if gone or not is_disk_full(error):
            raise
        overwrite(path, content)


def writes(journal: Journal) -> list[dict[str, Write]]:
    """For each run that has worked on this change, oldest first, what it did to each file."""
    if "writes" in journal or not journal["before"]:
        return list(journal.get("writes", []))
    # This journal has only the digests of what was written.
    found: dict[str, Write] = {}
    for path, saved in journal["before"].items():
        now = read(path)
        known: list[str | None] = [journal["interim"]] if journal["interim"] and path == scheduler.MANIFEST else []
        known += [encoded(now)] if digest(now) == journal["after"][path] else []
        found[path] = {"found": saved and saved["content"], "wrote": known}
    return [found]


def note_writes(journal: Journal, files: dict[str, str | None], interim: str | None) -> None:
    """Before a run writes FILES, and INTERIM on the way to the manifest."""
    run: dict[str, Write] = {
        path: {
            "found": encoded(read(path)),
            "wrote": [interim, text] if interim and path == scheduler.MANIFEST else [text],
        }
        for path, text in files.items()
    }
    journal["writes"] = [*writes(journal), run]
    for path, text in files.items():
        journal["before"].setdefault(path, snapshot(path))
        journal["after"][path] = digest(decoded(text))
