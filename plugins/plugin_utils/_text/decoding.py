"""Reading text as Kubernetes' programs do: UTF-8, or UTF-16 with a byte order mark, which PowerShell writes."""

from __future__ import annotations

import codecs

BOM = "\ufeff"


def encoding_of(content: bytes) -> str:
    """A codec that leaves the mark in the text, so that decoding and encoding again give the same bytes."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(content[:2], "utf-8")


def decode(content: bytes) -> str:
    """The text without its mark. Bytes that are not valid are replaced."""
    return content.decode(encoding_of(content), errors="replace").removeprefix(BOM)
