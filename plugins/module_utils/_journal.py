"""A node's record of a change to its scheduler: the backup, and how far the change has come."""

from __future__ import annotations

import base64
import os
import stat
from pathlib import Path
from typing import Any, Dict

from ._files import STATE, digest, is_disk_full, load_record, overwrite, read, save_record, write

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
        "content": encoded(content),
        "mode": stat.S_IMODE(status.st_mode),
        "owner": [status.st_uid, status.st_gid],
    }


def put_back(path: str, content: bytes, saved: dict[str, Any] | None) -> None:
    """A file that is there keeps its mode and owner, which no change of ours has touched."""
    gone = saved if read(path) is None else None
    try:
        write(path, content, gone["mode"] if gone else None, (gone["owner"][0], gone["owner"][1]) if gone else None)
    except OSError as error:
        if gone or not is_disk_full(error):
            raise
        overwrite(path, content)


def encoded(content: bytes | None) -> str | None:
    return None if content is None else base64.b64encode(content).decode()


def decoded(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def writes_to(journal: Journal, path: str) -> list[dict[str, Any]]:
    """For each run that has worked on this change, what it `found` in the file and which versions it `wrote`."""
    if path in journal.get("writes", {}) or path not in journal["before"]:
        return list(journal.get("writes", {}).get(path, []))
    # A journal that has only the digest of what was written.
    saved, now = journal["before"][path], read(path)
    known = [journal["interim"]] if journal["interim"] else []
    if digest(now) == journal["after"][path]:
        known.append(encoded(now))
    return [{"found": saved and saved["content"], "wrote": known}]


def note_write(journal: Journal, path: str, versions: list[str | None]) -> None:
    """The last of VERSIONS is to stay. None stands for no file."""
    entry = {"found": encoded(read(path)), "wrote": versions}
    journal["writes"] = {**journal.get("writes", {}), path: [*writes_to(journal, path), entry]}
    journal["before"].setdefault(path, snapshot(path))
    journal["after"][path] = digest(decoded(versions[-1]))
