"""Command lines of Kubernetes programs."""

from __future__ import annotations

from typing import Iterator, Sequence

_SWITCHES = ("profiling", "contention-profiling", "leader-elect")


def flags(argv: Sequence[str]) -> Iterator[tuple[str, str | None]]:
    """Each flag's name and value, spelt as one argument or two. A bare one has None. An underscore is a dash."""
    for word, following in zip(argv, [*argv[1:], "--"]):
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            name = name.replace("_", "-")
            is_bare = name in _SWITCHES or following.startswith("--")
            yield name, value if equals else None if is_bare else following


def flag(argv: Sequence[str], name: str) -> str | None:
    """The value of --NAME. As in Kubernetes, the last one wins."""
    return dict(flags(argv)).get(name)


def without_flag(argv: Sequence[str], name: str) -> list[str]:
    """ARGV less every --NAME and its value."""
    return [
        argument
        for index, argument in enumerate(argv)
        if argument.split("=", 1)[0] != f"--{name}" and (index == 0 or argv[index - 1] != f"--{name}")
    ]
