"""The one gate through which every write passes, on a node and on the controller. It is shut in check mode."""

from __future__ import annotations

import contextlib
import enum
import functools
from typing import Any, Callable, Iterator, TypeVar, cast

from .errors import StowageError

F = TypeVar("F", bound=Callable[..., Any])


class Access(enum.Enum):
    READS = enum.auto()
    #: A node runs such an operation only if it is the one that the run has surveyed.
    WRITES = enum.auto()
    #: It writes, but is the survey itself: the lock must be taken before the facts are read.
    LOCKS = enum.auto()


class DryRunError(StowageError):
    pass


_declared: dict[Callable[..., Any], Access] = {}
_shut = False  # Of the process, so that it holds in threads too.


@contextlib.contextmanager
def dry_run(active: bool) -> Iterator[None]:
    """Nothing inside can open a gate that is shut already."""
    global _shut
    before, _shut = _shut, _shut or active
    try:
        yield
    finally:
        _shut = before


def permit(write: str) -> None:
    if _shut:
        raise DryRunError(f"check mode refused a write ({write}). It was not made. This is a bug in Stowage")


def declared() -> list[Callable[..., Any]]:
    return list(_declared)


def access(operation: Callable[..., Any]) -> Access:
    if operation not in _declared:
        raise TypeError(f"{operation.__name__} does not declare whether it writes")
    return _declared[operation]


def reads(operation: F) -> F:
    _declared[operation] = Access.READS
    return operation


def _gated(operation: F, kind: Access) -> F:
    @functools.wraps(operation)
    def gated(*arguments: Any, **options: Any) -> Any:
        permit(operation.__qualname__)
        return operation(*arguments, **options)

    _declared[gated] = kind
    return cast(F, gated)


def writes(operation: F) -> F:
    return _gated(operation, Access.WRITES)


def locks(operation: F) -> F:
    return _gated(operation, Access.LOCKS)
