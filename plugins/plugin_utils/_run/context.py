"""All that a step can see and do. The adapter supplies it from Ansible, and unit tests from fake nodes."""

from __future__ import annotations

import abc
import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import ParamSpec, TypeVar, Unpack, cast

from ...module_utils._base.deadlines import FACTOR
from ...module_utils._base.errors import StowageError
from ...module_utils._host.identity import Identity
from ...module_utils._kube.lock import Holder
from ...module_utils._operations import Reply, Request, address, ping
from .._version import Version
from .report import Fields, Report
from .state import ByHost, State, Value
from .target import Node, Target
from .variables import Variables

P = ParamSpec("P")
T = TypeVar("T")
_PING_SECONDS = 20
_LARGEST_FACTOR = 100


class UnreachableError(StowageError):
    """Ansible runs no rescue for an unreachable host, so steps turn that into an ordinary failure."""


class RoleState(State):
    """What each use of a role has beside its job's own state."""

    target = Value[Target]()
    hosts = Value[list[str]]()
    #: None until the role's first task has run.
    is_finished = Value[bool | None](None)
    failed_task = Value[str | None](None)
    holder = Value[Holder | None](None)
    identities = ByHost[Identity | None](None)
    is_lost = ByHost(False)


class Handover(State):
    """What earlier roles on the same cluster leave for later ones."""

    scope = "cluster"
    target = Value[Target | None](None)
    version = Value[Version | None](None)
    is_created = Value(False)
    #: In check mode, the nodes that would have been created or started, and those that would have joined.
    not_running = Value[list[str]]([])
    not_joined = Value[list[str]]([])
    #: In check mode, whether the API servers would have got the flags for routes.
    would_have_policies = Value(False)


@dataclasses.dataclass(frozen=True)
class Play:
    hosts: list[str]
    folder: str = "."
    strategy: str = "linear"
    is_limited: bool = False
    is_verbose: bool = False
    inventory: str = ""
    #: Whether the user named that inventory, so that it is a mistake if it is empty.
    needs_hosts: bool = False
    groups: Mapping[str, Sequence[str]] = dataclasses.field(default_factory=dict)
    hostvars: Mapping[str, Mapping[str, object]] = dataclasses.field(default_factory=dict)
    #: By name, the source of each variable of this task that is ours, and "" for the others.
    variables: Mapping[str, str] = dataclasses.field(default_factory=dict)
    #: The names that -e sets, and those that the play or the task does.
    extra_vars: Collection[str] = ()
    own_vars: Collection[str] = ()


@dataclasses.dataclass(frozen=True)
class Task:
    id: str
    host: str
    check_mode: bool = False
    diff: bool = False
    run_once: bool = False


class Context(abc.ABC):
    def __init__(self, root: Path, task: Task, variables: Variables) -> None:
        """ROOT is the private folder of the whole playbook run."""
        self.root, self.task, self.vars = root, task, variables
        self.host, self.check_mode = task.host, task.check_mode
        self.role, self.handover, self.report = RoleState(root), Handover(root), Report(root)
        #: What a failure from here on leaves behind, and what to do about it.
        self.aftermath = ""
        #: Whether no later step will say why this one has failed.
        self.is_ending = False

    @property
    @abc.abstractmethod
    def play(self) -> Play: ...

    @abc.abstractmethod
    def vars_of(self, host: str) -> Variables:
        """The variables that this task would have on another host, with their templates resolved for that host."""

    @abc.abstractmethod
    def show(self, text: str, warning: bool = False) -> None: ...

    @abc.abstractmethod
    def decrypted(self, path: Path) -> bytes:
        """The content of a file that Ansible Vault has encrypted."""

    @abc.abstractmethod
    def upload(self, path: Path) -> str:
        """Copy a file into a private temporary folder on this task's host, and return its path there."""

    @abc.abstractmethod
    def download(self, make: Callable[[str], object], path: Path) -> None:
        """Have MAKE write a file at the private temporary path that it is given on this host, and copy that to PATH."""

    @abc.abstractmethod
    def _send(self, request: Request, deadline: float) -> Reply:
        """Run an operation on this task's host, or raise UnreachableError."""

    def on_node(self, operation: Callable[P, T], deadline: float = 180) -> Callable[P, T]:
        """OPERATION as a function of the same signature that runs on this task's host."""
        name = address(operation)

        def call(*arguments: P.args, **options: P.kwargs) -> T:
            if self.host not in self.role.hosts:
                raise StowageError(f"{self.host} is not among the hosts that this role is for in {self.target}.")
            if self.role.is_lost[self.host]:
                self._call(address(ping), {}, _PING_SECONDS)  # So as not to wait out another long deadline.
            bound = inspect.signature(operation).bind(*arguments, **options)
            return cast(T, self._call(name, bound.arguments, deadline))

        return call

    def _call(self, name: str, arguments: Mapping[str, object], deadline: float) -> object:
        """The first answer in a role tells which machine and cluster the host is. No other runs a later operation."""
        surveyed = self.role.identities[self.host]
        request = Request(operation=name, arguments=arguments, surveyed=surveyed, timeout_factor=self.timeout_factor)
        reply = self._send(request, deadline)
        if "identity" in reply:
            self.role.identities[self.host] = reply["identity"]
        if reply.get("failed"):
            raise StowageError(f"{self.host}: {reply.get('msg')}")
        return reply.get("value")

    def _lost(self, reason: str) -> UnreachableError:
        self.role.is_lost[self.host] = True
        return UnreachableError(f"{self.host} is unreachable: {reason}")

    @functools.cached_property
    def timeout_factor(self) -> float:
        factor = float(self.vars[FACTOR]) if self.vars.is_set(FACTOR) else 1.0
        if not 1 <= factor <= _LARGEST_FACTOR:
            raise StowageError(f"{FACTOR} is {factor:g}, and must be from 1 to {_LARGEST_FACTOR}.")
        return factor

    @functools.cached_property
    def target(self) -> Target:
        return self.role.target

    @property
    def defers_errors(self) -> bool:
        """Ansible prints a failed task's message twice. Our own playbooks always get as far as saying it once."""
        return "_stowage_reports" in self.play.own_vars and not self.play.is_verbose

    @property
    def node(self) -> Node:
        return self.target.node(self.host)

    def controller_file(self, name: str) -> Path:
        """A path that the user gave: from the working directory, or else from the playbook's."""
        path = Path(name).expanduser()
        beside = Path(self.play.folder, path)
        return path.absolute() if path.exists() or not beside.exists() else beside

    def say(self, text: str) -> None:
        """Announce work now. Ansible itself speaks of a task only once it is over."""
        self.show(f"  {text}")

    def summarize(self, *lines: str, **fields: Unpack[Fields]) -> None:
        """Add lines to the closing summary, and fields to the report."""
        self.report.add_summary(lines, **fields)

    def warn(self, *warnings: str) -> None:
        self.report.warnings.add(*warnings)

    def add_errors(self, *errors: str) -> None:
        self.role.failed_task = self.task.id
        self.report.errors.add(*errors)

    def finish_early(self) -> None:
        """Skip what is left of this role."""
        self.role.is_finished = True
