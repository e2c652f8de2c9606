"""Services on 127.0.0.1, for controllers that cannot reach container addresses. Each port is an HAProxy container."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence

from ..cache import locked
from ..service_urls import Row
from . import containers, members, network
from .engine import Engine
from .host_checks import free_port
from .node_spec import Port

_INSIDE = 8080
_BINDING = f"{_INSIDE}/tcp"


def is_needed(engine: Engine, setting: str) -> bool:
    return setting == "loopback" or (setting == "auto" and not engine.shares_kernel)


def _key(row: Row) -> str:
    return f"{row.service}:{row.port}"


def publish(
    engine: Engine, cluster: str, wanted: Sequence[Row], every: Sequence[Row], check_mode: bool = False
) -> bool:
    """Give WANTED their URLs, remove the publishers that none of EVERY needs, and say whether anything changed."""
    with locked(f"publish-{cluster}"):
        found = {m.label("service"): m for m in members.containers(engine, cluster) if members.PUBLISHER in m.roles}
        needed = {_key(row) for row in every if row.backends and row.protocol == "TCP"}
        changed = bool(found.keys() - needed)
        for key in () if check_mode else found.keys() - needed:
            containers.remove(engine, found[key].name)
        own = network.find(engine, cluster)
        for row in (row for row in wanted if row.backends):
            member = found.get(_key(row))
            if row.protocol != "TCP" or not own or (check_mode and not member):
                row.url, row.note = None, "would be published" if row.protocol == "TCP" else "only TCP can be published"
                continue
            name = f"{cluster}-svc-{hashlib.sha256(_key(row).encode()).hexdigest()[:8]}"
            port = member.ports[_BINDING][1] if member else free_port()
            row.url = f"{row.scheme}://127.0.0.1:{port}"
            if check_mode:
                continue
            if not member:
                image = engine.api.inspect_container(members.members(engine, cluster)[0].name)["Image"]
                marks = {"role": members.PUBLISHER, "service": _key(row)}
                containers.create_proxy(engine, name, image, own, None, Port("127.0.0.1", port, _BINDING), marks)
            running = bool(member and member.running)
            changed |= containers.configure_proxy(engine, name, _INSIDE, row.backends, False, running) or not running
            if not running:
                containers.start(engine, name, False)
                containers.wait_until_listening(engine, name, _INSIDE)
        return changed
