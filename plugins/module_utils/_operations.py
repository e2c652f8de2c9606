"""The body of Stowage's private modules, each of which offers named operations to its action plugin."""

from __future__ import annotations

import os
import signal
from typing import Any, Callable, Iterable, Mapping

from ansible.module_utils.basic import AnsibleModule

from ._base import gate as _gate
from ._base.errors import StowageError
from ._host import identity as _identity


@_gate.reads
def ping() -> None:
    """Every module has it, to show that the node answers."""


def perform(
    operation: Callable[..., Any], arguments: Mapping[str, Any], surveyed: _identity.Identity | None, check_mode: bool
) -> dict[str, Any]:
    """The module's result. SURVEYED is who the node said it was after this run's last operation on it."""
    access = _gate.access(operation)
    try:
        if surveyed:
            _identity.confirm(surveyed)
        elif access is _gate.Access.WRITES:
            raise StowageError(f"{operation.__name__} writes, and this run has not surveyed the host")
    except StowageError as error:
        return {"failed": True, "msg": str(error)}
    try:
        with _gate.dry_run(check_mode):
            result = {"value": operation(**arguments)}
    except (StowageError, OSError) as error:
        result = {"failed": True, "msg": str(error)}
    return {**result, "identity": _identity.identity()}  # Only now: joining and resetting change it.


def serve(functions: Iterable[Callable[..., Any]]) -> None:
    operations = {function.__name__: function for function in (ping, *functions)}
    spec = {
        "operation": {"type": "str", "required": True, "choices": sorted(operations)},
        "arguments": {"type": "dict", "default": {}},
        "surveyed": {"type": "dict"},
    }
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    if os.geteuid() != 0:
        module.fail_json(msg="Stowage needs root on the node. Connect as root, or as a user with sudo.")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # If the controller goes away, finish and clean up.
    os.umask(0o022)
    os.environ["PATH"] = os.environ.get("PATH", "") + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    given = module.params
    result = perform(operations[given["operation"]], given["arguments"], given["surveyed"], module.check_mode)
    (module.fail_json if result.pop("failed", False) else module.exit_json)(**result)
