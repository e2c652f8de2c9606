"""A job is a state and the steps that share it. Its role's tasks name the steps, in order, with the rescue."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Concatenate, Final, Generic, NamedTuple, TypedDict, TypeVar

from ...module_utils._base.deadlines import stretched_by
from ...module_utils._base.errors import StowageError
from ...module_utils._base.gate import dry_run
from ...module_utils._base.redact import hide_url_secrets
from .context import Context
from .state import State

S = TypeVar("S", bound=State)


class Result(TypedDict, total=False):
    """A task's result. It reaches logs, so it holds no secret."""

    changed: bool
    failed: bool
    msg: str
    diff: dict[str, str]
    # What later tasks of a role read:
    hosts: list[str]
    batches: list[list[str]]
    operator: str
    is_whole: bool
    containers: Sequence[object]
    ansible_stats: dict[str, object]


#: Of a step that has nothing to do on this host. Ansible would give each one a line if it counted as skipped.
SKIPPED: Final[Result] = {}


class _Step(NamedTuple):
    function: Callable[..., Result | None]
    aftermath: str
    after_failure: bool


class Job(Generic[S]):
    def __init__(self, state: type[S], is_role: bool = True) -> None:
        """Without IS_ROLE its steps run before and after those of any role, and on any host."""
        self._state, self._is_role = state, is_role
        self.steps: dict[str, _Step] = {}

    def step(
        self, aftermath: str = "", after_failure: bool = False
    ) -> Callable[[Callable[Concatenate[Context, S, ...], Result | None]], None]:
        """Declare a step. AFTERMATH says what its failure leaves behind, and what to do about it.

        Once a step has failed, only those with AFTER_FAILURE run. With `ignore_errors`, Ansible would go on with all.
        """

        def declare(function: Callable[..., Result | None]) -> None:
            self.steps[function.__name__] = _Step(function, aftermath, after_failure)

        return declare

    def run(self, run: Context, step: str, **arguments: object) -> Result:
        declared, result = self.steps[step], Result(changed=False)
        run.aftermath = declared.aftermath
        try:
            if self._is_role and not _takes_part(run, declared):
                return result | SKIPPED
            # A bad factor must not keep the report from being made.
            with dry_run(run.check_mode), stretched_by(run.timeout_factor if self._is_role else 1):
                result |= declared.function(run, self._state(run.root), **arguments) or {}
        except (StowageError, OSError) as error:
            run.add_errors(str(error))
            if run.aftermath:
                run.report.aftermath = run.aftermath
            result |= {"failed": True, "msg": hide_url_secrets(str(error))}
        except Exception as error:
            run.add_errors(f"{run.host}: unexpected {type(error).__name__}: {error}")
            raise
        if result.get("failed") and not run.is_ending and run.defers_errors:
            result["msg"] = "The end of the run says why."
        if result["changed"]:
            run.report.has_changed = True
        return result


def _takes_part(run: Context, step: _Step) -> bool:
    """A play may have more hosts than its role is for."""
    role = run.role
    if role.is_finished is None:
        raise StowageError("The role's first task has not run. Run a role whole, with no --start-at-task.")
    if role.failed_task not in (None, run.task.id) and not step.after_failure:
        return False
    return not role.is_finished and (run.task.run_once or run.host in role.hosts)
