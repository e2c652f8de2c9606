"""Bringing a cluster's containers in line with the inventory. All that can be refused is refused in the constructor."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Mapping
from ipaddress import IPv4Address, IPv4Network

from ....module_utils._base.errors import StowageError
from ..._cluster.settings import Settings, parse_range, resolve
from ..._providers.docker import containers, host_checks, members, network
from ..._providers.docker.cluster import API_BINDING, balancer_name, published_by
from ..._providers.docker.node_spec import NodeSpec, Port
from ..._run.target import Node, Target
from ..._run.variables import Variables
from .container_options import read_spec
from .tunnels import clashes, ranges_of


class Provision:
    def __init__(
        self,
        target: Target,
        variables: Variables,
        variables_of: Callable[[str], Variables],
        tunnelled: Mapping[str, Mapping[str, str]],
    ) -> None:
        """TUNNELLED are the hosts behind a tunnel, each with the ranges that it needs for itself."""
        self.target, self.engine = target, target.docker
        host_checks.check_engine(self.engine)
        self.network = network.find(self.engine, target.name)
        stored = Settings.from_labels(self.network.settings) if self.network else None
        self.settings = resolve(target.name, variables, self.engine.info["Architecture"], stored)
        self.ranges = [IPv4Network(self.settings.kube_pods_subnet), IPv4Network(self.settings.kube_service_addresses)]
        self.subnet = self._subnet(variables["container_subnet"])
        self.theirs = [IPv4Network(each) for networks in tunnelled.values() for each in networks]
        ranges = ranges_of(self.settings, self.network.subnet if self.network else self.subnet)
        if problems := [each for host, networks in tunnelled.items() for each in clashes(host, networks, ranges)]:
            raise StowageError("\n".join(problems))
        self.found = {member.name: member for member in members.containers(self.engine, target.name)}
        self.missing = [node for node in target.containers if node.name not in self.found]
        balancer = balancer_name(target.name)
        self.needs_balancer = len(target.control_plane) > 1 and balancer not in self.found
        names = [node.name for node in target.containers]
        if balancer in names:
            raise StowageError(f"The name {balancer} is kept for the cluster's HAProxy. Rename that node.")
        host_checks.check_names(self.engine, target.name, [*names, balancer] if self.needs_balancer else names)
        for node in target.containers:
            if node.name in self.found:
                self._check_unchanged(node, variables_of(node.name))

        self.specs = {node.name: read_spec(node.name, variables_of(node.name)) for node in self.missing}
        current = published_by(self.found.values())
        self.api_port = self._api_port(variables, current)
        published = {} if current else {"the API server": NodeSpec({}, [], [self.api_port])}
        host_checks.check_specs(self.engine, {**published, **self.specs})
        self.has_outsiders = len(target.containers) + len(tunnelled) < len(target.nodes)
        self.warnings = []
        if self.network and self.has_outsiders and network.keeps_outsiders_out(self.engine, self.network):
            self.warnings.append(
                f"Docker drops packets from other machines to the network {self.network.name}, which was made for a "
                "cluster with no SSH workers. If they get no answer, create the cluster anew with them listed."
            )
        if self.missing and self.engine.shares_kernel:
            nodes = len(self.missing) + sum(member.running for member in members.members(self.engine))
            self.warnings += filter(None, [host_checks.check_inotify(nodes)])

    @property
    def idle(self) -> list[str]:
        return [name for name, member in self.found.items() if not member.running]

    def _check_unchanged(self, node: Node, variables: Variables) -> None:
        member = self.found[node.name]
        fingerprints = read_spec(node.name, variables).fingerprints()
        changed = [
            name
            for name, value in fingerprints.items()
            if variables.given(name) is not None and member.label(name) != value
        ]
        if member.control_plane != node.control_plane:
            changed.append("its role")
        if changed:
            raise StowageError(
                f"{node.name}: changing {' and '.join(changed)} needs a new container, and the node's data would go "
                f"with the old one. To replace it, run remove_node.yml with -e stowage_node={node.name}, "
                "then site.yml. For the only control-plane node, run destroy.yml."
            )

    def _api_port(self, variables: Variables, current: tuple[str, int] | None) -> Port:
        address, port = variables.given("container_api_address"), variables.given("container_api_port")
        try:
            IPv4Address(address or "127.0.0.1")
        except ValueError as error:
            raise StowageError(f"container_api_address must be an IPv4 address: {error}.") from error
        if port is not None and not 0 < port < 65536:
            raise StowageError(f"container_api_port is {port}, and must be from 1 to 65535.")
        if not current:
            return Port(address or variables["container_api_address"], port or host_checks.free_port(), API_BINDING)
        in_use = [current, *(member.ports.get(API_BINDING) for member in self.found.values() if member.control_plane)]
        if not any(bound and (address or bound[0], port or bound[1]) == bound for bound in in_use):
            raise StowageError(
                f"The API server is published on {current[0]}:{current[1]}, and changing that needs a new container. "
                "Run destroy.yml and then site.yml, or leave container_api_address and container_api_port as they were."
            )
        return Port(current[0], host_checks.free_port(), API_BINDING)

    def _subnet(self, text: str | None) -> IPv4Network | None:
        if text is None:
            return None
        subnet = IPv4Network(parse_range("container_subnet", text, 25))
        if self.network and self.network.subnet != subnet:
            raise StowageError(
                f"The cluster's network is {self.network.subnet}, and container_subnet cannot change it."
            )
        for other in self.ranges:
            if subnet.overlaps(other):
                raise StowageError(f"container_subnet {subnet} overlaps the cluster's range {other}. Choose another.")
        return subnet

    def create(self, base_image: str, node_image: str, version: str) -> None:
        marks = {**self.settings.to_labels(), "cluster": self.target.name}
        own = self.network or network.create(
            self.engine, self.target.name, self.subnet, [*self.ranges, *self.theirs], marks, self.has_outsiders
        )
        if self.needs_balancer:
            name, marks = balancer_name(self.target.name), {"role": members.API_BALANCER}
            containers.create_proxy(self.engine, name, base_image, own, own.api_balancer, self.api_port, marks)
        taken = {member.address for member in self.found.values()}
        addresses = {}
        for node in self.missing:
            addresses[node.name] = own.free_address(taken)
            taken.add(addresses[node.name])

        def create_node(node: Node) -> None:
            spec = self.specs[node.name]
            roles = itertools.compress((members.CONTROL_PLANE, members.WORKER), (node.control_plane, node.worker))
            marks = {"role": ",".join(roles), "version": version, **spec.fingerprints()}
            if node.control_plane and len(self.target.control_plane) == 1:
                spec = dataclasses.replace(spec, ports=[self.api_port, *spec.ports])  # First: that is the one we find.
            containers.create_node(self.engine, node.name, node_image, own, addresses[node.name], spec, marks)

        containers.side_by_side(create_node, self.missing)
