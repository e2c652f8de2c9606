"""The phases of a run, from what its steps announce: live on a terminal, and as plain lines in a pipe."""

from __future__ import annotations

import dataclasses
import time
from collections.abc import Iterator
from typing import Any

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

#: Nodes that begin a phase within this time share a line of a pipe.
_GATHERING_SECONDS = 2
_RESULTS = ("runner_on_ok", "runner_on_failed", "runner_on_skipped", "runner_on_unreachable")


@dataclasses.dataclass
class _Phase:
    text: str
    hosts: list[str] = dataclasses.field(default_factory=list)
    #: The hosts that are still in it. "" stands for the controller.
    busy: set[str] = dataclasses.field(default_factory=set)
    began: float = dataclasses.field(default_factory=time.monotonic)
    joined: float = dataclasses.field(default_factory=time.monotonic)
    is_printed: bool = False
    has_failed: bool = False

    def label(self) -> str:
        more = f" and {len(self.hosts) - 3} more" if len(self.hosts) > 3 else ""
        return f"{', '.join(sorted(self.hosts)[:3])}{more}: {self.text}" if self.hosts else self.text

    def timed(self) -> Text:
        return Text.assemble(self.label(), (f" {time.monotonic() - self.began:.0f}s", "dim"))


class Progress:
    def __init__(self, console: Console) -> None:
        self._console, self._is_live = console, console.is_terminal and not console.is_dumb_terminal
        self._phases: list[_Phase] = []
        self._task, self._is_framing = _Phase("Starting Ansible"), False
        self._spinner = Spinner("dots")
        self._live = Live(console=console, transient=True, auto_refresh=False)
        self._drawn = 0.0

    def __enter__(self) -> Progress:
        if self._is_live:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        for phase in self._phases:  # The run has ended in the middle of these.
            phase.has_failed = True
        self._end_task()
        if self._is_live:
            self._live.stop()

    def watch(self, event: Any, text: str) -> None:
        kind, data = event.get("event"), event.get("event_data") or {}
        if kind == "playbook_on_task_start":
            self._end_task()
            self._task = _Phase(data["task"].rpartition(" : ")[2])
            self._is_framing = data["task_action"] == "stowage.kubeadm._run"
        elif kind == "runner_on_start":
            self._task.busy.add(data["host"])
        elif kind in _RESULTS:
            self._task.busy.discard(data["host"])
            for host in (data["host"], *([] if self._task.busy else [""])):
                self._leave(host, has_failed=kind in ("runner_on_failed", "runner_on_unreachable"))
        elif kind == "verbose":
            self._hear(text)
        self._draw()

    def _hear(self, text: str) -> None:
        if self._is_framing:  # The rest of what these tasks say is in the report.
            if text.startswith("Stowage ") and " acts on " in text:
                self._print(text.rstrip())
        elif text.startswith("  ") and not text.startswith("  ... "):
            host, _, rest = text.strip().partition(": ")
            host, what = (host, rest) if host in self._task.busy else ("", text.strip())
            self._leave(host)
            phase = next((each for each in self._phases if each.text == what), None)
            if not phase:
                self._phases.append(phase := _Phase(what))
            phase.busy.add(host)
            phase.hosts, phase.joined = [*phase.hosts, *filter(None, [host])], time.monotonic()

    def _leave(self, host: str, has_failed: bool = False) -> None:
        for phase in (each for each in self._phases if host in each.busy):
            phase.busy.remove(host)
            phase.has_failed |= has_failed

    def _end_task(self) -> None:
        for phase in self._phases:
            phase.busy.clear()
            phase.joined = 0
        self._draw()

    def _print(self, text: str | Text) -> None:
        self._console.print(text, soft_wrap=True, markup=False, highlight=False, emoji=False)

    def _draw(self) -> None:
        for phase in list(self._phases):
            is_complete = not phase.hosts or time.monotonic() - phase.joined > _GATHERING_SECONDS
            if not self._is_live and is_complete and not phase.is_printed:
                phase.is_printed = True
                self._print(f"  {phase.label()}")
            if not phase.busy and (self._is_live or phase.is_printed):
                self._phases.remove(phase)
                if self._is_live:
                    self._print(Text.assemble(("✗ ", "red") if phase.has_failed else ("✓ ", "green"), phase.timed()))
        if self._is_live and time.monotonic() - self._drawn > 0.1:
            self._drawn = time.monotonic()
            self._live.update(Group(*self._lines()), refresh=True)

    def _lines(self) -> Iterator[Text]:
        self._task.hosts = [] if self._is_framing else sorted(self._task.busy - {"localhost"})
        for phase in self._phases or [self._task]:
            frame = self._spinner.frames[int(time.monotonic() * 10) % len(self._spinner.frames)]
            yield Text.assemble((f"{frame} ", "cyan"), phase.timed())
