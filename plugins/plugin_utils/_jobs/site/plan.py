"""From the hosts' facts and the options to what each host is to do."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._agent.volumes import PROVISIONER
from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import encoded
from ....module_utils._host.addons import Addons, Marks
from ....module_utils._host.reach import Port
from ....module_utils._host.readiness import Check
from ....module_utils._host.setup import Setup
from ....module_utils._kube.record import RolloutRecord
from ..._cluster import cluster_configuration, policy_flags
from ..._cluster.cluster_configuration import location_in, render
from ..._cluster.location import DEFAULT_LOCATION
from ..._cluster.settings import Settings
from ..._providers.docker.network import Network
from ..._version import Version
from . import kubeadm_config, preflight
from .node_setup import Cluster, node_setup
from .preflight import Host

_PEERS_TRIED = 8


@dataclasses.dataclass(frozen=True)
class Options:
    settings: Settings
    version: Version
    #: What to lay over kubeadm's documents when the cluster is created, and a digest of that.
    cluster_configuration: object
    kubelet_configuration: object
    proxy_configuration: object
    creation_digest: str
    #: The file that a new cluster's scheduler starts with, if it needs one.
    scheduler_file: bytes | None
    patches: Mapping[str, bytes]
    network_manifests: dict[str, str]
    has_storage_class: bool
    has_routes: bool = False
    #: Whether the user's scheduler_config_file sets any.
    has_lease_timings: bool = False
    #: That of the node which founds the cluster.
    init_configuration: object = None


class Init(NamedTuple):
    config: str
    files: dict[str, str]
    record: RolloutRecord | None


@dataclasses.dataclass(frozen=True)
class NodePlan:
    host: Host
    setup: Setup
    #: Its JoinConfiguration, if it is to join.
    join: Collection[str] | None
    #: What it must reach, each with its host.
    ports: list[tuple[str, Port]]
    #: Its address and port, if others are to try the pod network's or the tunnel's port on it.
    echo: tuple[str, int] | None


@dataclasses.dataclass(frozen=True)
class Plan:
    settings: Settings
    version: Version
    lead: str
    init: Init | None
    joiners: list[str]
    #: By the nodes' names.
    marks: dict[str, Marks]
    scheduler_file: str | None
    addons: Addons
    has_network: bool
    dns: dict[str, str]
    #: kubeadm-config's text now and with the flags for routes, if a running cluster is to get them.
    for_routes: tuple[str, str] | None = None


def check_of(plan: Plan, node: str) -> Check | None:
    """How to see that the node works. Each tries the pod network to the next few."""
    names = list(plan.marks)
    at = names.index(node)
    peers = names[at + 1 :] + names[:at] if plan.settings.kube_network_plugin == "builtin" else []
    return Check(name=node, peers=peers[:_PEERS_TRIED], dns=plan.dns) if plan.has_network else None


def find_lead(hosts: Sequence[Host]) -> Host:
    """The control-plane node that speaks for the cluster, or that will found it."""
    candidates = [host for host in hosts if host.node.control_plane]
    lead = min(candidates, key=lambda host: ("cluster" not in host.facts, not host.is_member, not host.has_begun))
    if lead.is_foreign:  # Its inventory has another installer's settings, and an error about those would mislead.
        raise StowageError("\n".join(f"{host.node.name}: {preflight.FOREIGN}." for host in hosts if host.is_foreign))
    if lead.is_member and "cluster" not in lead.facts and lead.facts["joined"]:
        raise StowageError(
            f"{lead.node.name} cannot use the API server: {lead.facts.get('api_error', 'it has no admin.conf')}."
        )
    return lead


def check_hosts(hosts: Sequence[Host], lead: Host, settings: Settings) -> None:
    problems = preflight.problems(hosts, settings, lead.facts["cluster"]["nodes"] if "cluster" in lead.facts else {})
    if not lead.has_begun and (joined := [host.node.name for host in hosts if host.has_begun]) and not problems:
        problems.append(f"{', '.join(joined)} belong to a cluster of which the inventory lists no control-plane node.")
    if problems:
        raise StowageError("\n".join(problems))


def running_version(lead: Host, of_containers: Version | None) -> Version | None:
    if "cluster" in lead.facts:
        return Version.parse(cluster_configuration.read(lead.facts["cluster"]["configuration"])["kubernetesVersion"])
    recorded = lead.record.get("version") if lead.has_begun else None
    return of_containers or (Version.parse(recorded) if recorded else None)


def _init(cluster: Cluster, lead: Host, options: Options) -> Init:
    in_containers = any(host.facts["is_container"] for host in cluster.hosts)
    config = render(
        kubeadm_config.init_configuration(lead, cluster.version, options.init_configuration, bool(cluster.patches)),
        cluster.configuration,
        kubeadm_config.kubelet_configuration(in_containers, options.kubelet_configuration),
        kubeadm_config.proxy_configuration(in_containers, options.proxy_configuration),
    )
    if options.scheduler_file is None:
        return Init(config, {}, None)
    record = RolloutRecord(change=None, proved_by="creation", persisted=True)
    return Init(config, {DEFAULT_LOCATION.on_node: encoded(options.scheduler_file)}, record)


def _node_plan(host: Host, cluster: Cluster, lead: Host, options: Options) -> NodePlan:
    setup, join = node_setup(host, cluster), None
    if not host.has_begun:
        setup["record"] |= {"version": str(cluster.version), "created_with": options.creation_digest}
    if not host.is_member and host is not lead:
        extra = host.options.join_configuration
        join = kubeadm_config.join_configuration(host, cluster.version, extra, bool(cluster.patches))
    ports = [
        (other.node.name, Port(address=other.address, port=port, protocol=protocol))
        for other, port, protocol in preflight.ports_to_reach(host, cluster.hosts, cluster.settings)
    ]
    return NodePlan(host, setup, join, ports, preflight.echo(host, cluster.settings))


def plan_cluster(
    hosts: Sequence[Host], lead: Host, options: Options, network: Network | None, published: str | None
) -> tuple[Plan, list[NodePlan]]:
    """NETWORK is that of the containers, if there are any, and PUBLISHED the address at which they offer the API."""
    settings, version = options.settings, options.version
    if "cluster" in lead.facts:
        old = lead.facts["cluster"]["configuration"] or ""
        new = policy_flags.in_configuration(old, version) if options.has_routes else old
        configuration, for_routes = cluster_configuration.read(old), None if new == old else (old, new)
    else:
        names = ["localhost", "127.0.0.1", network and network.api_balancer, published]
        configuration = kubeadm_config.cluster_configuration(
            settings,
            version,
            [name for name in dict.fromkeys(names) if isinstance(name, str) and name not in ("", "0.0.0.0")],
            kubeadm_config.overlay(kubeadm_config.LOCAL if network else {}, options.cluster_configuration),
            has_scheduler_file=options.scheduler_file is not None,
            has_lease_timings=options.has_lease_timings,
        )
        for_routes = None
        if options.has_routes:
            policy_flags.add_to(configuration, version)
    cluster = Cluster(settings, version, configuration, hosts, network, options.patches)
    nodes = [_node_plan(host, cluster, lead, options) for host in hosts]
    location = location_in(render(configuration))[0]
    plan = Plan(
        settings=settings,
        version=version,
        lead=lead.node.name,
        init=None if lead.is_member else _init(cluster, lead, options),
        joiners=[node.host.node.name for node in nodes if node.join],
        marks={host.name: {"labels": host.options.labels, "taints": host.options.taints} for host in hosts},
        scheduler_file=location.on_node if location else None,
        addons={
            "agent_reads": ["nodes", *(("persistentvolumeclaims", "persistentvolumes", "services") if network else ())],
            "provisioner": PROVISIONER if network and options.has_storage_class else None,
            "manifests": options.network_manifests,
        },
        has_network=settings.kube_network_plugin == "builtin" or bool(options.network_manifests),
        dns={"server": settings.dns_address, "name": f"kubernetes.default.svc.{cluster.dns_domain}"},
        for_routes=for_routes,
    )
    return plan, nodes
