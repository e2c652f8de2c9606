"""Containers that stand in for machines. Playbooks reach them only over SSH, as a user with sudo."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network

import yaml

from . import runner
from .kube import eventually, inside, put, sh

LABEL = "stowage-test"
_DROPPED = ("SYS_RESOURCE", "SYS_BOOT", "SYS_MODULE", "SYS_TIME", "SYS_RAWIO", "WAKE_ALARM")


def each(work, items):
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def address(container):
    networks = json.loads(sh("docker", "inspect", container))[0]["NetworkSettings"]["Networks"]
    return next(iter(networks.values()))["IPAddress"]


class Hosts:
    def __init__(self, name):
        self.name = self.network = name
        self.folder = runner.home() / name

    def remove(self):
        for container in sh("docker", "ps", "--all", "--quiet", f"--filter=label={LABEL}={self.name}").split():
            sh("docker", "rm", "--force", "--volumes", container)
        for network in sh("docker", "network", "ls", "--quiet", f"--filter=label={LABEL}={self.name}").split():
            sh("docker", "network", "rm", network)

    def create_network(self):
        """Docker picks the subnet, but gives fixed addresses only in one that we name."""
        self.remove()
        sh("docker", "network", "create", f"--label={LABEL}={self.name}", self.name)
        subnet = self.subnet
        sh("docker", "network", "rm", self.name)
        sh("docker", "network", "create", f"--label={LABEL}={self.name}", f"--subnet={subnet}", self.name)

    @property
    def subnet(self):
        return ip_network(
            json.loads(sh("docker", "network", "inspect", self.network))[0]["IPAM"]["Config"][0]["Subnet"]
        )

    def start(self, image, *numbers):
        """Return the containers' names."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "key").exists():
            sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        subnet = self.subnet

        def start(number):
            name = f"{self.name}-{number}"
            options = [f"--cap-drop={capability}" for capability in _DROPPED]
            options += [f"--security-opt={kind}=unconfined" for kind in ("seccomp", "apparmor", "systempaths")]
            options += ["--cap-add=ALL", "--device-cgroup-rule=a *:* rwm", "--cgroupns=private", "--dns=127.0.0.1"]
            options += ["--dns-option=timeout:1", "--dns-option=attempts:1"]
            options += ["--tmpfs=/tmp:exec", "--tmpfs=/run:exec", "--volume=/var", f"--label={LABEL}={self.name}"]
            options += [
                f"--name={name}",
                f"--hostname={name}",
                f"--network={self.network}",
                f"--ip={subnet[number - 100]}",
            ]
            sh("docker", "run", "--detach", "--tty", *options, image)
            eventually(lambda: "Multi-User System" in sh("docker", "logs", name), interval=0.2)
            put(name, "/home/ops/.ssh/authorized_keys", (self.folder / "key.pub").read_text())
            inside(name, "systemctl", "is-active", "ssh")
            return name

        return each(start, numbers)

    def connection(self, container):
        return {
            "ansible_host": address(container),
            "ansible_user": "ops",
            "ansible_ssh_private_key_file": str(self.folder / "key"),
            "ansible_ssh_common_args": "-F /dev/null -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null",
        }

    def inventory(
        self,
        control_plane,
        workers=(),
        *,
        alias=str,
        groups=("kube_control_plane", "kube_node"),
        per_host=None,
        **variables,
    ):
        """Addresses are templates, which Ansible resolves for the wrong host in a task that is delegated."""
        variables["addresses"] = {alias(name): address(name) for name in (*control_plane, *workers)}
        template = {"ansible_host": "{{ addresses[inventory_hostname] }}"}

        def listed(containers):
            own = {name: {**self.connection(name), **template, **(per_host or {}).get(name, {})} for name in containers}
            return {"hosts": {alias(name): found for name, found in own.items()}}

        children = dict(zip(groups, (listed(control_plane), listed(workers)), strict=True))
        path = self.folder / f"inventory-{len(list(self.folder.glob('inventory-*')))}.yml"
        path.write_text(yaml.safe_dump({"all": {"vars": variables, "children": children}}, sort_keys=False))
        return path


@contextlib.contextmanager
def hosts(name):
    found = Hosts(name)
    try:
        found.create_network()
        yield found
    finally:
        found.remove()
