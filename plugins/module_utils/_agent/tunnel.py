"""One end of the WireGuard tunnel between a container cluster and its outside workers.

The cluster's end is the gateway container. It dials each worker, and answers ARP for it on the Docker network, so no
other container needs a route. Each worker's end is the service stowage-tunnel. Both keep this program running.
"""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import socket
import stat
import subprocess
import threading
import time
from ipaddress import IPv4Network
from pathlib import Path
from typing import TypedDict, cast

from .._base.deadlines import spoken
from .._base.errors import StowageError
from .._base.files import STATE, load_record, read, save_record, write
from .._base.system import poll, run, succeeds
from .interfaces import VXLAN_PORT, add_rules, announce, interface_with, ip, replace_table
from .loop import forever, log
from .systemd import tell_ready

DEVICE, TABLE = "stowage-wg", "stowage_tunnel"
CONFIG = Path("/etc/stowage/tunnel.json")
#: The gateway's alone: what it tells the controller.
REPORT = STATE / "tunnel-state.json"
_KEY = STATE / "tunnel.key"
#: WireGuard adds 60 bytes, and 1400 pass DSL lines, clouds and most other VPNs in one piece.
MTU = 1340
_REFRESH_SECONDS, _NUDGE_SECONDS, _DISCARD_PORT = 30, 5, 9


class Peer(TypedDict):
    public_key: str
    #: The addresses that are behind it. It may send from no other.
    behind: str
    #: ADDRESS:PORT, for the end that dials.
    endpoint: str | None


class TunnelConfig(TypedDict):
    address: str
    #: The cluster's Docker network, and its pods' range.
    subnet: str
    pod_subnet: str
    #: The one that a worker listens on. The gateway has none.
    port: int | None
    #: The gateway's are by node.
    peers: dict[str, Peer]


class TunnelReport(TypedDict):
    public_key: str
    #: The peers that are in force, and by public key the time of the last handshake.
    peers: dict[str, Peer]
    handshakes: dict[str, int]


def public_key() -> str:
    """The private key is made here, and never leaves."""
    if not _KEY.exists():
        STATE.mkdir(mode=0o700, exist_ok=True)
        write(_KEY, run(["wg", "genkey"]).encode(), 0o600)
    return run(["wg", "pubkey"], _KEY.read_bytes()).strip()


def handshakes() -> dict[str, int]:
    """By public key. A peer that has had none since this end started has 0."""
    rows = map(str.split, run(["wg", "show", DEVICE, "latest-handshakes"]).splitlines())
    return {key: int(when) for key, when in rows}


def user_space_program() -> str | None:
    return shutil.which("wireguard-go") or shutil.which("wireguard")  # The latter is its name in Debian 12.


def input_rules(pod_subnet: str) -> list[list[str]]:
    """A machine on the Internet usually has a firewall, which would keep the cluster from its kubelet and its DNS."""
    sources = (["-i", "stowage+"], ["-s", pod_subnet, "-i", "veth+"])
    return [["INPUT", *source, "-m", "comment", "--comment", "stowage", "-j", "ACCEPT"] for source in sources]


def _has_device() -> bool:
    return Path("/sys/class/net", DEVICE).exists()


def _add_device() -> None:
    if succeeds(["ip", "link", "add", DEVICE, "type", "wireguard"]):
        log.info("Using the kernel's WireGuard")
        return
    program = user_space_program()
    if not program:
        raise StowageError("the kernel has no WireGuard, and wireguard-go is not installed. Run site.yml")
    if not os.path.exists("/dev/net/tun"):  # As in a container.
        os.makedirs("/dev/net", exist_ok=True)
        os.mknod("/dev/net/tun", stat.S_IFCHR | 0o600, os.makedev(10, 200))
    process = subprocess.Popen([program, "--foreground", DEVICE])
    if not poll(lambda: succeeds(["wg", "show", DEVICE, "listen-port"]), 20, 0.05):
        process.kill()
        raise StowageError(f"{program} has not made its device in {spoken(20)}")
    log.info("Using %s", program)


def _configure(config: TunnelConfig, before: TunnelConfig | None) -> None:
    """A peer that has changed starts anew, so that nothing passes until its new settings work."""
    wanted = {peer["public_key"]: peer for peer in config["peers"].values()}
    for key in handshakes():
        if key not in wanted or (before and wanted[key] not in before["peers"].values()):
            run(["wg", "set", DEVICE, "peer", key, "remove"])
    words = ["listen-port", str(config["port"])] if config["port"] else []
    for key, peer in wanted.items():
        words += ["peer", key, "allowed-ips", peer["behind"]]
        words += ["endpoint", peer["endpoint"]] if peer["endpoint"] else []
    run(["wg", "set", DEVICE, "private-key", "/dev/stdin", *words], read(_KEY) or b"")


