"""The node's end of a call. A family of operations is a package here, and a private module of the same name."""

from __future__ import annotations

import gc
import importlib
import os
import signal
from typing import Callable, Mapping, TypedDict

from ansible.module_utils.basic import AnsibleModule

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
    """Every module has it, to show that the node answers."""


def address(operation: Callable[..., object]) -> tuple[str, str]:
    """The module that serves an operation, and its name there."""
    gate.access(operation)
    family, file = operation.__module__.split(".")[-2:]
    return family, f"{file}.{operation.__name__}"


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


def find(family: str, name: str) -> Callable[..., object]:
    """Only its own file is loaded, since a node compiles anew whatever a call imports."""
    if name == "ping":
        return ping
    file, _, function = name.partition(".")
    operation: Callable[..., object] = getattr(importlib.import_module(f"{__package__}.{family}.{file}"), function)
    gate.access(operation)
    return operation


def serve(family: str) -> None:
    """Be the module that offers that package's operations."""
    gc.freeze()  # Or a fifth of a short call goes on looking for garbage among what Ansible has imported.
    spec = {
        "operation": {"type": "str", "required": True},
        "arguments": {"type": "dict", "default": {}},
        "surveyed": {"type": "dict"},
        "timeout_factor": {"type": "float", "default": 1},
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    if os.geteuid() != 0:
        module.fail_json(msg="Stowage needs root on the node. Connect as root, or as a user with sudo.")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # If the controller goes away, finish and clean up.
    os.umask(0o022)
    os.environ["PATH"] = os.environ.get("PATH", "") + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    reply = perform(find(family, module.params["operation"]), module.params, module.check_mode)
    (module.fail_json if reply.pop("failed", False) else module.exit_json)(**reply)
