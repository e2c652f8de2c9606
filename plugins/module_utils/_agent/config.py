"""What the controller tells a node's agent, in /etc/stowage/agent.json."""

from __future__ import annotations

from typing import Literal, TypedDict

#: Where its code is.
HOME = "/usr/local/lib/stowage"
#: It runs beside the agent on a worker behind a tunnel.
TUNNEL_SERVICE = "stowage-tunnel"


class AgentConfig(TypedDict):
    node: str
    address: str
    pod_network: bool
    pod_subnet: str
    #: The built-in API endpoint, if it is used, and the servers to try until the cluster has named its own.
    endpoint: str | None
    api_servers: list[str]
    dns_relay: bool
    dns_upstream: str | None
    #: These three are for container nodes.
    node_subnet: str | None
    load_balancer_range: str | Literal[False] | None
    volumes: bool