def _guard_worker(config: TunnelConfig) -> None:
    """The tunnel leads to this node, and to nothing behind it. VXLAN has no keys, so it may come only from there."""
    replace_table(
        TABLE,
        "chain prerouting {\ntype filter hook prerouting priority raw\n"
        f'iifname "{DEVICE}" ip daddr != {config["address"]} drop\n}}\n'
        "chain input {\ntype filter hook input priority filter\n"
        f'iifname != "{DEVICE}" udp dport {VXLAN_PORT} drop\n}}',
    )
    add_rules("--insert", input_rules(config["pod_subnet"]))


def _guard_gateway(config: TunnelConfig) -> None:
    """Workers reach the cluster's network, but not Docker's machine, which has its first address."""
    subnet = IPv4Network(config["subnet"])
    replace_table(
        TABLE,
        "chain forward {\ntype filter hook forward priority filter; policy drop\n"
        f"ip daddr {subnet[1]} ct direction original drop\n"
        f"ip saddr {subnet} ip daddr {subnet} accept\n}}",
    )


def _route(config: TunnelConfig) -> None:
    """The rules come first, so that no packet ever passes without them."""
    address, ranges = config["address"], {IPv4Network(peer["behind"]) for peer in config["peers"].values()}
    (_guard_worker if config["port"] else _guard_gateway)(config)
    run(["ip", "link", "set", DEVICE, "mtu", str(MTU), "up"])
    if config["port"]:
        run(["ip", "address", "replace", f"{address}/32", "dev", DEVICE])
    for route in ip("route", "show", "dev", DEVICE):
        found = IPv4Network(route["dst"])
        if found not in ranges and found.subnet_of(IPv4Network(config["subnet"])):  # The agent has a route here too.
            run(["ip", "route", "delete", route["dst"], "dev", DEVICE])
    for behind in ranges:
        run(["ip", "route", "replace", str(behind), "dev", DEVICE, "src", address])
    if not config["port"]:
        outward = interface_with(address)["ifname"]
        run(["ip", "ntable", "change", "name", "arp_cache", "dev", outward, "proxy_delay", "0"])
        for each in (address, *(str(behind.network_address) for behind in ranges)):
            announce(outward, each)  # Docker may have given this container another MAC address.


def _nudge(config: TunnelConfig) -> None:
    """Unlike WireGuard's keep-alive, data wants an answer, and so notices a worker's reboot in 15 seconds."""
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        for peer in config["peers"].values():
            with contextlib.suppress(OSError):
                link.sendto(b"", (peer["behind"].partition("/")[0], _DISCARD_PORT))


class End:
    def __init__(self) -> None:
        self._config: TunnelConfig | None = None
        self._routed_at = self._nudged_at = float("-inf")
        self._public_key = public_key()

    def step(self) -> None:
        config, now = cast("TunnelConfig | None", load_record(CONFIG)), time.monotonic()
        if not config:
            raise StowageError(f"{CONFIG} is missing")
        if not _has_device():
            self._config = None
            _add_device()
        if config != self._config:
            _configure(config, self._config)
            self._routed_at = self._nudged_at = float("-inf")
        if now - self._routed_at > _REFRESH_SECONDS:  # A firewall that is reloaded drops our rules.
            _route(config)
            self._routed_at = now
        self._config = config
        if not config["port"]:
            if now - self._nudged_at > _NUDGE_SECONDS:
                _nudge(config)
                self._nudged_at = now
            self._report(config)

    def _report(self, config: TunnelConfig) -> None:
        earlier = (load_record(REPORT) or {}).get("handshakes", {})
        times = {key: when or earlier.get(key, 0) for key, when in handshakes().items()}
        save_record(REPORT, TunnelReport(public_key=self._public_key, peers=config["peers"], handshakes=times))


def main() -> None:
    """A failure at the start ends it, so that whoever started it hears of that. Later ones are tried again."""
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    end = End()
    end.step()
    tell_ready()
    forever("tunnel", end.step, 1)
    threading.Event().wait()


if __name__ == "__main__":
    main()
