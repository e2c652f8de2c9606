"""Work that goes on when the controller's connection does not."""

from __future__ import annotations

import contextlib
import os
import signal
from typing import IO, Callable

from .errors import StowageError
from .system import attempt

_DONE = "done"


def detached(
    held: IO[str], work: Callable[[], object], afterwards: Callable[[], object] | None = None
) -> Callable[[], None]:
    """Start WORK in a process of its own, and return a function that waits for it and raises its error.

    That process keeps the lock HELD until WORK ends. Then it goes on with AFTERWARDS, whatever came of WORK.
    It can import nothing new: Ansible deletes a module's code when the module returns.
    """
    reading, writing = os.pipe()
    if os.fork() == 0:
        try:
            os.close(reading)
            _leave_session()
            try:
                work()
                outcome = _DONE
            except Exception as error:  # Nobody else is there to see it.
                outcome = str(error) or repr(error)
            held.close()
            with contextlib.suppress(OSError), os.fdopen(writing, "w") as pipe:
                pipe.write(outcome)
            if afterwards:
                afterwards()
        finally:
            os._exit(0)
    os.close(writing)
    held.close()

    def wait() -> None:
        with os.fdopen(reading) as pipe:
            outcome = pipe.read()
        if outcome != _DONE:
            raise StowageError(outcome or "the process that made the change was killed")

    return wait


def _leave_session() -> None:
    os.setsid()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in (0, 1, 2):
        os.dup2(null, descriptor)
    # Where logind has KillUserProcesses=yes, everything in the SSH session's scope dies with it.
    pid = str(os.getpid())
    manager = ["org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"]
    scope = ["ssa(sv)a(sa(sv))", f"stowage-{pid}.scope", "fail", "1", "PIDs", "au", "1", pid, "0"]
    attempt(["busctl", "call", *manager, "StartTransientUnit", *scope], timeout=5)
