"""What is done to a container cluster as a whole."""

from __future__ import annotations

from collections.abc import Collection

from ..._text.certificates import fingerprint
from .containers import configure_proxy, side_by_side, start
from .engine import Engine
from .members import API_BALANCER, Member, containers, members

API_PORT = 6443
API_BINDING = f"{API_PORT}/tcp"


def balancer_name(cluster: str) -> str:
    return f"{cluster}-lb"


def published_by(found: Collection[Member]) -> tuple[str, int] | None:
    fronts = [member for member in found if API_BALANCER in member.roles] or [m for m in found if m.control_plane]
    return fronts[0].ports.get(API_BINDING) if fronts else None


def published_api(engine: Engine, cluster: str) -> tuple[str, int] | None:
    """Where the controller reaches the API server: through the balancer if there is one."""
    return published_by(containers(engine, cluster))


def point_balancer(engine: Engine, cluster: str) -> bool:
    """Have the API balancer, if there is one, use the control-plane containers that exist."""
    found = containers(engine, cluster)
    servers = [f"{member.address}:{API_PORT}" for member in found if member.control_plane]
    return any(
        configure_proxy(engine, m.name, API_PORT, servers, True, m.running) for m in found if API_BALANCER in m.roles
    )


def start_all(engine: Engine, cluster: str) -> list[str]:
    """Start what is not running, and return its names."""
    idle = [member for member in containers(engine, cluster) if not member.running]
    side_by_side(lambda member: start(engine, member.name, member.control_plane or member.worker), idle)
    return [member.name for member in idle]


def authority(engine: Engine, cluster: str) -> str | None:
    """The fingerprint of the cluster's CA, if it has one yet."""
    for member in members(engine, cluster):
        if certificate := engine.read_file(member.name, "/etc/kubernetes/pki/ca.crt"):
            return fingerprint(certificate)
    return None
