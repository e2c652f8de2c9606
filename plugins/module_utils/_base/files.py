"""Files that are never seen half written."""

from __future__ import annotations

import base64
import contextlib
import errno
import fcntl
import hashlib
import json
import os
import stat
import tempfile
from pathlib import Path
from typing import IO, Any, Callable, ContextManager, Mapping, overload

from .errors import StowageError

STATE = Path("/var/lib/stowage")
FORMAT_VERSION = 1
_LOCK = "/run/stowage-{}.lock"


def read(path: str | Path) -> bytes | None:
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def read_text(path: str | Path) -> str:
    """The file's text, or "" if there is no such file."""
    return (read(path) or b"").decode(errors="replace")


@overload
def digest(content: bytes) -> str: ...
@overload
def digest(content: None) -> None: ...
def digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


@overload
def encoded(content: bytes) -> str: ...
@overload
def encoded(content: None) -> None: ...
def encoded(content: bytes | None) -> str | None:
    """In base64, as a file's content travels and is stored."""
    return None if content is None else base64.b64encode(content).decode()


@overload
def decoded(text: str) -> bytes: ...
@overload
def decoded(text: None) -> None: ...
def decoded(text: str | None) -> bytes | None:
    return None if text is None else base64.b64decode(text)


def write(path: str | Path, content: bytes, mode: int | None = None, owner: tuple[int, int] | None = None) -> bool:
    """Replace a file in one step, and say whether it changed. It keeps its mode and owner unless they are given."""
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    if mode is None:
        mode = stat.S_IMODE(old.st_mode) if old else 0o600
    if old and stat.S_IMODE(old.st_mode) == mode and read(target) == content:
        return False
    if owner is None and old:
        owner = (old.st_uid, old.st_gid)
    target.parent.mkdir(parents=True, exist_ok=True)
    # The leading dot matters: the kubelet runs every other file in its manifests folder.
    descriptor, temporary = tempfile.mkstemp(prefix=".stowage-", dir=target.parent)
    try:
        with os.fdopen(descriptor, "wb") as handle:
            handle.write(content)
            handle.flush()
            os.fchmod(descriptor, mode)
            if owner and os.geteuid() == 0:
                os.fchown(descriptor, *owner)
            with contextlib.suppress(OSError, AttributeError):  # No SELinux, or no old file.
                os.setxattr(descriptor, "security.selinux", os.getxattr(target, "security.selinux"))
            os.fsync(descriptor)
        os.replace(temporary, target)
    except BaseException:
        os.unlink(temporary)
        raise
    folder = os.open(target.parent, os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    return True


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def overwrite(path: str | Path, content: bytes) -> None:
    """Replace a file's content in the blocks that it has. It takes more than one step, so it is for a full disk."""
    with open(path, "r+b", buffering=0) as handle:
        size = os.fstat(handle.fileno()).st_size
        if len(content) > size:
            try:
                os.posix_fallocate(handle.fileno(), 0, len(content))
            except OSError:
                handle.truncate(size)
                raise
        handle.write(content)
        handle.truncate()
        os.fsync(handle.fileno())


def rewrite(path: str | Path, change: Callable[[str], str]) -> bool:
    """Change a text file, if there is one. Bytes that are not UTF-8 stay as they are."""
    content = read(path)
    return content is not None and write(
        path, change(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    )


def check_format(version: object, what: object) -> None:
    if str(version) != str(FORMAT_VERSION):
        raise StowageError(
            f"{what} is in format {version}, and this Stowage reads format {FORMAT_VERSION}. Use a newer Stowage."
        )


def load_record(path: Path) -> dict[str, Any] | None:
    """Read one of Stowage's own versioned JSON files."""
    content = read(path)
    if content is None:
        return None
    try:
        record = dict(json.loads(content))
    except (ValueError, TypeError) as error:
        raise StowageError(f"{path} is damaged ({error}). Move it away and run again.") from error
    check_format(record.get("format_version"), path)
    return record


def save_record(path: Path, record: Mapping[str, object]) -> bool:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    text = json.dumps({**record, "format_version": FORMAT_VERSION}, indent=2, sort_keys=True)
    return write(path, f"{text}\n".encode(), 0o600)


def exclusive(name: str) -> IO[str]:
    """Wait for the node's lock of that name. It is held until every process has closed the returned file."""
    handle = open(_LOCK.format(name), "a", opener=lambda path, flags: os.open(path, flags, 0o600))  # noqa: SIM115
    fcntl.flock(handle, fcntl.LOCK_EX)
    return handle


def is_held(name: str) -> bool:
    """Whether some process has that lock now."""
    with contextlib.suppress(FileNotFoundError), open(_LOCK.format(name)) as handle:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def between_changes(name: str) -> ContextManager[object]:
    """The same, but it makes no file: if there is none, no change is under way."""
    try:
        handle = open(_LOCK.format(name))  # noqa: SIM115
    except FileNotFoundError:
        return contextlib.nullcontext()
    fcntl.flock(handle, fcntl.LOCK_EX)
    return handle
