"""Writing YAML that every parser reads the same way."""

from __future__ import annotations

import re
import sys

import yaml

# Parsers disagree on which bare words are numbers, dates or booleans, so only those that none of them converts go bare.
_NO_KEYWORD = "(?!(?:y|n|yes|no|on|off|true|false|null)$)"
BARE_WORDS = re.compile(rf"{_NO_KEYWORD}[a-z/][\w./:-]*|[0-9]+(?:ms|s|m|h)", re.I | re.ASCII)
# Also flags and base64, as Kubernetes' programs write them. People pick these out of their files with grep.
BARE_LIKE_KUBECTL = re.compile(rf"{BARE_WORDS.pattern}|{_NO_KEYWORD}(?:--)?[a-z/][\w./:=+@,-]*", re.I | re.ASCII)


def dump(data: object, *, indent_lists: bool = True, bare: re.Pattern[str] = BARE_WORDS, flow: bool = False) -> str:
    """Every scalar stays on one line."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: object) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless and not indent_lists)

        def string(self, text: str) -> yaml.ScalarNode:
            return self.represent_scalar("tag:yaml.org,2002:str", text, None if bare.fullmatch(text) else '"')

    Dumper.add_representer(str, Dumper.string)
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, width=sys.maxsize, default_flow_style=flow)
