"""Whether hosts reach the ports that they will need on each other."""

from __future__ import annotations

import contextlib
import errno
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from .._base.detach import detached
from .._base.errors import StowageError
from .._base.gate import reads, writes

_KNOCK, _END = b"stowage: anybody there?", b"stowage: that is all"
_ECHO_SECONDS = 600


def _try(address: str, port: int, protocol: str) -> None:
    with socket.socket(type=socket.SOCK_DGRAM if protocol == "udp" else socket.SOCK_STREAM) as link:
        link.settimeout(3)
        link.connect((address, port))
        if protocol == "udp":
            link.send(_KNOCK)
            link.recv(len(_KNOCK))


def _knock(address: str, port: int, protocol: str) -> str:
    """Why a port cannot be reached, or "". Being refused is fine: nothing need listen yet."""
    for _ in range(2):
        try:
            _try(address, port, protocol)
        except ConnectionRefusedError:
            return ""
        except OSError as error:
            problem = "no route" if error.errno in (errno.ENETUNREACH, errno.EHOSTUNREACH) else "blocked"
            time.sleep(0.2)
        else:
            return ""
    return problem


@reads
def reach(targets: list[list[Any]]) -> list[str]:
    """For each address, port and protocol: why this host cannot reach it, or ""."""
    with ThreadPoolExecutor(32) as pool:
        return list(pool.map(lambda target: _knock(*target), targets))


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
    deadline = time.monotonic() + _ECHO_SECONDS
    link.settimeout(1)
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            said, sender = link.recvfrom(64)
            if said == _END and sender[0] == link.getsockname()[0]:
                return
            if said == _KNOCK:
                link.sendto(b"here", sender)


@writes
def stop_echo(address: str, port: int) -> None:
    with contextlib.suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as link:
        link.bind((address, 0))
        link.sendto(_END, (address, port))
