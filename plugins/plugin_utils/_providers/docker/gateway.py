"""The container that holds the cluster's end of the tunnels. Its settings are the list of the outside workers."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils._agent.tunnel import CONFIG, DEVICE, REPORT, Peer, TunnelConfig, TunnelReport
from ....module_utils._base.deadlines import spoken, stretched
from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import FORMAT_VERSION, check_format
from ....module_utils._base.system import poll, tail
from . import containers, members
from .engine import Engine
from .network import Network

_SECONDS = 30
_KNOCK = """import socket, sys
link = socket.socket()
link.settimeout(float(sys.argv[3]))
print(link.connect_ex((sys.argv[1], int(sys.argv[2]))))
"""


@dataclasses.dataclass(frozen=True)
class Gateway:
    name: str
    running: bool
    #: None if the run that created the container stopped right then.
    config: TunnelConfig | None
    report: TunnelReport | None

    @property
    def peers(self) -> dict[str, Peer]:
        return self.config["peers"] if self.config else {}

    @property
    def public_key(self) -> str:
        return self.report["public_key"] if self.report else ""


def gateway_name(cluster: str) -> str:
    return f"{cluster}-tunnel"


def _record(engine: Engine, name: str, path: Path) -> Any:
    content = engine.read_file(name, str(path))
    try:
        found = json.loads(content) if content else None
    except ValueError as error:
        raise StowageError(
            f"{path} in the container {name} is damaged. Remove that container, and run site.yml with an inventory "
            "that has every outside worker."
        ) from error
    if found:
        check_format(found.pop("format_version", None), f"{path} in {name}")
    return found


def find(engine: Engine | None, cluster: str) -> Gateway | None:
    """It need not be running."""
    if not (engine and (found := members.containers(engine, cluster, members.GATEWAY))):
        return None
    name = found[0].name
    return Gateway(name, found[0].running, _record(engine, name, CONFIG), _record(engine, name, REPORT))


def _configure(engine: Engine, name: str, config: TunnelConfig) -> None:
    text = json.dumps({**config, "format_version": FORMAT_VERSION}, indent=2)
    engine.write_files(name, {str(CONFIG): (text.encode(), 0o644)})


def _wait_for(engine: Engine, name: str, peers: Mapping[str, Peer]) -> str:
    """Until those are in force. Return the gateway's public key."""

    def public_key() -> str:
        report = _record(engine, name, REPORT)
        return str(report["public_key"]) if report and report["peers"] == peers else ""

    if key := poll(public_key, _SECONDS, 0.1):
        return key
    with engine.errors(f"read the log of {name}"):
        log = tail(engine.api.logs(name, tail=15).decode(errors="replace"))
    raise StowageError(f"{name} has not set up the tunnel in {spoken(_SECONDS)}. It logged:\n{log}")


def admit(
    engine: Engine, own: Network, image: str, program: Mapping[str, bytes], node: str, peer: Peer
) -> tuple[str, bool]:
    """Have the gateway dial NODE. Return its public key, and whether anything changed.

    If there is none yet, it is made from IMAGE. PROGRAM is the files that it runs.
    """
    cluster = own.settings["cluster"]
    name, found = gateway_name(cluster), find(engine, cluster)
    peers = {**(found.peers if found else {}), node: peer}
    for other, its in peers.items():
        if other != node and its["behind"] == peer["behind"]:
            raise StowageError(f"Another run has given the address of {node} to {other} meanwhile.")
    if not found:
        containers.create_gateway(engine, name, image, own, {"role": members.GATEWAY})
    config = TunnelConfig(
        address=own.gateway, subnet=str(own.subnet), pod_subnet=own.settings["kube_pods_subnet"], port=None, peers=peers
    )
    is_running, is_reconfigured = bool(found and found.running), not found or found.config != config
    if is_reconfigured:
        _configure(engine, name, config)
    if stale := {
        path: (content, 0o644) for path, content in program.items() if engine.read_file(name, path) != content
    }:
        containers.stop(engine, name)  # First, so that a run which is cut short leaves it to be started.
        engine.write_files(name, stale)
    if stale or not is_running:
        containers.start(engine, name, False)
    return _wait_for(engine, name, peers), is_reconfigured or bool(stale) or not is_running


def is_talking_to(engine: Engine, cluster: str, node: str, endpoint: str) -> bool:
    """Whether NODE's packets come from there. It must have sent one since it was given that endpoint."""
    listed = _output(engine, cluster, "wg", "show", DEVICE, "endpoints").splitlines()
    found = find(engine, cluster)
    return found is not None and [found.peers[node]["public_key"], endpoint] in map(str.split, listed)


def reaches(engine: Engine, cluster: str, address: str, port: int) -> bool:
    """Being refused is fine: nothing need listen yet."""
    said = _output(engine, cluster, "python3", "-c", _KNOCK, address, str(port), str(stretched(10)))
    return said.strip() in ("0", "111")  # Linux's ECONNREFUSED.


def _output(engine: Engine, cluster: str, *command: str) -> str:
    with engine.errors(f"run {command[0]} in {gateway_name(cluster)}"):
        return str(engine.api.exec_start(engine.api.exec_create(gateway_name(cluster), command)["Id"]).decode())


def dismiss(engine: Engine, found: Gateway, node: str) -> None:
    """The gateway goes with its last worker."""
    peers = {name: peer for name, peer in found.peers.items() if name != node}
    if not (peers and found.config):
        containers.remove(engine, found.name)
        return
    _configure(engine, found.name, {**found.config, "peers": peers})
    if found.running:
        _wait_for(engine, found.name, peers)
