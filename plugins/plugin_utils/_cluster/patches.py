"""What kubeadm's patches set in the control plane's containers."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping, Sequence
from typing import Any

import yaml

from .._text.yaml_edit import KubeLoader


def _values(document: Any, component: str, fields: Sequence[str]) -> list[Any]:
    if isinstance(document, list):  # A JSON patch.
        path = re.compile(f"/spec/containers/0/({'|'.join(fields)})(/|$)")
        return [each["value"] for each in document if each.get("op") in ("add", "replace") and path.match(each["path"])]
    containers = ((document or {}).get("spec") or {}).get("containers") or []
    return [each.get(field) or [] for each in containers if each.get("name") == component for field in fields]


def _words(patches: Mapping[str, str], component: str, *fields: str) -> dict[str, str]:
    """By patch, what it puts in those fields of that component. One that is malformed is kubeadm's to refuse."""
    found = {}
    for name, text in patches.items():
        if name.startswith(component) and name.endswith((".json", ".yaml")):
            with contextlib.suppress(yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError):
                documents = yaml.load_all(text.expandtabs(), KubeLoader)
                values = [value for each in documents for value in _values(each, component, fields)]
                words = [word for value in values for word in (value if isinstance(value, list) else [value])]
                found[f"The patch {name}"] = " ".join(map(str, words))
    return found


def command_lines(patches: Mapping[str, str], component: str) -> dict[str, str]:
    return _words(patches, component, "command", "args")


def sets_image(patches: Mapping[str, str], component: str) -> bool:
    return any(_words(patches, component, "image").values())
