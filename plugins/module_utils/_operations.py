"""The body of Stowage's private modules, each of which offers named operations to its action plugin."""

from __future__ import annotations

import os
import signal
from typing import Any, Callable, Iterable

from ansible.module_utils.basic import AnsibleModule

from ._errors import StowageError


def serve(functions: Iterable[Callable[..., Any]]) -> None:
    operations = {function.__name__: function for function in functions}
    spec = {
        "operation": {"type": "str", "required": True, "choices": sorted(operations)},
        "arguments": {"type": "dict", "default": {}},
    }
    # In check mode the action plugin calls only operations that change nothing.
    module = AnsibleModule(argument_spec=spec, supports_check_mode=True)
    if os.geteuid() != 0:
        module.fail_json(msg="Stowage needs root on the node. Connect as root, or as a user with sudo.")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # If the controller goes away, finish and clean up.
    os.umask(0o022)
    os.environ["PATH"] = os.environ.get("PATH", "") + ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    try:
        value = operations[module.params["operation"]](**module.params["arguments"])
    except (StowageError, OSError) as error:
        module.fail_json(msg=str(error))
    else:
        module.exit_json(value=value)
