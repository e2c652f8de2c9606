"""What the steps of one playbook run tell each other.

Each step runs in a process of its own. They share Ansible's private temporary folder, which it removes at
exit, and not registered variables: those reach logs and job artifacts, and some of this is secret.
Only this run writes there, which is what makes pickle safe.
"""

from __future__ import annotations

import contextlib
import copy
import fcntl
import os
import pickle
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import quote

from ...module_utils._base.errors import StowageError

T = TypeVar("T")


class Failure(NamedTuple):
    """In place of a host's survey. The host does not fail at once, so that the next step can name them all."""

    message: str
    #: Whether the reason is that another run holds the cluster's lock.
    is_locked_out: bool = False


def answered(surveys: Mapping[str, T | Failure]) -> dict[str, T]:
    """Raise with every failure, if there is one."""
    if problems := [each.message for each in surveys.values() if isinstance(each, Failure)]:
        raise StowageError("\n".join(problems))
    return {host: each for host, each in surveys.items() if not isinstance(each, Failure)}


class State:
    """A subclass declares fields, each of which is a file. A change to a value is kept only if it is assigned again."""

    #: States of one scope are reset together.
    scope = "role"

    def __init__(self, root: Path) -> None:
        self.folder = root / f"stowage-{self.scope}"
        self.folder.mkdir(mode=0o700, exist_ok=True)

    def reset(self) -> None:
        shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700)

    def turn(self, name: str) -> contextlib.AbstractContextManager[None]:
        """Let one host at a time into a piece of work."""
        return _locked(self.folder / name)


@contextlib.contextmanager
def _locked(path: Path) -> Iterator[None]:
    with open(f"{path}.lock", "w") as handle:
        fcntl.flock(handle, fcntl.LOCK_EX)
        yield


def _load(path: Path, *default: T) -> T:
    return pickle.loads(path.read_bytes()) if path.exists() or not default else copy.deepcopy(default[0])


def _save(path: Path, value: object) -> None:
    partial = path.with_name(f".{os.getpid()}")
    partial.write_bytes(pickle.dumps(value))
    partial.replace(path)


class _Field:
    def __set_name__(self, owner: type, name: str) -> None:
        self._name = f"{owner.__name__}.{name}"


class Value(_Field, Generic[T]):
    """Without a default, it cannot be read before a step has set it."""

    def __init__(self, *default: T) -> None:
        self._default = default

    def __get__(self, state: State, _: object) -> T:
        return _load(state.folder / self._name, *self._default)

    def __set__(self, state: State, value: T) -> None:
        _save(state.folder / self._name, value)


class _Table(Generic[T]):
    def __init__(self, path: Path, default: tuple[T, ...]) -> None:
        self._path, self._default = path, default

    def _file(self, host: str) -> Path:
        return Path(f"{self._path}.{quote(host, safe='')}")

    def __getitem__(self, host: str) -> T:
        return _load(self._file(host), *self._default)

    def __setitem__(self, host: str, value: T) -> None:
        _save(self._file(host), value)


class ByHost(_Field, Generic[T]):
    """A value for each host, which hosts may set side by side."""

    def __init__(self, *default: T) -> None:
        self._default = default

    def __get__(self, state: State, _: object) -> _Table[T]:
        return _Table(state.folder / self._name, self._default)


class _Surveys(_Table[T | Failure]):
    def __getitem__(self, host: str) -> T | Failure:
        return _load(self._file(host), Failure(f"{host} is not in this play. Check `hosts` and --limit."))


class Surveys(_Field, Generic[T]):
    """What each host has reported, or why it has not."""

    def __get__(self, state: State, _: object) -> _Surveys[T]:
        return _Surveys(state.folder / self._name, ())


class _List(list[T]):
    def __init__(self, path: Path) -> None:
        super().__init__(_load(path, list[T]()))
        self._path = path

    def add(self, *values: T) -> None:
        """Add those that it lacks."""
        with _locked(self._path):
            present = _load(self._path, list[T]())
            _save(self._path, present + [value for value in values if value not in present])

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


class Items(_Field, Generic[T]):
    """A list to which hosts may add side by side."""

    def __get__(self, state: State, _: object) -> _List[T]:
        return _List(state.folder / self._name)
