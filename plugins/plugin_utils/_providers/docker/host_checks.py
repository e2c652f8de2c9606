"""Whether the engine's machine can take the containers that are about to be made."""

from __future__ import annotations

import errno
import os
import socket
from collections.abc import Collection, Mapping
from pathlib import Path

from ....module_utils._base.errors import StowageError
from ..._text.names import near_paths
from .engine import Engine
from .gateway import gateway_name
from .members import CLUSTER
from .network import Network, guests
from .node_spec import NodeSpec, Port

# A node with its pods uses up to this many, and the host's own programs need some too.
_INSTANCES_A_NODE, _INSTANCES_FOR_HOST = 24, 32
_WATCHES = 65536


def inotify_problem(nodes: int, instances: int, watches: int) -> str:
    """Nodes share the limits of the host's root user. Past them, systemd and the kubelet fail in obscure ways."""
    needed = nodes * _INSTANCES_A_NODE + _INSTANCES_FOR_HOST
    fixes = [f"fs.inotify.max_user_instances={max(512, needed)}"] if instances < needed else []
    if watches < _WATCHES:
        fixes.append("fs.inotify.max_user_watches=524288")
    if not fixes:
        return ""
    return (
        f"This machine's inotify limits ({instances} instances, {watches} watches) are too low for {nodes} nodes. "
        f"Raise them with `sudo sysctl {' '.join(fixes)}`, and keep that in /etc/sysctl.d."
    )


def check_inotify(nodes: int) -> str:
    limits = (int(Path(f"/proc/sys/fs/inotify/max_user_{name}").read_text()) for name in ("instances", "watches"))
    return inotify_problem(nodes, *limits)


def check_engine(engine: Engine) -> None:
    if engine.info["OSType"] != "linux":
        raise StowageError(f"Docker at {engine.host} runs {engine.info['OSType']} containers. Nodes need Linux ones.")
    if any("rootless" in option or "userns" in option for option in engine.info.get("SecurityOptions") or []):
        raise StowageError(f"Docker at {engine.host} is rootless or remaps users, and a kubelet cannot run in that.")


def check_names(engine: Engine, cluster: str, names: Collection[str]) -> None:
    for found in engine.api.containers(all=True):
        owner = (found["Labels"] or {}).get(CLUSTER)
        for name in {name.lstrip("/") for name in found["Names"]} & set(names):
            if owner != cluster:
                whose = f'belongs to the cluster "{owner}"' if owner else "is somebody else's"
                raise StowageError(f"The name {name} is taken by a container that {whose}. Choose another name.")


def check_gateway(engine: Engine, cluster: str, network: Network) -> None:
    """For one that is yet to be made."""
    name = gateway_name(cluster)
    if any(f"/{name}" in found["Names"] for found in engine.api.containers(all=True)):
        raise StowageError(f"The tunnels' container needs the name {name}, which another container has. Rename that.")
    if other := guests(engine, network).get(network.gateway):
        raise StowageError(f"The tunnels' container needs the address {network.gateway}. Take {other} off it.")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _port_problem(port: Port) -> str:
    kind = socket.SOCK_DGRAM if port.inside.endswith("udp") else socket.SOCK_STREAM
    with socket.socket(type=kind) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, kind == socket.SOCK_STREAM)
        try:
            probe.bind((port.address, port.outside))
        except OSError as error:
            # The engine may bind low ports where this user may not.
            return {errno.EADDRINUSE: "is in use", errno.EACCES: ""}.get(error.errno or 0, "is not on this machine")
    return ""


def check_specs(engine: Engine, specs: Mapping[str, NodeSpec]) -> None:
    claimed: dict[Port, str] = {}
    for node, spec in specs.items():
        for port in spec.ports:
            where = f"{node}: the port {port.address}:{port.outside}"
            for other in filter(port.clashes_with, claimed):
                raise StowageError(f"{where} is also published for {claimed[other]}. Give each node its own.")
            claimed[port] = node
            if engine.shares_kernel and (problem := _port_problem(port)):
                raise StowageError(f"{where} {problem}. Choose another.")
        for source, _, _ in spec.mounts if engine.host.startswith("unix://") else ():
            if not os.path.exists(source):
                raise StowageError(f"{node}: the mount source {source} does not exist.{near_paths(source)}")
