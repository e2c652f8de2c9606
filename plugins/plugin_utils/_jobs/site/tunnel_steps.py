"""The parts of a build's steps that concern the workers behind a tunnel."""

from __future__ import annotations

import dataclasses
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address

from ....module_utils._agent.tunnel import CONFIG, Peer
from ....module_utils._base.deadlines import spoken
from ....module_utils._base.errors import StowageError
from ....module_utils._host import reach, tunnel
from ....module_utils._host.setup import Setup
from ..._cluster.settings import API_PORT, Settings
from ..._providers.docker import gateway, host_checks, images, network
from ..._providers.docker.network import Network
from ..._run.context import Context
from . import node_files, tunnels
from .node_options import Tunnel
from .node_setup import tunnel_config
from .preflight import KUBELET_PORT, Host
from .state import Build

_SECONDS = 60


def is_wanted(run: Context, host: str) -> bool:
    variables = run.vars_of(host)
    return not run.target.node(host).container and variables.is_set("node_tunnel") and bool(variables["node_tunnel"])


def read_tunnel(run: Context, host: str) -> Tunnel | None:
    """A name is looked up here, since the gateway of an offline cluster has no resolver."""
    if not is_wanted(run, host):
        return None
    variables = run.vars_of(host)
    port, name = variables["node_tunnel_port"], variables["node_tunnel_address"] or variables.ssh_host or host
    advice = "Set node_tunnel_address to the IPv4 address at which Docker's machine reaches it."
    if not 0 < port < 65536:
        raise StowageError(f"{host}: node_tunnel_port is {port}, and must be from 1 to 65535.")
    try:
        address = IPv4Address(min(socket.gethostbyname_ex(name)[2]))
    except (OSError, ValueError, TypeError) as error:
        raise StowageError(f"{host}: the controller finds no IPv4 address for {name!r}. {advice}") from error
    if address.is_loopback or address.is_unspecified or address.is_multicast:
        raise StowageError(f"{host}: a container cannot dial it at {address}. {advice}")
    return Tunnel(str(address), port)


def plan(
    run: Context, state: Build, hosts: Sequence[Host], lead: Host, settings: Settings, own: Network | None
) -> list[Host]:
    """Refuse what cannot work, and return the hosts with their tunnels' addresses."""
    target, problems = run.target, list[str]()
    if all(host.node.container for host in hosts):
        return list(hosts)
    found = state.gateway = gateway.find(target.engine, target.name)
    peers, nodes = found.peers if found else {}, lead.facts["cluster"]["nodes"] if "cluster" in lead.facts else {}
    if own:
        problems += tunnels.mixtures(hosts, own, peers, nodes)
        for name in (host.node.name for host in hosts if host.options.tunnel):
            problems += tunnels.clashes(name, state.networks[name], tunnels.ranges_of(settings, own.subnet))
    if problems := list(tunnels.misuses(hosts, own)) or problems:
        raise StowageError("\n".join(problems))
    if not (own and any(host.options.tunnel for host in hosts)):
        return list(hosts)
    if not found:
        host_checks.check_gateway(target.docker, target.name, own)
    used = {*network.guests(target.docker, own), *(each for node in nodes.values() for each in node["addresses"])}
    return tunnels.with_addresses(hosts, own, peers, used)


def fetch_image(run: Context, state: Build, hosts: Sequence[Host]) -> None:
    if any(host.options.tunnel for host in hosts) and not (state.gateway or run.check_mode):
        wanted, may_bootstrap = run.vars["container_base_image"], run.vars.given("container_base_image") is None
        base = images.base_image(run.target.docker, wanted, may_bootstrap, run.say)
        state.gateway_image = images.gateway_image(run.target.docker, base, run.say)


def try_port(run: Context, state: Build) -> None:
    """From the controller, which is behind the same NAT as a local engine."""
    mine = state.nodes[run.host]
    wanted = mine.host.options.tunnel
    if not (wanted and mine.echo):
        return
    if run.check_mode:
        run.warn("Check mode does not try a tunnel's UDP port: a new host would have to listen on it.")
    elif run.target.docker.host.startswith("unix://") and not reach.echoes(wanted.address, wanted.port):
        raise StowageError(
            f"The controller gets no answer from {run.host} at {wanted.endpoint}/udp in {spoken(reach.SECONDS)}. Open "
            "that port in the machine's firewall and its cloud's, or correct node_tunnel_address or node_tunnel_port."
        )


