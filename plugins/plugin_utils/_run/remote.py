"""Talking to the host of a task."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._base.errors import StowageError
from ...module_utils._base.gate import writes
from .state import RunState
from .variables import plain

# A frozen machine keeps its connections open. ssh takes the first value of an option, so the user's own wins.
_KEEP_ALIVE = "-o ServerAliveInterval=10 -o ServerAliveCountMax=4"
_PING_SECONDS = 20


class UnreachableError(StowageError):
    """Ansible runs no rescue for an unreachable host, so steps turn that into an ordinary failure."""


class _Expired(BaseException):
    """Not an Exception: Ansible would take that for a reason to try again, with no deadline."""


class Remote:
    def __init__(self, action: ActionBase, host: str, task_vars: dict[str, Any], state: RunState) -> None:
        self._action, self._host, self._task_vars, self._state = action, host, task_vars, state
        #: Such as the interpreter that Ansible has discovered.
        self.facts: dict[str, Any] = {}
        connection = action._connection
        if connection.transport == "ssh":
            given = connection.get_option("ssh_common_args") or ""
            connection.set_option("ssh_common_args", f"{given} {_KEEP_ALIVE}")

    def call(self, module: str, operation: str, arguments: Mapping[str, object], deadline: float) -> Any:
        """The first answer in a role tells which machine and cluster the host is. No other runs a later operation."""
        if self._state.load(f"lost/{self._host}") and operation != "ping":
            self.call(module, "ping", {}, _PING_SECONDS)  # So as not to wait out another long deadline.
        surveyed = self._state.load(f"machine/{self._host}")
        with self._reaching(deadline):
            result = self._action._execute_module(
                f"stowage.kubeadm.{module}",
                {"operation": operation, "arguments": arguments, "surveyed": surveyed},
                task_vars=self._task_vars,
            )
        self.facts |= result.get("ansible_facts") or {}
        if "identity" in result:
            self._state.save(f"machine/{self._host}", plain(result["identity"]))
        if result.get("failed"):
            detail = "" if "module_stderr" not in result else f"\n{result['module_stderr']}".rstrip()
            raise StowageError(f"{self._host}: {result.get('msg')}{detail}")
        return result.get("value")

    @writes
    def upload(self, path: Path) -> str:
        """Copy a file into a private temporary folder on the host, and return its path there."""
        with self._reaching(1800):
            shell = self._action._connection._shell
            remote = shell.join_path(shell.tmpdir or self._action._make_tmp_path(), path.name)
            self._action._transfer_file(str(path), remote)
        return str(remote)

    @contextlib.contextmanager
    def _reaching(self, deadline: float) -> Iterator[None]:
        """Talk to the host, within a deadline, and keep what is said out of its journal and of our log."""

        def expire(*_: object) -> None:
            raise _Expired(f"no answer for {deadline:.0f} s")

        task, connection = self._action._task, self._action._connection
        context = connection._play_context
        before = task.no_log, context.no_log
        # SSH's replies are shown from -vvv on. Below that, hiding them would only hide why it cannot connect.
        task.no_log, context.no_log = True, context.no_log or Display().verbosity >= 3
        if not task.timeout:  # Ansible's own timeout uses the same signal.
            signal.signal(signal.SIGALRM, expire)
            signal.alarm(int(deadline))
        try:
            yield
        except (AnsibleConnectionFailure, _Expired) as error:
            connection._shell.tmpdir = None
            self._state.save(f"lost/{self._host}", True)
            raise UnreachableError(f"{self._host} is unreachable: {str(error).strip()}") from None
        except AnsibleError as error:
            raise StowageError(f"{self._host}: {error}") from error
        finally:
            if not task.timeout:
                signal.alarm(0)
            task.no_log, context.no_log = before
