"""Running programs, and waiting for things."""

from __future__ import annotations

import re
import subprocess
import time
from typing import Callable, Mapping, Sequence, TypeVar

from .errors import StowageError

T = TypeVar("T")

HIDDEN = "<hidden>"

# Bootstrap tokens and certificate keys.
_SECRETS = re.compile(r"\b[a-z0-9]{6}\.[a-z0-9]{16}\b|(?<![:\w])[0-9a-f]{64}\b")

_SLASHES = r"\\*/\\*/"
# Go's errors quote a URL as it was given, with spaces or with no scheme. Each log around them escapes the quotes again.
_GO_URL = (
    r'(?P<lead>\b(?:Get|Head|Post|Put|Patch|Delete|parse) (?P<escape>\\{0,7})")'
    r'(?P<url>(?:[^\s"\\]|[ \t]|(?P=escape)\\(?P=escape)"|(?!(?P=escape)")\\\\?)*)'
)
# A quote ends a URL, unless it seems to stand inside a password or a query.
_IN_URL = r"""(?:[^\s"']|"(?=\w)|'(?!,\w+:\s))"""
# Before the query, another :// starts another URL, as in a list with commas.
_BARE_URL = rf":{_SLASHES}(?:(?![?#]|:{_SLASHES}){_IN_URL})*(?:[?#]{_IN_URL}*)?"
_URL = re.compile(f"{_GO_URL}|{_BARE_URL}")
_PUNCTUATION = "\\.,:;!?'`)]}"
_URL_PARTS = re.compile(
    rf"(\s*(?:https?:?(?:\\*/)+|(?:[\w+.:-]*:)?{_SLASHES})?)((?:[^/?#]*[?#][^/=]*@)?[^/?#]*)(.*)", re.S
)
_HOST = re.compile(r"(?:\[[^\]]*\]|[^:]*)(?::[0-9]+)?\\*")
_UP_TO_AT = re.compile(r".*@(?!sha256:)", re.S)
_USER_IN_PATH = re.compile(rf"(:{_SLASHES})[^/?#]*@(?!sha256:)")
_QUERY = re.compile(r"([?#]).+", re.S)


def hide_url_secrets(text: str) -> str:
    """Hide the user, password, query and fragment of every URL in a text. Lines keep their places."""

    def shown(found: re.Match[str]) -> str:
        if found["lead"]:
            return found["lead"] + shown_url(found["url"])
        url = found[0].rstrip(_PUNCTUATION)
        return shown_url(url) + found[0][len(url) :]

    return _URL.sub(shown, text)


def shown_url(url: str) -> str:
    """The same for a value that is known to be one URL, and so needs no scheme."""
    scheme, authority, rest = _URL_PARTS.findall(url)[0]
    address = authority + rest
    # What is no host and port is the start of a password with a slash in it.
    user = _UP_TO_AT.match(authority if _HOST.fullmatch(authority.rpartition("@")[2]) else address)
    if user:
        query = _QUERY.search(user[0])
        if query and "=" in query[0]:  # The @ may as well be part of the query.
            return f"{scheme}{HIDDEN}"
        address = f"{HIDDEN}@{address[user.end() :]}"
    return scheme + _QUERY.sub(rf"\1{HIDDEN}", _USER_IN_PATH.sub(rf"\1{HIDDEN}@", address))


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
        done = subprocess.run(argv, input=stdin, capture_output=True, timeout=timeout, env=env, check=False)
    except OSError as error:
        return 127, "", str(error)
    except subprocess.TimeoutExpired as error:
        return 124, "", f"{(error.stderr or b'').decode(errors='replace')}\nno result after {timeout:.0f} s"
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


def poll(check: Callable[[], T], seconds: float, interval: float = 0.2) -> T:
    """Return the first true result of CHECK, or its last false one once the time is up."""
    deadline = time.monotonic() + seconds
    while True:
        result = check()
        if result or time.monotonic() >= deadline:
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
        raise StowageError(f"after {seconds:.0f} s, {last}")
