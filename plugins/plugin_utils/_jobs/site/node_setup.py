"""Everything that one host is to be given before kubeadm runs on it."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence

from ....module_utils._agent.config import AgentConfig
from ....module_utils._agent.tunnel import Peer, TunnelConfig
from ....module_utils._host.membership import NodeRecord
from ....module_utils._host.setup import Setup
from ..._cluster.cluster_configuration import ClusterConfiguration, render
from ..._cluster.images import pause_image, proxy_environment
from ..._cluster.settings import Settings
from ..._providers.docker.network import Network
from ..._version import Version
from . import node_files
from .distributions import DISTRIBUTIONS
from .kubeadm_config import PATCHES
from .node_files import File
from .preflight import Host


@dataclasses.dataclass(frozen=True)
class Cluster:
    """What all nodes' set-ups have in common."""

    settings: Settings
    version: Version
    configuration: ClusterConfiguration
    hosts: Sequence[Host]
    network: Network | None
    patches: Mapping[str, bytes]

    @property
    def dns_domain(self) -> str:
        return self.configuration.get("networking", {}).get("dnsDomain", "cluster.local")


def _environment(host: Host, cluster: Cluster) -> dict[str, str]:
    settings = cluster.settings
    direct = ["localhost", "127.0.0.1", ".svc", f".{cluster.dns_domain}", settings.endpoint.rpartition(":")[0]]
    direct += [settings.kube_pods_subnet, settings.kube_service_addresses]
    direct += [str(cluster.network.subnet)] if cluster.network else []
    # Only those that this node talks to, so that a new worker does not restart every node's containerd.
    direct += [
        part
        for other in cluster.hosts
        if other.node.control_plane or other is host
        for part in (other.name, other.address)
    ]
    return proxy_environment(host.options.proxies, direct)


def _loopback_resolver(host: Host) -> str | None:
    """The host's resolver, if pods cannot use it and there is no other."""
    servers = host.facts["nameservers"] or ["127.0.0.1"]
    return servers[0] if not host.facts["resolved"] and servers[0].startswith("127.") else None


def _kubelet_arguments(host: Host, relayed: bool) -> list[str]:
    arguments = [f"--node-ip={host.address}"]
    if relayed or host.facts["resolved"]:
        arguments.append(f"--resolv-conf={node_files.RESOLV_CONF if relayed else '/run/systemd/resolve/resolv.conf'}")
    else:  # kubeadm copies the first node's setting to all.
        arguments.append("--resolv-conf=/etc/resolv.conf")
    if host.facts["is_container"]:
        arguments.append("--fail-swap-on=false")
    # The kubelet sees the whole machine. What is reserved, the scheduler does not count and pods do not get.
    reserved = []
    if host.options.millicores:
        reserved.append(f"cpu={host.facts['cpus'] * 1000 - host.options.millicores}m")
    if host.options.memory:
        reserved.append(f"memory={host.facts['memory'] - host.options.memory}")
    if reserved:
        arguments.append(f"--system-reserved={','.join(reserved)}")
    return arguments + host.options.kubelet_args


def tunnel_config(host: Host, network: Network, gateway_key: str) -> TunnelConfig:
    """Pods' packets travel inside those of their nodes, so the tunnel admits only the Docker network."""
    assert host.options.tunnel
    return {
        "address": host.address,
        "subnet": str(network.subnet),
        "pod_subnet": network.settings["kube_pods_subnet"],
        "port": host.options.tunnel.port,
        "peers": {"gateway": Peer(public_key=gateway_key, behind=str(network.subnet), endpoint=None)},
    }


def node_setup(host: Host, cluster: Cluster) -> Setup:
    settings, network, in_container = cluster.settings, cluster.network, host.facts["is_container"]
    distribution = DISTRIBUTIONS[host.facts["distribution"]]
    environment = _environment(host, cluster)
    offline = settings.container_offline and in_container
    pause = pause_image(settings.kube_image_repo)
    resolver = _loopback_resolver(host)
    local = network if host.node.container else None
    # Those for joining. The agent follows the cluster from then on, so a member's list need never change.
    api_servers = host.record.get("api_servers") if host.is_member else None
    api_servers = api_servers or [other.address for other in cluster.hosts if other.node.control_plane]
    agent: AgentConfig = {
        "node": host.name,
        "address": host.address,
        "pod_network": settings.kube_network_plugin == "builtin",
        "pod_subnet": settings.kube_pods_subnet,
        "endpoint": None if settings.loadbalancer_apiserver else settings.builtin_endpoint,
        "api_servers": api_servers,
        "dns_relay": bool(resolver or offline),
        "dns_upstream": None if offline else resolver,
        "node_subnet": str(local.node_addresses) if local else None,
        "load_balancer_range": str(local.service_addresses) if local and host.options.has_load_balancer else None,
        "volumes": bool(local),
    }
    files = {
        **node_files.containerd_files(pause, in_container, host.options.registry_mirrors),
        **node_files.kubelet_files(_kubelet_arguments(host, agent["dns_relay"])),
        **node_files.proxy_files(environment),
        **node_files.agent_files(host.facts["python"], agent, bool(host.options.tunnel)),
        **(node_files.tunnel_files(host.facts["python"]) if host.options.tunnel else {}),
        **({} if in_container else node_files.kernel_files()),
        **({node_files.RESOLV_CONF: File(f"nameserver {host.address}\n")} if agent["dns_relay"] else {}),
        **{f"{PATCHES}/{name}": File(content, 0o600) for name, content in cluster.patches.items()},
    }
    record = NodeRecord(name=host.name, address=host.address, control_plane=host.node.control_plane)
    if host.options.tunnel:
        record["tunnel_port"] = host.options.tunnel.port
    is_built = settings.kube_source == "built"
    return {
        "record": {**record, "api_servers": api_servers, "cluster": settings.to_data()},
        "version": str(cluster.version),
        "packages": sorted({distribution.packages[name] for name in host.facts["missing"]}),
        "cni_package": distribution.cni_package,
        "cni_folder": distribution.cni_folder,
        "environment": environment,
        "files": {path: file.to_message() for path, file in files.items()},
        # A container's kernel and swap are its host's.
        "modules": [] if in_container else list(node_files.MODULES),
        "sysctls": {} if in_container else node_files.SYSCTLS,
        "swap_off": not in_container,
        "images": {
            "configuration": render(cluster.configuration),
            "extra": [pause, "docker.io/library/busybox:local"] if is_built else [pause],
            "control_plane": host.node.control_plane,
            "pull": not is_built,
            "environment": environment,
        },
    }
