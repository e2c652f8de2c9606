"""An outside worker's end of the tunnel."""

from __future__ import annotations

import os
import shutil
from ipaddress import IPv4Network
from typing import TypedDict

from .._agent import tunnel
from .._base.files import exclusive, read_text
from .._base.gate import reads, writes
from .._base.system import attempt, succeeds, wait_until_no
from .._kube.api import KUBELET_CONF
from . import membership, packages, reach
from .facts import dotted, nameservers, own_addresses
from .setup import Setup, install_packages

_TRIAL = "stowage-trial"
#: How the kernel begins an IPv4 address on an IPv6 socket.
_MAPPED = "0000000000000000FFFF0000"


class Opened(TypedDict):
    public_key: str
    changed: bool


def routed_ranges(table: str) -> dict[str, str]:
    """From /proc/net/route, each with what it is. Default routes, also a VPN's two halves of one, are left out."""
    found = {}
    for device, destination, *_, mask in (line.split()[:8] for line in table.splitlines()[1:]):
        network = IPv4Network(f"{dotted(destination)}/{dotted(mask)}")
        if network.prefixlen >= 8 and not device.startswith(("stowage", "*")):
            found[str(network)] = f"its network on {device}"
    return found


def callers(table: str) -> set[str]:
    """From /proc/net/tcp and tcp6: who has a connection to this machine, as SSH's client does."""
    rows = [
        (local.partition(":")[2], remote.partition(":")[0], state)
        for _, local, remote, state, *_ in map(str.split, table.splitlines())
    ]
    listening = {port for port, _, state in rows if state == "0A"}
    found = [remote.replace(_MAPPED, "") for port, remote, state in rows if state == "01" and port in listening]
    return {dotted(remote) for remote in found if len(remote) == 8}


@reads
def own_networks() -> dict[str, str]:
    """The ranges that this machine needs for itself, each with what it is. Those of a node are its cluster's too."""
    if os.path.exists(KUBELET_CONF):
        return {}
    sockets = read_text("/proc/net/tcp") + read_text("/proc/net/tcp6")
    ours = (membership.load() or {}).get("address")
    servers = [*nameservers("/etc/resolv.conf"), *nameservers("/run/systemd/resolve/resolv.conf")]
    return {
        **routed_ranges(read_text("/proc/net/route")),
        **{f"{server}/32": "its name server" for server in servers if server.replace(".", "").isdecimal()},
        **{f"{caller}/32": "a client that is connected to it" for caller in callers(sockets)},
        **{f"{address}/32": "its address" for address in own_addresses() if address != ours},
    }


def _kernel_has_wireguard() -> bool:
    attempt(["ip", "link", "add", _TRIAL, "type", "wireguard"])
    return succeeds(["ip", "link", "delete", _TRIAL])


@writes
def make_key(setup: Setup) -> Opened:
    """Install WireGuard too. The record comes first, so that a reset finds what this leaves."""
    with exclusive("node"):
        changed = membership.update({**setup["record"], "state": membership.state() or membership.PREPARED})
        changed |= install_packages(setup)
        missing = [] if shutil.which("wg") else ["wireguard-tools"]
        is_up = succeeds(["ip", "link", "show", tunnel.DEVICE])
        if not (is_up or tunnel.user_space_program() or _kernel_has_wireguard()):
            missing.append("wireguard-go")
        if missing:
            packages.install(missing, setup["environment"])
        return {"public_key": tunnel.public_key(), "changed": changed or bool(missing)}


@reads
def wait_for_tunnel(api_server: reach.Port, endpoint: str, seconds: float) -> None:
    """Until a packet gets to the API server's node and back. The gateway dials this machine at ENDPOINT."""

    def complaint() -> str:
        if not reach.knock(api_server):
            return ""
        if any(tunnel.handshakes().values()):
            return f"the tunnel has had a handshake, but {api_server['address']} does not answer through it"
        return (
            f"the cluster's gateway has not reached it at {endpoint}/udp. Open that port, or correct "
            "node_tunnel_address or node_tunnel_port"
        )

    wait_until_no(complaint, seconds)
