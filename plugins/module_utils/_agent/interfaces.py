"""This machine's network interfaces."""

from __future__ import annotations

import json
import socket
from ipaddress import IPv4Address
from typing import Any

from .._base.errors import StowageError
from .._base.system import attempt, run, succeeds

VXLAN_PORT = 8472
_ARP = 0x0806


def ip(*arguments: str) -> list[dict[str, Any]]:
    return list(json.loads(run(["ip", "-4", "-json", *arguments]) or "[]"))


def interface_with(address: str) -> dict[str, Any]:
    for interface in ip("address", "show"):
        if any(each.get("local") == address for each in interface.get("addr_info", [])):
            return interface
    raise StowageError(f"no interface has the address {address}")


def announce(device: str, address: str) -> None:
    """A gratuitous ARP request, so that the neighbours forget who had the address."""
    with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as link:
        link.bind((device, 0))
        packed = IPv4Address(address).packed
        request = bytes.fromhex("0001 0800 06 04 0001") + link.getsockname()[4] + packed + bytes(6) + packed
        link.sendto(request, (device, _ARP, 0, 0, b"\xff" * 6))


def replace_table(name: str, body: str) -> None:
    """Replace one of our nftables tables in a single transaction."""
    run(["nft", "-f", "-"], f"table ip {name}\ndelete table ip {name}\ntable ip {name} {{\n{body}\n}}\n".encode())


def add_rules(how: str, rules: list[list[str]]) -> None:
    """Add those that iptables lacks. They only open a firewall, so a machine without iptables needs none."""
    for rule in rules:
        if not succeeds(["iptables", "--wait", "--check", *rule]):
            attempt(["iptables", "--wait", how, *rule])
