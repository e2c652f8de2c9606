"""The one adapter between Ansible and the jobs."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import json
import signal
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from ansible import constants, context
from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.action import ActionBase
from ansible.template import Templar
from ansible.utils.display import Display

from ...module_utils._base.deadlines import spoken, stretched
from ...module_utils._base.errors import StowageError
from ...module_utils._base.gate import writes
from ...module_utils._operations import Reply, Request
from . import shipping
from .context import Context, Play, Task
from .heartbeat import Heartbeat
from .job import Job
from .templating import evaluate, inert, source
from .variables import Variables, known_names, plain

# A frozen machine keeps its connections open. ssh takes the first value of an option, so the user's own wins.
_KEEP_ALIVE = "-o ServerAliveInterval=10 -o ServerAliveCountMax={:.0f}"

# Ansible imports this before it forks, so these are read once and not in every task.
known_names()
shipping.code()
atexit.register(gc.freeze)  # Python would spend a quarter of a second on garbage as it ends.


def private_folder() -> Path:
    return Path(constants.DEFAULT_LOCAL_TMP)


class JobAction(ActionBase):  # type: ignore[misc]
    """The base of the private action plugins. A task's arguments name a step of `job`, and are passed to it."""

    job: Job[Any]

    def run(self, tmp: None = None, task_vars: dict[str, Any] | None = None) -> object:
        gc.freeze()  # This is a fork for one task. A collection would copy every page that it shares with Ansible.
        result = super().run(tmp, task_vars)
        run = _AnsibleContext(self, task_vars or {})
        with run.heartbeat.beating():
            result |= inert(self.job.run(run, **plain(self._task.args)))
        if run.facts and not self._task.delegate_to:
            result["ansible_facts"] = run.facts
        return result


class _Expired(BaseException):
    """Not an Exception: Ansible would take that for a reason to try again, with no deadline."""


