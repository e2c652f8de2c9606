"""One node's part of a rollout: made whole or not at all, whatever happens to the controller.

A change is journalled, made by a detached process, and undone at once if the scheduler does not come back.
After that the process stays on guard. If the run dies before it has proved the profiles, its lock expires,
and the guards undo the change, taking the lock in turn so that one scheduler restarts at a time.
"""

from __future__ import annotations

import base64
import contextlib
import os
import socket
import time
from typing import Any

from . import _journal, _lock, _record
from . import _scheduler_process as scheduler
from ._api import Api, ApiError
from ._detach import detached
from ._errors import StowageError
from ._files import digest, exclusive, read, write
from ._journal import Journal
from ._scheduler_restart import swap_manifest, wait_until_serving

_BLIND_SECONDS = 600


def _check_unchanged(expected: dict[str, str | None]) -> None:
    for path, before in expected.items():
        if digest(read(path)) != before:
            raise StowageError(f"{path} was changed by somebody else during this run, and was left alone")


def vet(expected: dict[str, str | None], flags: list[str], content: str | None) -> bool:
    """Ask the node's own kube-scheduler. False means that it is not running, and so could not be asked."""
    _check_unchanged(expected)
    process = scheduler.find()
    if not process or content is None:
        return bool(process)
    accepted, said = scheduler.dry_run(process, flags, base64.b64decode(content))
    if not accepted:
        raise StowageError(f"its own kube-scheduler rejects the configuration:\n{said}")
    return True


def apply(me: dict[str, Any], change: dict[str, Any]) -> None:
    held = exclusive("scheduler")
    api = Api()
    _lock.confirm(api, me)
    _check_unchanged(change["expected"])
    journal = _journal.pending() or {"change": change["id"], "before": {}, "after": {}, "was_up": change["was_up"]}
    for path, content in change["files"].items():
        journal["before"].setdefault(path, _journal.snapshot(path))
        journal["after"][path] = digest(content and base64.b64decode(content))
    journal.update(
        committed=False,
        run=me["id"],
        restores=change["restores"],
        interim=change["interim"] or journal.get("interim"),
        timeout=change["timeout"],
        proof_before=_record.proof(api),
    )
    _journal.save(journal)
    wait = detached(held, lambda: _change(journal, change), lambda: _guard(me["id"]))
    with _lock.renewed(me):
        wait()


def _change(journal: Journal, change: dict[str, Any]) -> None:
    files = {path: None if text is None else base64.b64decode(text) for path, text in change["files"].items()}
    manifest = files.pop(scheduler.MANIFEST, None)
    try:
        for path, content in files.items():
            if content is not None:
                write(path, content, owner=None if os.path.exists(path) else _scheduler_owner())
        if manifest is not None:
            stale = swap_manifest(base64.b64decode(journal["interim"]), lambda: write(scheduler.MANIFEST, manifest))
            wait_until_serving(stale, change["profiles"], journal["timeout"])
        for path, content in files.items():
            if content is None:
                _journal.put_back(path, None)
    except Exception as error:  # Whatever went wrong, the scheduler must come back.
        try:
            _undo(journal)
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


def _undo(journal: Journal) -> None:
    before = dict(journal["before"])
    manifest = before.pop(scheduler.MANIFEST, None)
    for path, saved in before.items():
        if saved is not None:
            _journal.put_back(path, saved)
    stale = None
    if manifest and _journal.snapshot(scheduler.MANIFEST) != manifest:
        interim = base64.b64decode(journal["interim"] or manifest["content"])
        stale = swap_manifest(interim, lambda: _journal.put_back(scheduler.MANIFEST, manifest))
    for path, saved in before.items():
        if saved is None:  # Only now: the manifest that was just replaced mounted it.
            _journal.put_back(path, None)
    _journal.discard(journal)
    if stale is not None and journal["was_up"]:
        try:
            wait_until_serving(stale, None, max(journal["timeout"], 90))
        except StowageError as error:
            raise StowageError(f"its files are as they were, but {error}") from error


def undo(me: dict[str, Any]) -> None:
    """Take back the pending change, if there is one. This works without the API server too."""
    held = exclusive("scheduler")
    journal = _journal.pending()
    if journal:
        with contextlib.suppress(ApiError):
            _lock.acquire(Api(patience=3), me)
        wait = detached(held, lambda: _undo(journal))
        with _lock.renewed(me):
            wait()


def settle(me: dict[str, Any], proved: bool) -> None:
    """End this run's hold on the cluster, and keep the pending change if it was proved."""
    with exclusive("scheduler"):
        journal = _journal.pending()
        if journal and proved:
            _journal.commit(journal)
    _lock.release(Api(patience=3), me)


def _guard(run: str) -> None:
    me = {"id": f"guard-{socket.gethostname()}-{run}", "who": f"{socket.gethostname()}, undoing an abandoned change"}
    me["guard"] = "yes"
    last_contact = time.monotonic()
    while True:
        time.sleep(2)
        with exclusive("scheduler"):
            journal = _journal.pending()
            if not journal or journal["run"] != run:
                return
            try:
                api = Api(patience=0)
                busy = _lock.holder(api)
                last_contact = time.monotonic()
                if busy:
                    continue
                if _record.proof(api) != journal["proof_before"]:
                    _journal.commit(journal)
                    return
                _lock.acquire(api, me)
            except StowageError:
                if time.monotonic() - last_contact < _BLIND_SECONDS:
                    continue
            try:
                # Somebody who has edited these files since then knows better.
                if all(digest(read(path)) == after for path, after in journal["after"].items()):
                    with _lock.renewed(me):
                        _undo(journal)
                else:
                    _journal.commit(journal)
            finally:
                _lock.release(Api(patience=3), me)
            return
