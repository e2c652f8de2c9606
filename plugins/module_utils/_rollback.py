"""Taking a journalled change off a node, and nothing else with it."""

from __future__ import annotations

import contextlib
import os
import signal
from pathlib import Path
from typing import NamedTuple

from . import _journal
from . import _scheduler_process as scheduler
from ._errors import StowageError
from ._files import is_disk_full, read
from ._journal import Journal, decoded
from ._revert import revert
from ._scheduler_restart import EditedError, swap_manifest, wait_until_serving


class Rollback(NamedTuple):
    #: What each file is to hold. None removes it.
    files: dict[str, bytes | None]
    #: Those that somebody else has changed since our last write.
    edited: list[str]
    #: Those that go back with somebody else's edit in them, and those in which it cannot be told from ours.
    kept: list[str]
    conflicts: list[str]


def _without(found: bytes | None, wrote: list[bytes | None], current: bytes | None) -> bytes | None:
    """CURRENT less one run's write. A file that we made and somebody has edited stays, although nothing loads it."""
    if current == found or current in wrote:
        return found
    if found is None:
        return current
    merged = None if current is None else revert(found, [each for each in wrote if each is not None], current)
    if merged is None:
        raise ValueError("the edits overlap")
    return merged


def plan_rollback(journal: Journal) -> Rollback:
    plan = Rollback({}, [], [], [])
    for path, saved in journal["before"].items():
        writes = [
            (decoded(each["found"]), [*map(decoded, each["wrote"])]) for each in _journal.writes_to(journal, path)
        ]
        content = read(path)
        if content not in (writes[-1][0], *writes[-1][1]):
            plan.edited.append(path)
        try:
            for found, wrote in reversed(writes):
                content = _without(found, wrote, content)
        except ValueError:
            plan.conflicts.append(path)
            continue
        plan.files[path] = content
        if content != decoded(saved and saved["content"]):
            plan.kept.append(path)
    return plan


def _put_manifest_back(journal: Journal, content: bytes, edited: bool) -> set[int]:
    def write_final() -> None:
        _journal.put_back(scheduler.MANIFEST, content, journal["before"][scheduler.MANIFEST])

    try:  # The interim manifest lacks their edit, and must not be the only one even for a moment.
        return swap_manifest(None if edited else decoded(journal["interim"]), write_final)
    except OSError as error:
        if not is_disk_full(error):
            raise
        return swap_manifest(None, write_final)


def roll_back(journal: Journal) -> None:
    """Where there is a conflict the manifest and the journal stay, so that a restore or a later run can go on."""
    plan, process = plan_rollback(journal), scheduler.find()
    manifest = plan.files.pop(scheduler.MANIFEST, None)
    runs_our_file = False
    for path, content in plan.files.items():
        if content is not None and content != read(path):
            if process and scheduler.MANIFEST in journal["before"] and os.path.exists(path):
                runs_our_file |= process.started > os.stat(path).st_ctime or path in plan.edited
            _journal.put_back(path, content, journal["before"][path])
    stale = None
    if manifest and manifest != read(scheduler.MANIFEST) and not plan.conflicts:
        try:
            stale = _put_manifest_back(journal, manifest, scheduler.MANIFEST in plan.edited)
        except EditedError:
            roll_back(journal)
            return
    elif process and runs_our_file:  # No new manifest will restart it, and it never reads its file again.
        with contextlib.suppress(ProcessLookupError):
            os.kill(process.pid, signal.SIGTERM)
        stale = {process.pid}
    if not plan.conflicts:
        for path in (path for path, content in plan.files.items() if content is None):
            Path(path).unlink(missing_ok=True)  # Only now: the manifest that was just replaced mounted it.
        _journal.discard(journal)
    if stale is not None and journal["was_up"]:
        try:
            wait_until_serving(stale, None, max(journal["timeout"], 90))
        except StowageError as error:
            raise StowageError(f"our change is out of its files, but {error}") from error