def _with_gateway(setup: Setup, host: Host, own: Network, public_key: str) -> Setup:
    file = node_files.tunnel_settings(tunnel_config(host, own, public_key))
    return {**setup, "files": {**setup["files"], str(CONFIG): file.to_message()}}


def _network(run: Context) -> Network:
    own = network.find(run.target.docker, run.target.name)
    if not own:
        raise StowageError("The cluster's Docker network has gone during this run.")
    return own


def compare(run: Context, state: Build) -> tuple[Setup, list[str]]:
    """In check mode: this host's set-up, and what would change on the gateway."""
    mine, found = state.nodes[run.host], state.gateway
    if not (wanted := mine.host.options.tunnel):
        return mine.setup, []
    peer = found.peers.get(mine.host.name) if found else None
    changes = [] if peer and peer["endpoint"] == wanted.endpoint else [f"have the gateway dial it at {wanted.endpoint}"]
    return _with_gateway(mine.setup, mine.host, _network(run), found.public_key if found else ""), changes


@dataclasses.dataclass(frozen=True)
class Opened:
    setup: Setup
    changed: bool = False


def _admit(run: Context, state: Build, own: Network, node: str, peer: Peer) -> tuple[str, bool]:
    program = {path: text.encode() for path, text in node_files.tunnel_program().items()}
    with state.turn("gateway"):
        return gateway.admit(run.target.docker, own, state.gateway_image, program, node, peer)


def exchange_keys(run: Context, state: Build) -> Opened:
    """Only public keys travel. This host's set-up is whole once it has the gateway's."""
    mine = state.nodes[run.host]
    host, wanted = mine.host, mine.host.options.tunnel
    if not wanted:
        return Opened(mine.setup)
    if not host.is_member:
        run.say(f"{run.host}: setting up the tunnel to {wanted.endpoint}")
    own, end = _network(run), run.on_node(tunnel.make_key, 3600)(mine.setup)
    peer = Peer(public_key=end["public_key"], behind=f"{host.address}/32", endpoint=wanted.endpoint)
    key, changed = _admit(run, state, own, host.name, peer)
    return Opened(_with_gateway(mine.setup, host, own, key), changed or end["changed"])


def _prove(run: Context, state: Build, host: Host, endpoint: str, has_moved: bool) -> None:
    engine, cluster = run.target.docker, run.target.name
    server = reach.Port(address=state.nodes[state.plan.lead].host.address, port=API_PORT, protocol="tcp")
    run.on_node(tunnel.wait_for_tunnel, 3 * _SECONDS)(server, endpoint, _SECONDS)
    # WireGuard follows a peer that calls from its old address, which would hide a wrong one until the next restart.
    if has_moved and not gateway.is_talking_to(engine, cluster, host.name, endpoint):
        raise StowageError(f"{run.host} does not answer at {endpoint}/udp. Correct node_tunnel_address.")
    if not gateway.reaches(engine, cluster, host.address, KUBELET_PORT):
        raise StowageError(
            f"{run.host}: the tunnel is up, but the machine's firewall drops what comes in through it. Have it accept "
            "everything on the interfaces stowage-wg and stowage0."
        )


def prove(run: Context, state: Build) -> None:
    """If a new endpoint does not work, the gateway goes back to the one that it had."""
    host, found = state.nodes[run.host].host, state.gateway
    if not (wanted := host.options.tunnel):
        return
    before = found.peers.get(host.name) if found and host.is_member else None
    moved = before if before and (before["endpoint"] or "").partition(":")[0] != wanted.address else None
    try:
        _prove(run, state, host, wanted.endpoint, bool(moved))
    except StowageError:
        if moved:
            port = f"{(moved['endpoint'] or '').partition(':')[0]}:{wanted.port}"  # The machine listens on the new one.
            _admit(run, state, _network(run), host.name, {**moved, "endpoint": port})
        raise
