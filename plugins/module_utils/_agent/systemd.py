"""Talking to the service manager."""

from __future__ import annotations

import os
import socket


def tell_ready() -> None:
    if address := os.environ.pop("NOTIFY_SOCKET", ""):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.sendto(b"READY=1", address.replace("@", "\0", 1))
