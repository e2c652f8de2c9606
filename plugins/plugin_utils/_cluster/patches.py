"""What kubeadm's patches add to the control plane's command lines."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from .._text.yaml_edit import KubeLoader

_COMMAND_LINE = re.compile(r"/spec/containers/0/(command|args)(/|$)")


def _words(document: Any, component: str) -> Iterator[object]:
    if isinstance(document, list):  # A JSON patch.
        for each in document:
            if each.get("op") in ("add", "replace") and _COMMAND_LINE.match(each["path"]):
                yield from each["value"] if isinstance(each["value"], list) else [each["value"]]
        return
    for container in ((document or {}).get("spec") or {}).get("containers") or []:
        if container.get("name") == component:
            yield from [*(container.get("command") or []), *(container.get("args") or [])]


def command_lines(patches: Mapping[str, str], component: str) -> dict[str, str]:
    """By patch, the words that it gives that component. One that is malformed is kubeadm's to refuse."""
    found = {}
    for name, text in patches.items():
        if name.startswith(component) and name.endswith((".json", ".yaml")):
            with contextlib.suppress(yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
                documents = yaml.load_all(text.expandtabs(), KubeLoader)
                found[f"The patch {name}"] = " ".join(str(w) for each in documents for w in _words(each, component))
    return found
