"""Running programs, and waiting for things."""

from __future__ import annotations

import contextlib
import re
import socket
import subprocess
import threading
import time
from typing import Callable, Iterator, Mapping, Sequence, TypeVar

from .deadlines import Deadline, spoken, stretched
from .errors import StowageError
from .redact import HIDDEN, hide_url_secrets

T = TypeVar("T")

# Bootstrap tokens and certificate keys.
_SECRETS = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|(?<![:\w])[0-9a-f]{64}\b")


def tail(text: str, lines: int = 15) -> str:
    """The end of a program's output, indented and fit to show."""
    shown = _SECRETS.sub(HIDDEN, hide_url_secrets(text))
    kept = [line.rstrip()[:400] for line in shown.splitlines() if line.strip()]
    return "\n".join(f"    {line}" for line in kept[-lines:])


def attempt(
    argv: Sequence[str], stdin: bytes = b"", timeout: float = 120, env: Mapping[str, str] | None = None
) -> tuple[int, str, str]:
    """Return a program's exit code, output and errors. A missing or hanging program is a failure like any other."""
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, timeout=stretched(timeout), env=env, check=False)
    except OSError as error:
        return 127, "", str(error)
    except subprocess.TimeoutExpired as error:
        return 124, "", f"{(error.stderr or b'').decode(errors='replace')}\nno result after {spoken(timeout)}"
    return done.returncode, done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


def run(argv: Sequence[str], stdin: bytes = b"", timeout: float = 120, env: Mapping[str, str] | None = None) -> str:
    code, output, errors = attempt(argv, stdin, timeout, env)
    if code:
        raise StowageError(
            f"`{tail(' '.join(argv[:3])).strip()}` failed with exit code {code}:\n{tail(errors or output)}"
        )
    return output


def succeeds(argv: Sequence[str]) -> bool:
    return attempt(argv)[0] == 0


def connects(address: str, port: int) -> bool:
    try:
        socket.create_connection((address, port), timeout=stretched(1)).close()
    except OSError:
        return False
    return True


def poll(check: Callable[[], T], seconds: float, interval: float = 0.2) -> T:
    """Return the first true result of CHECK, or its last false one once the time is up."""
    deadline = Deadline(seconds)
    while True:
        result = check()
        if result or deadline.has_passed:
            return result
        time.sleep(interval)


def wait_until_no(complaint: Callable[[], str], seconds: float, interval: float = 0.2) -> None:
    """Wait until COMPLAINT has nothing to say, or fail with its last words."""
    last = ""

    def quiet() -> bool:
        nonlocal last
        last = complaint()
        return not last

    if not poll(quiet, seconds, interval):
        raise StowageError(f"after {spoken(seconds)}, {last}")


@contextlib.contextmanager
def repeating(work: Callable[[], object], interval: float) -> Iterator[None]:
    """Do WORK in a thread after each INTERVAL, until the block ends. After a failure it is simply done again."""
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(interval):
            with contextlib.suppress(StowageError):
                work()

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
