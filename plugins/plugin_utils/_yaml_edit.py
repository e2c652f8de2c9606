"""Editing somebody else's YAML, and leaving the rest of it as they wrote it."""

from __future__ import annotations

import io
import json
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any

import yaml

from ..module_utils._errors import StowageError


def parse(text: str | bytes, what: str) -> dict[str, Any]:
    """The first document, read by the rules of YAML 1.1, as Kubernetes does."""
    try:
        data = next(yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), None)
    except (yaml.YAMLError, ValueError) as error:
        # Not the error's own text, which quotes the line, and the line may hold a secret.
        mark = getattr(error, "problem_mark", None)
        raise StowageError(f"{what} is not valid YAML" + (f" (line {mark.line + 1})" if mark else "")) from None
    if not isinstance(data, dict):
        raise StowageError(f"{what} is not a YAML mapping")
    return data


def edit(text: str, what: str, change: Callable[[Any], object]) -> str:
    """Apply CHANGE to the document. Comments, order and quotes stay, where that provably means the same."""
    wanted = parse(text, what)
    change(wanted)
    if wanted == parse(text, what):
        return text
    if re.match(r'\s*\{\s*"', text):  # Kubernetes reads this as JSON, so it must stay JSON.
        return json.dumps(wanted, indent=2, default=str) + "\n"
    kept = _round_trip(text, change)
    return kept if kept and parse(kept, what) == wanted else yaml.safe_dump(wanted, sort_keys=False, width=sys.maxsize)


def _round_trip(text: str, change: Callable[[Any], object]) -> str | None:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    editor = YAML()
    editor.preserve_quotes, editor.width, editor.explicit_start = True, sys.maxsize, text.startswith("---")
    first_list = re.search(r"^( *)[\w-]+:\r?\n( *)- ", text, re.M)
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
    except YAMLError:
        return None
    return output.getvalue()


def child(parent: Any, key: str, empty: Any) -> Any:
    """PARENT[KEY], which becomes EMPTY first if it is missing, null or empty."""
    if not parent.get(key):
        parent[key] = empty
    return parent[key]
