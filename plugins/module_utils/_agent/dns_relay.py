"""A resolver for pods on nodes whose own is on loopback, as Docker's is, where no pod can reach it."""

from __future__ import annotations

import contextlib
import socket
import socketserver
import threading

_TIMEOUT = 5


def refusal(query: bytes) -> bytes:
    """The query, marked as an answer that says REFUSED."""
    return query[:2] + bytes([query[2] | 0x80, 0x85]) + query[4:]


def _read_message(link: socket.socket) -> bytes:
    length = int.from_bytes(link.recv(2, socket.MSG_WAITALL), "big")
    return link.recv(length, socket.MSG_WAITALL) if length else b""


def _framed(message: bytes) -> bytes:
    return len(message).to_bytes(2, "big") + message


def serve(address: str, upstream: str | None) -> None:
    """With no UPSTREAM, as when offline, every query is refused at once."""

    def answer(query: bytes, kind: int) -> bytes:
        if not upstream:
            return refusal(query)
        with socket.socket(type=kind) as link:
            link.settimeout(_TIMEOUT)
            link.connect((upstream, 53))
            link.sendall(query if kind == socket.SOCK_DGRAM else _framed(query))
            if kind == socket.SOCK_DGRAM:
                return link.recv(65535)
            with link.makefile("rb") as stream:
                return stream.read(int.from_bytes(stream.read(2), "big"))

    class Datagrams(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            query, link = self.request
            with contextlib.suppress(OSError, IndexError):
                link.sendto(answer(query, socket.SOCK_DGRAM), self.client_address)

    class Streams(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with contextlib.suppress(OSError, IndexError):
                for query in iter(lambda: _read_message(self.request), b""):
                    self.request.sendall(_framed(answer(query, socket.SOCK_STREAM)))

    socketserver.ThreadingTCPServer.allow_reuse_address = True
    for server in (
        socketserver.ThreadingUDPServer((address, 53), Datagrams),
        socketserver.ThreadingTCPServer((address, 53), Streams),
    ):
        threading.Thread(target=server.serve_forever).start()
