"""Writing a merged configuration in the style of the node's file."""

from __future__ import annotations

from contextlib import suppress

from ....module_utils._base.errors import StowageError
from ..._text.data import identical
from ..._text.decoding import decode
from ..._text.yaml_dump import dump
from ..._text.yaml_rewrite import Style, rewrites
from ..validate import read
from .meaning import DEFAULT_PROFILE, Config

_STYLE = Style(lambda item: item.get("schedulerName") or item.get("name") or item.get("urlPrefix") or DEFAULT_PROFILE)
_HEADER = "# kube-scheduler reads this file only when it starts.\n"


def write(config: Config, template: bytes | None) -> bytes:
    """Spell `config` as much like `template` as can be. The result is checked by reading it as the scheduler does."""
    old = decode(template or b"")
    newline = "\r\n" if "\r\n" in old else "\n"
    for text in rewrites(old, read(template), config, _STYLE) if template else [_HEADER + dump(config)]:
        content = text.replace("\n", newline).encode(errors="replace")
        with suppress(StowageError):
            if identical(read(content), config):
                return content
    raise StowageError(
        "The merged configuration cannot be written so that the scheduler reads it back the same. "
        "Look for a value that is not plain text or a finite number, or for a file that would pass 1 MiB."
    )
