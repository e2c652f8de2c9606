"""Command lines of Kubernetes programs."""

from __future__ import annotations

from typing import Sequence


def flag(argv: Sequence[str], name: str) -> str | None:
    """The value of --NAME, spelt as one argument or two. As in Kubernetes, the last one wins."""
    value = None
    for index, argument in enumerate(argv):
        if argument.startswith(f"--{name}="):
            value = argument.split("=", 1)[1]
        elif argument == f"--{name}" and index + 1 < len(argv):
            value = argv[index + 1]
    return value


def without_flag(argv: Sequence[str], name: str) -> list[str]:
    """ARGV less every --NAME and its value."""
    return [
        argument
        for index, argument in enumerate(argv)
        if argument.split("=", 1)[0] != f"--{name}" and (index == 0 or argv[index - 1] != f"--{name}")
    ]
