"""Writing YAML that every parser reads the same way."""

from __future__ import annotations

import re
import sys

import yaml

# Parsers disagree on which bare words are numbers, dates or booleans, so only those that none of them converts go bare.
_BARE = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)[a-z/][\w./:-]*|[0-9]+(?:ms|s|m|h)", re.I | re.ASCII)


class _Flush(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


class _Indented(_Flush):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _string(dumper: _Flush, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, None if _BARE.fullmatch(text) else '"')


_Flush.add_representer(str, _string)


def dump(data: object, *, indent_lists: bool = True) -> str:
    """Every scalar stays on one line."""
    return yaml.dump(data, Dumper=_Indented if indent_lists else _Flush, sort_keys=False, width=sys.maxsize)
