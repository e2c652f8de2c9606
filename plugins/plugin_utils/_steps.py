"""The base of Stowage's private action plugins. A task names a step, and a method `step_NAME` does it."""

from __future__ import annotations

import contextlib
import functools
import signal
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ..module_utils._errors import StowageError
from ._run_state import RunState
from ._target import Target, find_target
from ._variables import Variables, plain

display = Display()
Result = dict[str, Any] | None


class UnreachableError(StowageError):
    """Ansible runs no rescue for an unreachable host, so steps turn that into an ordinary failure."""


class Steps(ActionBase):  # type: ignore[misc]
    #: The private module that does this plugin's work on nodes.
    module = ""
    #: What a failure of a step leaves behind, and what to do about it, by step.
    aftermath: Mapping[str, str] = {}

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = {"changed": False, **super().run(tmp, task_vars)}
        self.task_vars = task_vars or {}
        self.args = plain(self._task.args)
        self.state = RunState()
        self.vars = Variables(self._look_up)
        self.host = str(self._task.delegate_to or self.task_vars["inventory_hostname"])
        self.check_mode = bool(self._task.check_mode)
        self._facts: dict[str, Any] = {}
        step = self.args["step"]
        if self.state.load("finished") and step not in ("reset", "find", "report"):
            return {**result, "skipped": True}
        try:
            result |= getattr(self, f"step_{step}")() or {}
        except (StowageError, OSError) as error:
            self.state.append("errors", str(error))
            if step in self.aftermath:
                self.state.save("aftermath", self.aftermath[step])
            result |= {"failed": True, "msg": str(error)}
        if result["changed"]:
            self.state.update("report", changed=True)
        if self._facts and not self._task.delegate_to:
            result["ansible_facts"] = self._facts
        return result

    def _look_up(self, name: str) -> object:
        try:
            return plain(self._templar.template(self.task_vars[name])) if name in self.task_vars else None
        except AnsibleError as error:
            raise StowageError(f"Could not work out the variable {name}: {error}") from error

    def vars_of(self, host: str) -> Variables:
        """Another host's variables. What the play sets for all counts too."""
        hostvars = self.task_vars["hostvars"]
        theirs = hostvars[host] if host in hostvars else hostvars["localhost"]
        mine = hostvars[self.task_vars["inventory_hostname"]]

        def look_up(name: str) -> object:
            here = self._look_up(name)
            set_by_play = here is not None and here != plain(mine.get(name))
            return here if set_by_play else theirs.get(name)

        return Variables(look_up)

    @functools.cached_property
    def target(self) -> Target:
        saved = self.state.load("target")
        return Target.from_data(saved) if saved else self.find_target("scheduler", whole=True)

    def find_target(self, playbook: str, whole: bool) -> Target:
        groups, sources = self.task_vars["groups"], plain(self.task_vars.get("ansible_inventory_sources") or [])
        empty_on_purpose = bool(self._look_up("_stowage_no_inventory"))
        target = find_target(playbook, whole, groups, sources, empty_on_purpose, self.vars, self.vars_of)
        self.state.save("target", target.to_data())
        return target

    @property
    def play_hosts(self) -> list[str]:
        return list(plain(self.task_vars["ansible_play_hosts_all"]))

    def controller_file(self, name: str) -> Path:
        """A path that the user gave: from the working directory, or else from the playbook's."""
        path = Path(name).expanduser()
        beside = Path(self.task_vars["playbook_dir"], path)
        return path.absolute() if path.exists() or not beside.exists() else beside

    def decrypted(self, path: Path) -> bytes:
        """The content of a file that Ansible Vault has encrypted."""
        try:
            readable = self._loader.get_real_file(str(path))
        except AnsibleError as error:
            raise StowageError(f"{path} cannot be decrypted: {error}") from error
        try:
            return Path(readable).read_bytes()
        finally:
            self._loader.cleanup_tmp_file(readable)

    def say(self, text: str) -> None:
        """Announce work now. Ansible itself speaks of a task only once it is over."""
        display.display(f"  {text}")

    def summarize(self, *lines: str, **fields: object) -> None:
        """Add lines to the closing summary, and fields to the report."""
        with self.state.turn("summary"):
            self.state.save("summary", [*self.state.load("summary", []), *lines])
        self.state.update("report", **fields)

    def warn(self, *warnings: str) -> None:
        self.state.append("warnings", *warnings)

    def finish_early(self) -> None:
        """Skip all that is left but the report."""
        self.state.save("finished", True)

    def call(self, operation: str, *, deadline: float = 180, module: str = "", **arguments: object) -> Any:
        """Run one of the module's operations on this task's host, and return its value."""
        with self.reaching(deadline):
            result = self._execute_module(
                f"stowage.kubeadm.{module or self.module}",
                {"operation": operation, "arguments": arguments},
                task_vars=self.task_vars,
            )
        self._facts |= result.get("ansible_facts") or {}
        if result.get("failed"):
            detail = "" if "module_stderr" not in result else f"\n{result['module_stderr']}".rstrip()
            raise StowageError(f"{self.host}: {result.get('msg')}{detail}")
        return result.get("value")

    def upload(self, path: Path) -> str:
        """Copy a file into a private temporary folder on the host, and return its path there."""
        with self.reaching(1800):
            shell = self._connection._shell
            remote = shell.join_path(shell.tmpdir or self._make_tmp_path(), path.name)
            self._transfer_file(str(path), remote)
        return str(remote)

    @contextlib.contextmanager
    def reaching(self, deadline: float) -> Iterator[None]:
        """Talk to the host, within a deadline, and keep what is said out of its journal and of our log."""

        def expire(*_: object) -> None:
            raise AnsibleConnectionFailure(f"no answer for {deadline:.0f} s")

        context = self._connection._play_context
        before = self._task.no_log, context.no_log
        # SSH's replies are shown from -vvv on. Below that, hiding them would only hide why it cannot connect.
        self._task.no_log, context.no_log = True, context.no_log or display.verbosity >= 3
        if not self._task.timeout:  # Ansible's own timeout uses the same signal.
            signal.signal(signal.SIGALRM, expire)
            signal.alarm(int(deadline))
        try:
            yield
        except AnsibleConnectionFailure as error:
            self._connection._shell.tmpdir = None
            raise UnreachableError(f"{self.host} is unreachable: {str(error).strip()}") from error
        except AnsibleError as error:
            raise StowageError(f"{self.host}: {error}") from error
        finally:
            if not self._task.timeout:
                signal.alarm(0)
            self._task.no_log, context.no_log = before
