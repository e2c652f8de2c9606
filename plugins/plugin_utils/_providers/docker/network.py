"""A cluster's Docker network. Addresses on it are fixed, because certificates and etcd hold them."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Sequence
from ipaddress import IPv4Network, ip_network

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import check_format
from ..._libraries import requires
from ..cache import locked
from .engine import Engine
from .members import CLUSTER, FORMAT, PREFIX, labels, network_name

_GATEWAY_MODE, _UNPROTECTED = "com.docker.network.bridge.gateway_mode_ipv4", "nat-unprotected"
#: The first Docker that has that mode, and that without it drops what other machines send straight to a container.
_FILTERS = 28


@dataclasses.dataclass(frozen=True)
class Network:
    """The first half is for nodes, and the third quarter for LoadBalancer Services.

    Docker gives out the last quarter from its start, and tunnels take up to half of it from its end.
    """

    name: str
    subnet: IPv4Network
    #: What the cluster was created with, by variable.
    settings: Mapping[str, str]
    is_unprotected: bool = False

    @property
    def api_balancer(self) -> str:
        return str(self.subnet[2])

    @property
    def node_addresses(self) -> IPv4Network:
        return next(self.subnet.subnets(1))

    @property
    def service_addresses(self) -> IPv4Network:
        return list(self.subnet.subnets(2))[2]

    @property
    def gateway(self) -> str:
        """That of the tunnels' container."""
        return str(self.subnet[-2])

    @property
    def tunnel_addresses(self) -> Iterator[str]:
        return (str(self.subnet[-index]) for index in range(3, self.subnet.num_addresses // 8 + 1))

    def free_address(self, taken: Collection[str]) -> str:
        for index in range(3, self.subnet.num_addresses // 2):
            if str(self.subnet[index]) not in taken:
                return str(self.subnet[index])
        raise StowageError(f"The network {self.name} ({self.subnet}) has no room for another node.")


def find(engine: Engine, cluster: str) -> Network | None:
    """The cluster's network. Somebody else's, under its name, is an error."""
    name = network_name(cluster)
    with engine.errors("list networks"):
        found = next((network for network in engine.api.networks(names=[name]) if network["Name"] == name), None)
    if not found:
        return None
    marks = found["Labels"] or {}
    if marks.get(CLUSTER) != cluster:
        raise StowageError(f"The Docker network {name} is not this cluster's. Choose another cluster_name.")
    check_format(marks.get(FORMAT), f"The Docker network {name}")
    settings = {key.removeprefix(PREFIX): value for key, value in marks.items()}
    is_unprotected = (found.get("Options") or {}).get(_GATEWAY_MODE) == _UNPROTECTED
    return Network(name, IPv4Network(found["IPAM"]["Config"][0]["Subnet"]), settings, is_unprotected)


def guests(engine: Engine, network: Network) -> dict[str, str]:
    """The containers that run on it, by address."""
    with engine.errors(f"look into the network {network.name}"):
        found = (engine.api.inspect_network(network.name)["Containers"] or {}).values()
    return {each["IPv4Address"].partition("/")[0]: each["Name"] for each in found}


def _filters(engine: Engine) -> bool:
    major = engine.info["ServerVersion"].partition(".")[0]
    return major.isdecimal() and int(major) >= _FILTERS


def keeps_outsiders_out(engine: Engine, network: Network) -> bool:
    return _filters(engine) and not network.is_unprotected


def create(
    engine: Engine,
    cluster: str,
    wanted: IPv4Network | None,
    avoid: Sequence[IPv4Network],
    settings: Mapping[str, str],
    has_outsiders: bool,
) -> Network:
    """HAS_OUTSIDERS says that it has workers on other machines, which must reach the nodes' ports."""
    with requires("docker"):
        from docker.types import IPAMConfig, IPAMPool

    name, options = network_name(cluster), {_GATEWAY_MODE: _UNPROTECTED} if has_outsiders and _filters(engine) else {}
    with locked("network"), engine.errors(f"create the network {name}"):
        subnet = wanted or _free_subnet(engine, cluster, avoid)
        pool = IPAMPool(str(subnet), iprange=str(list(subnet.subnets(2))[3]), gateway=str(subnet[1]))
        # Not internal, even when offline: Docker's rules for that would cut the published ports too.
        engine.api.create_network(
            name,
            options=options,
            ipam=IPAMConfig(pool_configs=[pool]),
            labels=labels(cluster, **settings),
            check_duplicate=True,
        )
    return Network(name, subnet, settings, bool(options))


def _free_subnet(engine: Engine, cluster: str, avoid: Sequence[IPv4Network]) -> IPv4Network:
    """Docker knows the host's routes and pools, but gives fixed addresses only in a subnet that we name."""
    trials: list[str] = []
    try:
        while True:
            trial = engine.api.create_network(f"{network_name(cluster)}.trial{len(trials)}", labels=labels(cluster))
            trials.append(trial["Id"])
            subnet = ip_network(engine.api.inspect_network(trial["Id"])["IPAM"]["Config"][0]["Subnet"])
            if isinstance(subnet, IPv4Network) and not any(subnet.overlaps(other) for other in avoid):
                return subnet
    finally:
        for identifier in trials:
            engine.api.remove_network(identifier)
