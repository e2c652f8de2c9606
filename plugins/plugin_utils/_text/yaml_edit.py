"""Editing somebody else's YAML, and leaving the rest of it as they wrote it."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from ...module_utils._base.errors import StowageError
from .data import unshared
from .decoding import BOM
from .yaml_dump import BARE_LIKE_KUBECTL, dump
from .yaml_rewrite import Style, rewrites

_STYLE = Style(lambda item: item.get("name"), indent_lists=False, bare=BARE_LIKE_KUBECTL, keeps_flow=True)
_HEAD = re.compile(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*(?:#.*)?\n")
_NEXT_DOCUMENT = re.compile(r"^(?:---|\.\.\.)(?=\s|\Z)", re.M)


class KubeLoader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """To Kubernetes, a date, 12:30 and a lone = are text."""

    def number(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("timestamp", "value"):
    KubeLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", KubeLoader.construct_yaml_str)
for _tag in ("int", "float"):
    KubeLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", KubeLoader.number)


def _first_document(text: str | bytes) -> Any:
    with contextlib.suppress(ValueError):  # YAML parsers refuse some JSON, such as an escaped emoji.
        return json.loads(text)
    return unshared(next(yaml.load_all(text, KubeLoader), None))


def parse(text: str | bytes, what: str) -> dict[str, Any]:
    """The first document, read by the rules of YAML 1.1, as Kubernetes does."""
    try:
        data = _first_document(text)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        # Not the error's own text, which quotes the line, and the line may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise StowageError(f"{what} is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
    if not isinstance(data, dict):
        raise StowageError(f"{what} is not a YAML mapping")
    return data


def edit(text: str, what: str, change: Callable[[Any], object]) -> str:
    """Apply CHANGE to the first document. Comments, order and quotes stay, where that provably means the same."""
    plain = text.removeprefix(BOM).replace("\r\n", "\n")
    old, wanted = parse(plain, what), parse(plain, what)
    change(wanted)
    if wanted == old:
        return text
    result = next((each for each in _attempts(plain, old, wanted) if _means(each, wanted)), None)
    result = result or dump(wanted, indent_lists=False, bare=_STYLE.bare)
    if 2 * text.count("\r\n") > text.count("\n"):
        result = result.replace("\n", "\r\n")
    return BOM + result if text.startswith(BOM) else result


def _attempts(text: str, old: object, wanted: object) -> Iterator[str]:
    """What stands before and after the first document stays, even if that is written anew."""
    start = head.end() if (head := _HEAD.match(text)) else 0
    end = following.start() if (following := _NEXT_DOCUMENT.search(text, start)) else len(text)
    return (text[:start] + body + text[end:] for body in rewrites(text[start:end], old, wanted, _STYLE))


def _means(text: str, wanted: object) -> bool:
    try:
        return parse(text, "") == wanted
    except StowageError:
        return False


def child(parent: Any, key: str, empty: Any) -> Any:
    """PARENT[KEY], which becomes EMPTY first if it is missing, null or empty."""
    if not parent.get(key):
        parent[key] = empty
    return parent[key]
