"""Machines that a container cluster can reach only by dialling out through a NAT.

They have a Docker network of their own, which Docker keeps apart from the cluster's, and no route beyond it. The NAT
container passes each machine's UDP port on under an address of its own. Its links carry 1400 bytes, and a machine
drops fragments, as many real paths do.
"""

import contextlib

import yaml

from . import images
from .hosts import LABEL, hosts
from .kube import inside, sh

PORTS = {1: 51820, 2: 51822}
# As a machine on the Internet has it: SSH and one UDP port.
_FIREWALL = """
iptables -A INPUT -i lo -j ACCEPT
iptables -A INPUT -m conntrack --ctstate ESTABLISHED,RELATED -j ACCEPT
iptables -A INPUT -p tcp --dport 22 -j ACCEPT
iptables -A INPUT -p udp --dport "$1" -j ACCEPT
iptables -A INPUT -j DROP
nft 'add table ip path; add chain ip path in { type filter hook prerouting priority -500; }'
nft 'add rule ip path in iifname eth0 ip frag-off & 0x3fff != 0 drop'
"""


class FarAway:
    def __init__(self, machines):
        self.machines, self.nat, self.subnet = machines, f"{machines.name}-nat", machines.subnet
        #: Where the cluster's side dials: this network's own address on Docker's machine.
        self.public = str(self.subnet[1])
        options = [f"--name={self.nat}", f"--label={LABEL}={machines.name}", f"--network={machines.network}"]
        options += [f"--publish={self.public}:{port}:{port}/udp" for port in PORTS.values()]
        options += [f"--ip={self.subnet[2]}", "--cap-add=NET_ADMIN", "--sysctl=net.ipv4.ip_forward=1"]
        sh("docker", "run", "--detach", *options, images.base(), "sleep", "infinity")
        inside(self.nat, "ip", "link", "set", "eth0", "mtu", "1400")
        self.renumber(10)

    def renumber(self, number):
        """The cluster's side gets another address, and its NAT forgets every connection. Return that address."""
        own = str(self.subnet[number])
        ways = "".join(f"udp dport {port} dnat to {self.subnet[each - 100]}\n" for each, port in PORTS.items())
        rules = (
            f"chain in {{\ntype nat hook prerouting priority dstnat\nip daddr {self.subnet[2]} jump ways\n}}\n"
            f"chain ways {{\n{ways}}}\n"
            f"chain out {{\ntype nat hook postrouting priority srcnat\nct status dnat snat to {own} random\n}}"
        )
        inside(self.nat, "ip", "address", "flush", "dev", "eth0", "label", "eth0:outer")
        inside(self.nat, "ip", "address", "add", f"{own}/32", "dev", "eth0", "label", "eth0:outer")
        inside(
            self.nat, "nft", "-f", "-", stdin=f"table ip path\ndelete table ip path\ntable ip path {{\n{rules}\n}}\n"
        )
        inside(self.nat, "conntrack", "--flush")
        return own

    def add(self, number, image=None):
        (name,) = self.machines.start(image or images.with_wireguard(), number)
        return name

    def shut_in(self, name):
        inside(name, "sh", "-ec", _FIREWALL, "sh", self.port_of(name))

    def port_of(self, name):
        return PORTS[int(name.rpartition("-")[2])]

    def inventory(self, cluster, workers, containers=(), **changes):
        """CONTAINERS are more workers. CHANGES are laid over each machine's variables."""
        tunnel = {"node_tunnel": True, "node_tunnel_address": self.public}
        own = {name: {**tunnel, "node_tunnel_port": self.port_of(name), **changes} for name in workers}
        path = self.machines.inventory([], workers, per_host=own, cluster_name=cluster.name)
        listed, container = yaml.safe_load(path.read_text()), {"node_provider": "container"}
        groups = listed["all"]["children"]
        groups["kube_control_plane"]["hosts"] = {cluster.node("cp-1"): container}
        groups["kube_node"]["hosts"] |= {name: dict(container) for name in containers}
        path.write_text(yaml.safe_dump(listed))
        return path


@contextlib.contextmanager
def far_away(name):
    with hosts(name) as machines:
        yield FarAway(machines)


def connects(container, to, port):
    script = "import socket, sys; socket.create_connection(tuple(sys.argv[1:]), 2); print('yes')"
    return bool(inside(container, "python3", "-c", script, to, port, check=False))


def network_of(container):
    """Its devices, addresses, routes and firewall."""
    script = "ip -brief address; ip -4 route; iptables-save | grep '^-A'; nft list tables | grep stowage; true"
    return sorted(inside(container, "sh", "-c", script).splitlines())
