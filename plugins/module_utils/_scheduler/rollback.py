"""Taking a journalled change off a node, and nothing else with it."""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path
from typing import NamedTuple

from .._base.errors import StowageError
from .._base.files import decoded, is_disk_full, read
from . import journal as journals
from . import process as scheduler
from .journal import Journal, Write
from .restart import EditedError, swap_manifest, wait_until_serving
from .revert import revert


class Rollback(NamedTuple):
    #: What each file is to hold. None removes it.
    files: dict[str, bytes | None]
    #: Those that somebody else has changed since our last write.
    edited: list[str]
    #: Those that go back with somebody else's edit in them, and those in which it cannot be told from ours.
    kept: list[str]
    conflicts: list[str]


def _versions(write: Write) -> list[bytes | None]:
    return [decoded(text) for text in (write["found"], *write["wrote"])]


def _without(write: Write, current: bytes | None) -> bytes | None:
    """CURRENT less one run's write. A file that we made and somebody has edited stays, although nothing loads it."""
    found, *wrote = _versions(write)
    if current == found or current in wrote:
        return found
    if found is None:
        return current
    merged = None if current is None else revert(found, [each for each in wrote if each is not None], current)
    if merged is None:
        raise ValueError("the edits overlap")
    return merged


def plan_rollback(journal: Journal) -> Rollback:
    """Runs are taken back newest first, as far as that goes: a manifest and its file must stay in step."""
    runs, files = journals.writes(journal), {path: read(path) for path in journal["before"]}
    latest = {path: write for run in runs for path, write in run.items()}
    edited = [path for path, write in latest.items() if files[path] not in _versions(write)]
    for run in reversed(runs):
        earlier = {}
        for path, write in run.items():
            with contextlib.suppress(ValueError):
                earlier[path] = _without(write, files[path])
        conflicts = [path for path in run if path not in earlier]
        if conflicts == [scheduler.MANIFEST]:  # A file that it loaded before the run too can go back without it.
            manifest = decoded(run[scheduler.MANIFEST]["found"]) or b""
            files.update({path: old for path, old in earlier.items() if old and Path(path).name.encode() in manifest})
        if conflicts:
            return Rollback(files, edited, [], conflicts)
        files.update(earlier)
    kept = [path for path, saved in journal["before"].items() if files[path] != decoded(saved and saved["content"])]
    return Rollback(files, edited, kept, [])


def _put_manifest_back(journal: Journal, content: bytes, edited: bool) -> set[int]:
    def write_final() -> None:
        journals.put_back(scheduler.MANIFEST, content, journal["before"][scheduler.MANIFEST])

    try:  # The interim manifest lacks their edit, and must not be the only one even for a moment.
        return swap_manifest(None if edited else decoded(journal["interim"]), write_final)
    except OSError as error:
        if not is_disk_full(error):
            raise
        return swap_manifest(None, write_final)


def roll_back(journal: Journal) -> None:
    """Where there is a conflict the journal stays, so that a restore or a later run can go on."""
    plan, process = plan_rollback(journal), scheduler.find()
    manifest = plan.files.pop(scheduler.MANIFEST, None)
    runs_our_file = False
    for path, content in plan.files.items():
        if content is not None and content != read(path):
            if process and scheduler.MANIFEST in journal["before"] and os.path.exists(path):
                runs_our_file |= process.started > os.stat(path).st_ctime or path in plan.edited
            journals.put_back(path, content, journal["before"][path])
    stale = None
    if manifest and manifest != read(scheduler.MANIFEST):
        try:
            stale = _put_manifest_back(journal, manifest, scheduler.MANIFEST in plan.edited)
        except EditedError:
            roll_back(journal)
            return
    elif process and runs_our_file:  # No new manifest will restart it, and it never reads its file again.
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGTERM)
        stale = {process.pid}
    for path in (path for path, content in plan.files.items() if content is None):
        Path(path).unlink(missing_ok=True)  # Only now: the manifest that was just replaced mounted it.
    if not plan.conflicts:
        journals.discard(journal)
    if stale is not None and journal["was_up"]:
        try:
            wait_until_serving(stale, None, max(journal["timeout"], 90))
        except StowageError as error:
            raise StowageError(f"our change is out of its files, but {error}") from error
