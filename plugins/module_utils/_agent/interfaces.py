"""This machine's network interfaces."""

from __future__ import annotations

import json
from typing import Any

from .._base.errors import StowageError
from .._base.system import run


def ip(*arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(run(["ip", "-4", "-json", *arguments]) or "[]"))


def interface_with(address: str) -> dict[str, Any]:
    for interface in ip("address", "show"):
        if any(each.get("local") == address for each in interface.get("addr_info", [])):
            return interface
    raise StowageError(f"no interface has the address {address}")


def replace_table(name: str, body: str) -> None:
    """Replace one of our nftables tables in a single transaction."""
    run(["nft", "-f", "-"], f"table ip {name}\ndelete table ip {name}\ntable ip {name} {{\n{body}\n}}\n".encode())
