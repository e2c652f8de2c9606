"""The node's end of a call."""

from __future__ import annotations

import importlib
import os
import signal
from typing import Callable, Mapping, TypedDict

from ._base import gate
from ._base.deadlines import stretched_by
from ._base.errors import StowageError
from ._host import identity


class Request(TypedDict):
    operation: str
    arguments: Mapping[str, object]
    #: Who the node said it was after this run's last operation on it.
    surveyed: identity.Identity | None
    timeout_factor: float


class Reply(TypedDict, total=False):
    value: object
    failed: bool
    msg: str
    identity: identity.Identity


@gate.reads
def ping() -> None:
    """Shows that the node answers."""


def address(operation: Callable[..., object]) -> str:
    """Its name, from this package down."""
    gate.access(operation)
    return f"{operation.__module__[len(__package__) + 1 :]}.{operation.__name__}"


def perform(operation: Callable[..., object], request: Request, check_mode: bool) -> Reply:
    access = gate.access(operation)
    try:
        if request["surveyed"]:
            identity.confirm(request["surveyed"])
        elif access is gate.Access.WRITES:
            raise StowageError(f"{operation.__name__} writes, and this run has not surveyed the host")
    except StowageError as error:
        return {"failed": True, "msg": str(error)}
    try:
        with gate.dry_run(check_mode), stretched_by(request["timeout_factor"]):
            reply = Reply(value=operation(**request["arguments"]))
    except (StowageError, OSError) as error:
        reply = Reply(failed=True, msg=str(error))
    return {**reply, "identity": identity.identity()}  # Only now: joining and resetting change it.


def find(name: str) -> Callable[..., object]:
    """Only its own file is loaded, since a node compiles anew whatever a call imports."""
    file, _, function = name.rpartition(".")
    operation: Callable[..., object] = getattr(importlib.import_module(f"{__package__}.{file}"), function)
    return operation


def serve(request: Request, check_mode: bool) -> Reply:
    if os.geteuid() != 0:
        return {"failed": True, "msg": "Stowage needs root on the node. Connect as root, or as a user with sudo."}
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # If the controller goes away, finish and clean up.
    os.umask(0o022)
    if not os.access(".", os.R_OK | os.X_OK):  # A home on NFS. Otherwise Ansible's remote_tmp may be relative to it.
        os.chdir("/")
    os.environ["PATH"] = os.environ.get("PATH", "") + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    try:
        return perform(find(request["operation"]), request, check_mode)
    except Exception as error:  # Without pipelining, a traceback would not reach the user.
        return {"failed": True, "msg": f"unexpected {type(error).__name__} in {request['operation']}: {error}"}
