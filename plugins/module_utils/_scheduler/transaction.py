"""One node's part of a rollout: made whole or not at all, whatever happens to the controller.

A change is journalled, made by a detached process, and undone at once if the scheduler does not come back.
After that the process stays on guard. If the run dies before it has proved the profiles, its lock expires,
and the guards undo the change, taking the lock in turn so that one scheduler restarts at a time.
"""

from __future__ import annotations

import contextlib
import os
import socket
import time
from pathlib import Path
from typing import TypedDict

from .._base.deadlines import stretched
from .._base.detach import detached
from .._base.errors import StowageError
from .._base.files import between_changes, decoded, digest, exclusive, read, write
from .._base.gate import reads, writes
from .._base.system import poll
from .._kube import lock
from .._kube.api import Api, ApiError
from .._kube.lock import Holder
from .._kube.record import proof
from . import history
from . import journal as journals
from . import process as scheduler
from .journal import Journal
from .restart import EditedError, restart
from .rollback import plan_rollback, roll_back

_BLIND_SECONDS = 600
_GUARD_SECONDS = 45
_RETRY_SECONDS = 30


class Change(TypedDict):
    """Contents are in base64."""

    id: str
    restores: str | None
    #: The digests of the files that the plan was made from.
    expected: dict[str, str | None]
    #: What each file is to hold. None removes it.
    files: dict[str, str | None]
    #: The manifest that stops the old pod, if the scheduler is to restart.
    interim: str | None
    #: The configuration that it will load, and its flags.
    content: str | None
    flags: list[str]
    profiles: list[str] | None
    was_up: bool
    timeout: float


class Undone(TypedDict):
    #: The files that went back with somebody else's edit in them, and those that could not go back.
    kept: list[str]
    conflicts: list[str]


def _check_unchanged(expected: dict[str, str | None]) -> None:
    for path, before in expected.items():
        if digest(read(path)) != before:
            raise EditedError(path)


@reads
def validate_config(expected: dict[str, str | None], flags: list[str], content: str | None) -> bool:
    """Ask the node's own kube-scheduler. False means that it is not running, and so could not be asked."""
    _check_unchanged(expected)
    process = scheduler.find()
    if not process or content is None:
        return bool(process)
    accepted, said = scheduler.dry_run(process, flags, decoded(content))
    if not accepted:
        raise StowageError(f"its own kube-scheduler rejects the configuration:\n{said}")
    return True


@writes
def apply(me: Holder, change: Change) -> None:
    held = exclusive("scheduler")
    api = Api()
    lock.confirm(api, me)
    _check_unchanged(change["expected"])
    journal = journals.pending() or {"change": change["id"], "before": {}, "after": {}, "was_up": change["was_up"]}
    journals.note_writes(journal, change["files"], change["interim"])
    journal["committed"] = False
    journal["run"] = me["id"]
    journal["restores"] = change["restores"]
    journal["interim"] = change["interim"] or journal.get("interim")
    journal["timeout"] = change["timeout"]
    journal["proof_before"] = proof(api)
    journals.save(journal)
    wait = detached(held, lambda: _change(journal, change), lambda: _guard(me["id"]))
    with lock.renewed(me):
        wait()


def _change(journal: Journal, change: Change) -> None:
    files = {path: decoded(text) for path, text in change["files"].items()}
    manifest = files.pop(scheduler.MANIFEST, None)
    try:
        for path, content in files.items():
            if content is not None:
                write(path, content, owner=None if os.path.exists(path) else _scheduler_owner())
        if manifest is not None:
            restart(decoded(journal["interim"]), manifest, change["profiles"], journal["timeout"])
        for path, content in files.items():
            if content is None:
                Path(path).unlink(missing_ok=True)
    except Exception as error:  # Whatever went wrong, the scheduler must come back.
        try:
            roll_back(journal)
        except (StowageError, OSError) as second:
            raise StowageError(f"{error}\nUndoing the change failed too: {second}") from second
        raise


def _scheduler_owner() -> tuple[int, int] | None:
    """A scheduler that does not run as root owns its kubeconfig."""
    try:
        status = os.stat("/etc/kubernetes/scheduler.conf")
    except OSError:
        return None
    return status.st_uid, status.st_gid


@writes
def undo(me: Holder) -> Undone:
    """Take back the pending change, if there is one. This works without the API server too."""
    held = exclusive("scheduler")
    journal = journals.pending()
    if not journal:
        if any(kept["run"] == me["id"] for kept in journals.every()):
            raise StowageError("another run has proved and kept this change meanwhile")
        return {"kept": [], "conflicts": []}
    with contextlib.suppress(ApiError):
        api = Api(patience=3)
        # If the lock has expired, another node may be undoing its own part by now.
        poll(lambda: not (other := lock.holder(api)) or not other.get("guard"), _GUARD_SECONDS, 1)
        lock.acquire(api, me)
    plan = plan_rollback(journal)
    wait = detached(held, lambda: roll_back(journal))
    with lock.renewed(me):
        wait()
    return {"kept": plan.kept, "conflicts": plan.conflicts}


@writes
def settle(me: Holder, proved: bool) -> None:
    """End this run's hold on the cluster, and keep the pending change if it was proved."""
    with between_changes("scheduler"):
        journal = journals.pending()
        if journal and proved:
            history.commit(journal)
    lock.release(Api(patience=3), me)


def _guard(run: str) -> None:
    host = socket.gethostname()
    me: Holder = {"id": f"guard-{host}-{run}", "who": f"{host}, undoing an abandoned change", "guard": "yes"}
    last_contact = time.monotonic()
    while True:
        time.sleep(2)
        with between_changes("scheduler"):
            journal = journals.pending()
            if not journal or journal["run"] != run:
                return
            try:
                api = Api(patience=0)
                busy = lock.holder(api)
                last_contact = time.monotonic()
                if busy:
                    continue
                if proof(api) != journal["proof_before"]:
                    history.commit(journal)
                    return
                lock.acquire(api, me)
            except StowageError:
                if time.monotonic() - last_contact < stretched(_BLIND_SECONDS):
                    continue
            try:
                # Somebody who has edited these files since then knows better. The next run proves what they left.
                if not plan_rollback(journal).edited:
                    with lock.renewed(me):
                        roll_back(journal)
                return
            except OSError:  # The disk may be full, and have room later.
                pass
            finally:
                lock.release(Api(patience=3), me)
        time.sleep(_RETRY_SECONDS)
