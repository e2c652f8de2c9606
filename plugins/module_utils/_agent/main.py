"""Starts the jobs that /etc/stowage/agent.json asks for."""

from __future__ import annotations

import logging
import sys
import threading
from pathlib import Path
from typing import cast

from .._base.files import load_record
from .._base.system import attempt
from .._kube.api import NODES
from .._kube.objects import KubeObject
from . import dns_relay
from .config import AgentConfig
from .endpoint import Endpoint
from .load_balancer import LoadBalancer
from .loop import forever
from .mirror import Mirror, internal_address
from .peers import Peers
from .pod_network import PodNetwork
from .systemd import tell_ready
from .volumes import Volumes


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    config = cast(AgentConfig, load_record(Path(sys.argv[1])) or {})
    name, address = config["node"], config["address"]
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    endpoint = Endpoint(config["endpoint"], config["api_servers"], address) if config["endpoint"] else None
    if endpoint:
        endpoint.steer()
        forever("endpoint", endpoint.steer, 1)
    if config["dns_relay"]:
        dns_relay.serve(address, config["dns_upstream"])
    network = PodNetwork(name, address, config["pod_subnet"]) if config["pod_network"] else None
    tell_ready()

    admitted: set[str] = set()

    def nodes_changed(nodes: list[KubeObject]) -> None:
        if endpoint:
            endpoint.learn(nodes)
        if network:
            network.connect(nodes)
        for other in {internal_address(node) for node in nodes} - admitted - {""} if config["node_subnet"] else ():
            attempt(["nft", "add", "element", "ip", "stowage_fence", "outside", f"{{ {other} }}"])
            admitted.add(other)

    nodes = Mirror(NODES, nodes_changed)
    if config["node_subnet"]:
        peers = Peers(name, nodes, config["node_subnet"])
        if config["load_balancer_range"]:
            forever("load balancer", LoadBalancer(peers, address, config["load_balancer_range"]).step, 0.5)
        if config["volumes"]:
            forever("volumes", Volumes(peers).step, 0.5)
    threading.Event().wait()


if __name__ == "__main__":
    main()
