"""A slow link: a relay on loopback that holds back every byte. It needs no netem, which not every kernel has."""

from __future__ import annotations

import contextlib
import queue
import socket
import socketserver
import threading
import time
from collections.abc import Iterator


def _carry(source: socket.socket, target: socket.socket, seconds: float) -> None:
    under_way: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()

    def deliver() -> None:
        with contextlib.suppress(OSError):
            while (packet := under_way.get())[1]:
                time.sleep(max(0, packet[0] - time.monotonic()))
                target.sendall(packet[1])
            target.shutdown(socket.SHUT_WR)

    thread = threading.Thread(target=deliver, daemon=True)
    thread.start()
    with contextlib.suppress(OSError):
        while chunk := source.recv(1 << 20):
            under_way.put((time.monotonic() + seconds, chunk))
    under_way.put((0, b""))
    thread.join()


@contextlib.contextmanager
def delayed(address: str, port: int, round_trip: float) -> Iterator[int]:
    """Yield a port of 127.0.0.1 that leads there, and adds ROUND_TRIP seconds."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            time.sleep(round_trip)  # TCP's handshake.
            with socket.create_connection((address, port)) as far:
                for end in (far, self.request):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                back = threading.Thread(target=_carry, args=(far, self.request, round_trip / 2), daemon=True)
                back.start()
                _carry(self.request, far, round_trip / 2)
                back.join()

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.block_on_close = True, False
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