class _AnsibleContext(Context):
    def __init__(self, action: ActionBase, task_vars: dict[str, Any]) -> None:
        self._action, self._task_vars, task = action, task_vars, action._task
        host = plain(task.delegate_to or task_vars["inventory_hostname"])
        ours = Task(plain(task._uuid), host, bool(task.check_mode), bool(task.diff), bool(task.run_once))
        super().__init__(private_folder(), ours, Variables(functools.partial(_look_up, action._templar, task_vars)))
        self._others: dict[str, Variables] = {}
        name = str(plain(task.name))
        doing = name if task.run_once else f"{host}: {name[:1].lower()}{name[1:]}"
        self.heartbeat = Heartbeat(self.root, doing, self.show)
        #: Such as the interpreter that Ansible has discovered.
        self.facts: dict[str, str] = {}

    @functools.cached_property
    def play(self) -> Play:
        task, given, known = self._action._task, self._task_vars, known_names()
        sources = plain(given.get("ansible_inventory_sources") or [])
        origin = constants.config.get_config_value_and_origin("DEFAULT_HOST_LIST")[1]
        on_command_line = list(context.CLIARGS.get("inventory") or []) != list(constants.DEFAULT_HOST_LIST)
        is_named = bool(sources) and (origin != "default" or on_command_line)
        return Play(
            hosts=plain(given["ansible_play_hosts_all"]),
            folder=plain(given["playbook_dir"]),
            strategy=str(task.get_play().strategy),
            is_limited=bool(given.get("ansible_limit")),
            is_verbose=Display().verbosity > 0,
            inventory=", ".join(sources),
            needs_hosts=is_named and "_stowage_no_inventory" not in given,
            groups=plain(given["groups"]),
            hostvars=given["hostvars"],
            variables={name: source(given[name]) if name in known else "" for name in given},
            extra_vars=set(task.get_variable_manager().extra_vars),
            own_vars={*task.get_play().get_vars(), *task.get_vars()},
        )

    def vars_of(self, host: str) -> Variables:
        if host == self._task_vars["inventory_hostname"]:
            return self.vars
        if host not in self._others:
            task, own = self._action._task, self._action._templar
            manager = task.get_variable_manager()
            found = manager._inventory.get_host(host) or manager._inventory.get_host("localhost")
            theirs = manager.get_vars(play=task.get_play(), host=found, task=task)
            # Not a copy of our own: in ansible-core 2.18, its lookups would still see this host's variables.
            templar = Templar(loader=self._action._loader, variables=theirs)
            # For a host that is not in the play, the play's variables may be made of facts that only this host has.
            fallback = None if host in self._task_vars["ansible_play_hosts_all"] else own
            self._others[host] = Variables(functools.partial(_look_up, templar, theirs, fallback=fallback))
        return self._others[host]

    def show(self, text: str, warning: bool = False) -> None:
        (Display().warning if warning else Display().display)(text)

    def say(self, text: str) -> None:
        self.heartbeat.note(text)
        super().say(text)

    def decrypted(self, path: Path) -> bytes:
        loader = self._action._loader
        try:
            readable = loader.get_real_file(str(path))
        except AnsibleError as error:
            raise StowageError(f"{path} cannot be decrypted: {error}") from error
        try:
            return Path(readable).read_bytes()
        finally:
            loader.cleanup_tmp_file(readable)

    @writes
    def upload(self, path: Path) -> str:
        with self._reaching(1800):
            remote = self._remote_path(path.name)
            self._action._transfer_file(str(path), remote)
        return remote

    @writes
    def download(self, make: Callable[[str], object], path: Path) -> None:
        with self._reaching(60):
            remote = self._remote_path(path.name)
        make(remote)
        with self._reaching(1800):
            self._action._connection.fetch_file(remote, str(path))

    def _remote_path(self, name: str) -> str:
        """In a folder that Ansible removes after the task."""
        shell = self._action._connection._shell
        return str(plain(shell.join_path(shell.tmpdir or self._action._make_tmp_path(), name)))

    def _send(self, request: Request, deadline: float) -> Reply:
        """Both ways through JSON, since Ansible's own types are tagged and it refuses subclasses of others."""
        arguments = shipping.arguments(request)
        with self._reaching(deadline):
            result = self._action._execute_module("stowage.kubeadm._operation", arguments, task_vars=self._task_vars)
        self.facts |= result.get("ansible_facts") or {}
        if "module_stderr" in result:
            result["msg"] = f"{result.get('msg')}\n{result['module_stderr']}".rstrip()
        return json.loads(json.dumps({key: result[key] for key in Reply.__annotations__ if key in result}))

    @functools.cached_property
    def _connect_timeout(self) -> int:
        """Ansible's own, for logging in and for sudo's answer."""
        return int(self._action._connection.get_option("timeout"))

    @contextlib.contextmanager
    def _reaching(self, deadline: float) -> Iterator[None]:
        """Talk to the host, within a deadline, and keep what is said out of its journal and of our log."""

        def expire(*_: object) -> None:
            raise _Expired(f"no answer for {spoken(deadline)}")

        task, connection = self._action._task, self._action._connection
        if connection.transport == "ssh":
            given, ours = connection.get_option("ssh_common_args") or "", _KEEP_ALIVE.format(stretched(4))
            connection.set_option("ssh_common_args", given if ours in given else f"{given} {ours}")
            connection.set_option("timeout", int(stretched(self._connect_timeout)))
        settings = connection._play_context
        before = task.no_log, settings.no_log
        # SSH's replies are shown from -vvv on. Below that, hiding them would only hide why it cannot connect.
        task.no_log, settings.no_log = True, settings.no_log or Display().verbosity >= 3
        if not task.timeout:  # Ansible's own timeout uses the same signal.
            signal.signal(signal.SIGALRM, expire)
            signal.alarm(int(stretched(deadline)))
        try:
            yield
        except (AnsibleConnectionFailure, _Expired) as error:
            connection._shell.tmpdir = None
            raise self._lost(str(error).strip()) from None
        except AnsibleError as error:
            raise StowageError(f"{self.host}: {error}") from error
        finally:
            if not task.timeout:
                signal.alarm(0)
            task.no_log, settings.no_log = before


def _look_up(templar: Templar, available: Mapping[str, object], name: str, fallback: Templar | None = None) -> object:
    try:
        return evaluate(templar, available[name]) if name in available else None
    except AnsibleError as error:
        if fallback:
            return _look_up(fallback, available, name)
        raise StowageError(f"Could not work out the variable {name}: {error}") from error
