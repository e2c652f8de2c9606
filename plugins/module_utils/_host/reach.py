"""Whether hosts reach the ports that they will need on each other."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, TypedDict

from .._base.deadlines import Deadline, stretched
from .._base.detach import detached
from .._base.errors import StowageError
from .._base.gate import reads, writes

_KNOCK, _END = b"stowage: anybody there?", b"stowage: that is all"
_ECHO_SECONDS = 600
SECONDS = 3


class Port(TypedDict):
    address: str
    port: int
    protocol: str


def _try(target: Port) -> None:
    is_udp = target["protocol"] == "udp"
    with socket.socket(type=socket.SOCK_DGRAM if is_udp else socket.SOCK_STREAM) as link:
        link.settimeout(stretched(SECONDS))
        link.connect((target["address"], target["port"]))
        if is_udp:
            link.send(_KNOCK)
            link.recv(len(_KNOCK))


def knock(target: Port) -> Literal["", "no route", "blocked"]:
    """Being refused is fine: nothing need listen yet."""
    for _ in range(2):
        try:
            _try(target)
        except ConnectionRefusedError:
            return ""
        except OSError as error:
            has_no_route = error.errno in (errno.ENETUNREACH, errno.EHOSTUNREACH)
            time.sleep(0.2)
        else:
            return ""
    return "no route" if has_no_route else "blocked"


def echoes(address: str, port: int) -> bool:
    """Whether the listener of `start_echo` answers there."""
    for _ in range(2):
        with contextlib.suppress(OSError):
            _try({"address": address, "port": port, "protocol": "udp"})
            return True
        time.sleep(0.2)
    return False


@reads
def reach(targets: list[Port]) -> list[Literal["", "no route", "blocked"]]:
    """For each port: why this host cannot reach it, or ""."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(knock, targets))


@writes
def start_echo(address: str, port: int) -> None:
    """Answer knocks for a while. Silence alone does not tell a closed UDP port from a blocked one."""
    stop_echo(address, port)  # That of a run which was killed.
    with socket.socket(type=socket.SOCK_DGRAM) as link:
        link.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            link.bind((address, port))
        except OSError as error:
            raise StowageError(f"its UDP port {port} is in use") from error
        detached(open(os.devnull), lambda: None, lambda: _echo(link))()  # noqa: SIM115


def _echo(link: socket.socket) -> None:
    deadline = Deadline(_ECHO_SECONDS)
    link.settimeout(1)
    while not deadline.has_passed:
        with contextlib.suppress(OSError):
            said, sender = link.recvfrom(64)
            if said == _END and sender[0] in (link.getsockname()[0], "127.0.0.1"):
                return
            if said == _KNOCK:
                link.sendto(b"here", sender)


@writes
def stop_echo(address: str, port: int) -> None:
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((address, 0))
        link.sendto(_END, (address, port))
