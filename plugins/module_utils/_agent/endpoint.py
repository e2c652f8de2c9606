"""The built-in API endpoint: one address, which each node's kernel sends to an API server that is ready."""

from __future__ import annotations

import contextlib
import http.client
import random
import ssl
import time

from .._base.files import STATE, load_record, save_record
from .._base.system import attempt, run
from .._kube.objects import KubeObject, is_control_plane
from .interfaces import interface_with, replace_table
from .loop import log
from .mirror import internal_address

_PORT = 6443
_LEARNED = STATE / "api-servers.json"
_REFRESH_SECONDS = 15


def is_serving(server: str) -> bool:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # Only a health check: each client verifies the server for itself.
    try:
        with contextlib.closing(http.client.HTTPSConnection(server, _PORT, timeout=2, context=context)) as link:
            link.request("GET", "/readyz")
            return link.getresponse().status in (200, 401, 403)
    except (OSError, http.client.HTTPException):
        return False


class Endpoint:
    def __init__(self, endpoint: str, servers: list[str], own: str) -> None:
        self._endpoint, self._configured, self._own = endpoint, servers, own
        self._learned: list[str] = (load_record(_LEARNED) or {}).get("servers", [])
        self._current = ""
        self._written_at = 0.0

    def learn(self, nodes: list[KubeObject]) -> None:
        """Control-plane nodes come and go, and after a reboot there is no API server to ask."""
        servers = sorted(filter(None, (internal_address(node) for node in nodes if is_control_plane(node))))
        if servers and servers != self._learned:
            save_record(_LEARNED, {"servers": servers})
            self._learned = servers

    def steer(self) -> None:
        servers = list({*(self._learned or self._configured), *filter(None, [self._current])})
        random.shuffle(servers)
        servers.sort(key=lambda server: (server != self._current, server != self._own))
        # The current server is asked twice, so that one slow answer cuts nobody's connections.
        order = servers[:1] + servers if self._current else servers
        best = servers[0] if len(servers) == 1 else next(filter(is_serving, order), self._current or servers[0])
        if best != self._current or time.monotonic() - self._written_at > _REFRESH_SECONDS:
            self._send_to(best)

    def _send_to(self, server: str) -> None:
        replace_table(
            "stowage_endpoint",
            "chain output {\ntype nat hook output priority -110\n"
            f"ip daddr {self._endpoint} tcp dport {_PORT} dnat to {server}\n}}",
        )
        device = interface_with(self._own)["ifname"]
        run(["ip", "route", "replace", self._endpoint, "dev", device, "src", self._own])
        if self._current and server != self._current:
            log.info("The API endpoint moves from %s to %s", self._current, server)
            attempt(["conntrack", "--delete", "--orig-dst", self._endpoint, "--reply-src", self._current])
        self._current, self._written_at = server, time.monotonic()
