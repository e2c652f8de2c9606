"""One use of the command: its runs of a playbook, the question between them, and what it prints at the end."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import os
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import Any

import click
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.files import FORMAT_VERSION
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.cache import cache_root
from rich.console import Console

from .progress import Progress
from .request import Exit, Request

Report = dict[str, Any]
_ERROR_LINES = 12
_LOGS_KEPT = 30
_VERBS = {"site": "up", "destroy": "down", "scheduler": "apply", "remove_node": "remove-node"}
_PLAYBOOK = re.compile(rf"(?<![\w/.-])({'|'.join(_VERBS)}|start|status|upgrade|consolidate)\.yml\b")
_GO_ON = "Run the same command again: it goes on from where this one stopped."
_AFTERMATH = {
    "scheduler": "A node whose change was not proved takes it back by itself, within a few minutes.",
    "consolidate": "Nodes may be cordoned. consolidate.yml with --release uncordons them.",
    "upgrade": "A node may be cordoned.",
    "remove_node": "The node may be cordoned.",
}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """That is no reason to abandon a change half-way."""
        self.quiet = True


def _digest(report: Report) -> str | None:
    return report.get("plan_digest") or (report.get("plan") or report.get("consolidation") or {}).get("digest")


def _ansibles_complaint(output: Sequence[str]) -> str:
    """The start of each of its messages. Where it cannot read an inventory, only the warnings have the cause."""
    lines, marks = [line for line in output if line.strip()], ("[WARNING]", "[ERROR]", "ERROR", "ansible-playbook: ")
    said = [each for at, line in enumerate(lines) if line.startswith(marks) for each in lines[at : at + 2]]
    return "\n".join(["Ansible stopped before the playbook could finish.", *dict.fromkeys(said or lines[-5:])])


class _EndedError(Exception):
    def __init__(self, code: Exit, report: Report) -> None:
        self.code, self.report = code, report


class Session:
    def __init__(self, request: Request) -> None:
        self._request, self._passwords = request, dict[str, str]()
        #: What an interruption would leave.
        self._state = "Nothing was changed."
        folder = cache_root() / "logs"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for old in sorted(folder.glob("*.log"))[:-_LOGS_KEPT]:
            old.unlink(missing_ok=True)
        prefix = f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{request.playbook}-"
        descriptor, self._log_path = tempfile.mkstemp(".log", prefix, folder)
        self._log = os.fdopen(descriptor, "w", buffering=1, errors="replace")

    def run(self, lines: Callable[[Report], Sequence[str]] | None = None) -> Exit:
        """LINES are to be printed in place of the summary, and of all progress."""
        return self._ending(lambda: self._play(self._request, is_quiet=bool(lines)), lines)

    def run_approved(self, digest_variable: str, yes: bool) -> Exit:
        """Unless the cluster is a local one, show the plan, ask, and run that plan and no other."""
        if self._request.check or not self._request.inventories:
            return self.run()
        return self._ending(lambda: self._play(self._approved(digest_variable, yes)))

    def _approved(self, digest_variable: str, yes: bool) -> Request:
        request = self._request
        plan = self._play(dataclasses.replace(request, check=True, diff=True), is_question=True)
        digest, can_ask = _digest(plan), sys.stdin.isatty() and sys.stderr.isatty()
        if not digest and "released" not in plan:  # Uncordoning has no plan but the list of our own cordons.
            raise _EndedError(Exit.FAILED, self._failure("The dry run gave no digest.", "Nothing was changed.", plan))
        # A local cluster's inventory may have real machines as workers.
        must_ask = not (yes or (plan["cluster"]["local"] and request.playbook == "scheduler"))
        if not request.as_json or (must_ask and can_ask):
            self._say("", *(line for line in plan["summary"] if digest_variable not in line))
            self._say(*(f"Warning: {each}" for each in plan["warnings"]), colour="yellow")
        if must_ask and not (can_ask and click.confirm(f"Run this plan on {plan['cluster']['inventory']}?", err=True)):
            why = (
                "The plan was not approved."
                if can_ask
                else "There is no terminal to ask on. Add --yes to run the plan."
            )
            said = plan if request.as_json else plan | {"summary": [], "warnings": []}
            raise _EndedError(Exit.NOT_APPROVED, self._failure(why, "Nothing was changed.", said))
        return request.with_variables(**{digest_variable: digest})

    def _in_own_words(self, text: str) -> str:
        """The playbooks' messages name playbooks. A command in their place must be for the same cluster."""
        return _PLAYBOOK.sub(
            lambda found: f"`{shlex.join(['stowage', _VERBS.get(found[1], found[1]), *self._request.aim])}`", text
        )

    def _say(self, *lines: str, colour: str | None = None) -> None:
        with contextlib.suppress(OSError):
            for line in lines:
                click.secho(self._in_own_words(line), fg=colour, err=True)

    def _failure(self, error: str, state: str, report: Report | None = None) -> Report:
        start = {"format_version": FORMAT_VERSION, "playbook": self._request.playbook, "summary": [], "warnings": []}
        return {**start, **(report or {}), "failed": True, "errors": [error], "state": state}

    def _play(self, request: Request, is_quiet: bool = False, is_question: bool = False) -> Report:
        try:
            from . import playbook
        except Exception as error:  # Ansible reads its settings as it is imported.
            raise _EndedError(Exit.FAILED, self._failure(f"Ansible cannot start: {error}", "")) from error
        for kind in (
            each for each in (*request.prompts, *playbook.configured_prompts()) if each not in self._passwords
        ):
            self._passwords[kind] = click.prompt(f"The {kind} password", "", True, show_default=False, err=True)
        if not request.check:
            self._state = f"{_AFTERMATH.get(request.playbook, '')} {_GO_ON}".strip()
        is_quiet |= request.as_json
        with contextlib.ExitStack() as stack:
            progress = None if is_quiet or request.verbosity else stack.enter_context(Progress(_Console(stderr=True)))

            def watch(event: playbook.Event, text: str) -> None:
                if text:
                    print(text, file=self._log)
                with contextlib.suppress(OSError):
                    if progress:
                        progress.watch(event, text)
                    elif text and request.verbosity:
                        click.echo(text, err=True)

            outcome = playbook.run(request, self._passwords, watch)
        if outcome.is_interrupted and not outcome.report:
            raise KeyboardInterrupt
        if not outcome.report or (outcome.code and not outcome.report["failed"]):
            raise _EndedError(Exit.FAILED, self._failure(_ansibles_complaint(outcome.output), "", outcome.report))
        outcome.report["warnings"] = [*dict.fromkeys([*outcome.report["warnings"], *outcome.warnings])]
        if outcome.report["failed"]:
            raise _EndedError(Exit.FAILED, outcome.report)
        if outcome.diff and (not request.as_json or (is_question and sys.stderr.isatty())):
            for line in outcome.diff.splitlines():
                click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]), err=is_question)
        return outcome.report

    def _ending(self, work: Callable[[], Report], lines: Callable[[Report], Sequence[str]] | None = None) -> Exit:
        try:
            code, report = Exit.DONE, work()
        except _EndedError as ended:
            code, report = ended.code, ended.report
        except (KeyboardInterrupt, click.Abort):
            code, report = Exit.INTERRUPTED, self._failure("The run was interrupted.", self._state)
        if self._request.as_json:
            click.echo(json.dumps(report, indent=2))
            return code
        for line in lines(report) if lines and not code else map(self._in_own_words, report["summary"]):
            click.echo(line)
        self._say(*(f"Warning: {each}" for each in report["warnings"]), colour="yellow")
        if code:
            self._say_error(code, report)
        return code

    def _say_error(self, code: Exit, report: Report) -> None:
        said = "\n".join(report["errors"]).splitlines()
        last = [*report["state"].splitlines(), f"The full log is in {self._log_path}"]
        if len(said) + len(last) > _ERROR_LINES:
            room = max(2, _ERROR_LINES - len(last) - 1)  # An error's last line says what to do.
            said = [*said[: room - 1], f"... and {len(said) - room} more lines in the log ...", said[-1]]
        self._say(f"{'Error: ' if code == Exit.FAILED else ''}{said[0]}", colour="red")
        self._say(*said[1:], *last)
