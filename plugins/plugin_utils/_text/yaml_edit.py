"""Editing somebody else's YAML, and leaving the rest of it as they wrote it."""

from __future__ import annotations

import contextlib
import io
import json
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

import yaml

from ...module_utils._base.errors import StowageError
from .._libraries import requires

_BOM = "\ufeff"
_HEAD = re.compile(r"(?:[ \t]*(?:#.*)?\n)*---[ \t]*(?:#.*)?\n")
_NEXT_DOCUMENT = re.compile(r"^(?:---|\.\.\.)(?=\s|\Z)", re.M)


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """To Kubernetes, a date, 12:30 and a lone = are text."""

    def number(self, node: yaml.ScalarNode) -> Any:
        return node.value if ":" in node.value else yaml.SafeLoader.yaml_constructors[node.tag](self, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_str)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.number)


def _unshared(value: Any) -> Any:
    """A copy in which an alias is not its anchor, so that a change to one does not reach the other."""
    if isinstance(value, dict):
        return {key: _unshared(item) for key, item in value.items()}
    return [_unshared(item) for item in value] if isinstance(value, list) else value


def _first_document(text: str | bytes) -> Any:
    with contextlib.suppress(ValueError):  # YAML parsers refuse some JSON, such as an escaped emoji.
        return json.loads(text)
    return _unshared(next(yaml.load_all(text, _Loader), None))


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
    plain = text.removeprefix(_BOM).replace("\r\n", "\n")
    wanted = parse(plain, what)
    change(wanted)
    if wanted == parse(plain, what):
        return text
    if plain.lstrip().startswith("{"):  # Kubernetes reads this as JSON, so it must stay JSON.
        result = json.dumps(wanted, indent=2, default=str) + "\n"
    else:
        start = head.end() if (head := _HEAD.match(plain)) else 0
        end = following.start() if (following := _NEXT_DOCUMENT.search(plain, start)) else len(plain)
        result = plain[:start] + (_round_trip(plain[start:end], change) or "") + plain[end:]
        if not _means(result, wanted):
            from .yaml_dump import dump

            result = plain[:start] + dump(wanted, indent_lists=False) + plain[end:]
            result = result if _means(result, wanted) else dump(wanted, indent_lists=False)
    is_windows = 2 * text.count("\r\n") > text.count("\n")
    return _BOM * text.startswith(_BOM) + (result.replace("\n", "\r\n") if is_windows else result)


def _means(text: str, wanted: Any) -> bool:
    try:
        return bool(parse(text, "") == wanted)
    except StowageError:
        return False


def _round_trip(text: str, change: Callable[[Any], object]) -> str | None:
    with requires("ruamel.yaml"):
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

    editor = YAML()
    editor.preserve_quotes, editor.width = True, sys.maxsize
    first_list = re.search(r"^( *)[\w-]+:\n( *)- ", text, re.M)
    offset = len(first_list[2]) - len(first_list[1]) if first_list else 0
    editor.indent(mapping=2, sequence=offset + 2, offset=offset)
    editor.representer.add_representer(
        type(None), lambda writer, _: writer.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    output = io.StringIO()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            document = editor.load(text)
            change(document)
            editor.dump(document, output)
    except (YAMLError, ValueError, LookupError, AttributeError, TypeError):  # It reads some YAML differently.
        return None
    return output.getvalue()


def child(parent: Any, key: str, empty: Any) -> Any:
    """PARENT[KEY], which becomes EMPTY first if it is missing, null or empty."""
    if not parent.get(key):
        parent[key] = empty
    return parent[key]
