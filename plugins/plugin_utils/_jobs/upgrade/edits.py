"""Hand edits that kubeadm would wipe. Only names are reported: a value may be a secret."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..._cluster.manifest import RESTART, command_line
from ..._text.yaml_edit import parse

# These say how the etcd member first joined, and do not matter once it has.
_HISTORY = ("--initial-cluster", "--initial-cluster-state")
_IGNORED = {"status", "creationTimestamp", RESTART}


class Edit(NamedTuple):
    field: str
    fate: Literal["dropped", "put back", "reset"]

    def __str__(self) -> str:
        return f"{self.field} ({self.fate})"


def _flags(words: Sequence[str]) -> dict[str, str]:
    flags: dict[str, str] = {}
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        name, equals, value = word.partition("=")
        if word.startswith("-") and name not in _HISTORY:
            value = value if equals else "true" if following.startswith("-") else following
            flags[name] = f"{flags[name]} {value}" if name in flags else value
    return flags


def _comparable(document: dict[str, Any]) -> dict[str, Any]:
    """A pod with its flags by name and its volumes by where they are mounted, however those are named or ordered."""
    if document.get("kind") != "Pod":
        return document
    spec = dict(document["spec"])
    volumes = {volume["name"]: volume for volume in spec.pop("volumes", None) or []}
    first, *others = spec.pop("containers")
    container = {key: value for key, value in first.items() if key not in ("command", "args", "volumeMounts", "env")}
    mounts = {}
    for mount in first.get("volumeMounts") or []:
        source = volumes.get(mount["name"], {})
        mounts[mount["mountPath"]] = source.get("hostPath", {}).get("path") or sorted(source.keys() - {"name"})
    return {
        **document.get("metadata", {}),
        **spec,
        **{f"container {key}": value for key, value in container.items()},
        **{f"the flag {name}": value for name, value in _flags(command_line(first)).items()},
        **{f"the volume at {path}": source for path, source in mounts.items()},
        **{f"the variable {entry['name']}": [entry] for entry in first.get("env") or []},
        **{f"the container {other['name']}": [other] for other in others},
    }


def _differences(live: Any, fresh: Any, path: str) -> Iterator[Edit]:
    if isinstance(live, Mapping) and (fresh is None or isinstance(fresh, Mapping)):
        for key in dict.fromkeys([*live, *(fresh or {})]):
            # kubeadm mounts whichever folders of CA certificates the host has by now.
            new_mount = key not in live and str(key).startswith("the volume")
            if key not in _IGNORED and not new_mount:
                yield from _differences(live.get(key), (fresh or {}).get(key), f"{path}.{key}" if path else str(key))
    elif live != fresh and not (live in (None, {}, []) and fresh in (None, {}, [])):
        yield Edit(path, "dropped" if fresh is None else "put back" if live is None else "reset")


def lost_edits(live: Mapping[str, str], regenerated: Mapping[str, str]) -> dict[str, list[Edit]]:
    """By file. Both arguments are texts by path."""
    found = {
        path: list(_differences(_comparable(parse(text, path)), _comparable(parse(regenerated[path], path)), ""))
        for path, text in live.items()
        if path in regenerated
    }
    return {path: edits for path, edits in found.items() if edits}


def is_restart_mark(path: str, edit: Edit) -> bool:
    """A label or an annotation is how people make the scheduler reread its file, so losing one stops nothing."""
    is_mark = edit.field.startswith(("labels.", "annotations.")) and edit.fate == "dropped"
    return is_mark and path.endswith("/kube-scheduler.yaml")
