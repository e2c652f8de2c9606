"""The base of Stowage's private action plugins. A task names a step, and a method `step_NAME` does it."""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.action import ActionBase
from ansible.utils.display import Display

from ...module_utils._base.errors import StowageError
from ...module_utils._base.gate import dry_run
from ...module_utils._base.redact import hide_url_secrets
from .remote import Remote
from .report import Report
from .state import RunState
from .target import Target
from .variables import Variables, plain

display = Display()
Result = dict[str, Any] | None


class Steps(ActionBase):  # type: ignore[misc]
    #: The private module that does this plugin's work on nodes.
    module = ""
    #: What a failure of a step leaves behind, and what to do about it, by step.
    aftermath: Mapping[str, str] = {}
    #: The steps that still run once one has failed. With `ignore_errors`, Ansible would go on with the others too.
    after_failure: Collection[str] = ()

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> dict[str, Any]:
        result: dict[str, Any] = {"changed": False, **super().run(tmp, task_vars)}
        self.task_vars = task_vars or {}
        self.args = plain(self._task.args)
        #: What this use of a role knows, and what earlier roles on the same cluster have left for it.
        self.state, self.handover = RunState("role"), RunState("cluster")
        self.report = Report()
        self.vars = _variables(self._templar, self.task_vars)
        self._others: dict[str, Variables] = {}
        self.host = str(self._task.delegate_to or self.task_vars["inventory_hostname"])
        self.check_mode = bool(self._task.check_mode)
        step = self.args["step"]
        try:
            if not self.takes_part():
                return {**result, "skipped": True}
            with dry_run(self.check_mode):
                result |= getattr(self, f"step_{step}")() or {}
        except (StowageError, OSError) as error:
            self.add_errors(str(error))
            if step in self.aftermath:
                self.report.set_aftermath(self.aftermath[step])
            result |= {"failed": True, "msg": hide_url_secrets(str(error))}
        except Exception:
            self.state.save("failed_task", self._task._uuid)
            raise
        if result["changed"]:
            self.report.note_change()
        if "remote" in vars(self) and self.remote.facts and not self._task.delegate_to:
            result["ansible_facts"] = self.remote.facts
        return result

    def takes_part(self) -> bool:
        """A play may have more hosts than its role is for."""
        if self.state.load("finished") is None:
            raise StowageError("The role's first task has not run. Run a role whole, with no --start-at-task.")
        if (
            self.state.load("failed_task") not in (None, self._task._uuid)
            and self.args["step"] not in self.after_failure
        ):
            return False
        return not self.state.load("finished") and (self._task.run_once or self.host in self.state.load("hosts"))

    def vars_of(self, host: str) -> Variables:
        """The variables that this task would have on another host, with their templates resolved for that host."""
        if host not in self._others:
            manager = self._task.get_variable_manager()
            found = manager._inventory.get_host(host) or manager._inventory.get_host("localhost")
            theirs = manager.get_vars(play=self._task.get_play(), host=found, task=self._task)
            templar = self._templar.copy_with_new_env(available_variables=theirs)
            # For a host that is not in the play, the play's variables may be made of facts that only this host has.
            fallback = None if host in self.task_vars["ansible_play_hosts_all"] else self._templar
            self._others[host] = _variables(templar, theirs, fallback)
        return self._others[host]

    @functools.cached_property
    def target(self) -> Target:
        return Target.from_data(self.state.load("target"))

    @functools.cached_property
    def remote(self) -> Remote:
        if self.host not in self.state.load("hosts"):
            raise StowageError(f"{self.host} is not among the hosts that this role is for in {self.target}.")
        return Remote(self, self.host, self.task_vars, self.state)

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
        self.report.add_summary(lines, **fields)

    def warn(self, *warnings: str) -> None:
        self.report.warn(*warnings)

    def add_errors(self, *errors: str) -> None:
        self.state.save("failed_task", self._task._uuid)
        self.report.add_errors(*errors)

    def finish_early(self) -> None:
        """Skip what is left of this role."""
        self.state.save("finished", True)

    def survey_of(self, key: str, host: str) -> dict[str, Any]:
        """What a host has reported under KEY, or an error if it was not asked."""
        return self.state.load(f"{key}/{host}") or {"error": f"{host} is not in this play. Check `hosts` and --limit."}

    def call(self, operation: str, *, deadline: float = 180, module: str = "", **arguments: object) -> Any:
        """Run one of the module's operations on this task's host, and return its value."""
        return self.remote.call(module or self.module, operation, arguments, deadline)


def _variables(templar: Any, available: Mapping[str, Any], fallback: Any = None) -> Variables:
    def look_up(name: str) -> object:
        try:
            return plain(templar.template(available[name])) if name in available else None
        except AnsibleError as error:
            if fallback:
                return _variables(fallback, available).raw(name)
            raise StowageError(f"Could not work out the variable {name}: {error}") from error

    return Variables(look_up)
