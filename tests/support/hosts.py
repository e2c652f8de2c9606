"""Containers that stand in for machines, in the tests and in the benchmark's baseline."""

import contextlib
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Network

import yaml

from . import runner
from .kube import T, eventually, inside, put, sh

LABEL = "stowage-test"
_DROPPED = ("SYS_RESOURCE", "SYS_BOOT", "SYS_MODULE", "SYS_TIME", "SYS_RAWIO", "WAKE_ALARM")
_FLAGS = (
    *("--cap-add=ALL", *(f"--cap-drop={capability}" for capability in _DROPPED)),
    *(f"--security-opt={kind}=unconfined" for kind in ("seccomp", "apparmor", "systempaths")),
    *("--device-cgroup-rule=a *:* rwm", "--cgroupns=private", "--dns=127.0.0.1"),
    *("--tmpfs=/tmp:exec", "--tmpfs=/run:exec", "--volume=/var", "--detach", "--tty"),
)


def each(work: Callable[[T], object], items: Iterable[T]) -> list[object]:
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(work, items))


def address(container: str) -> str:
    networks = json.loads(sh("docker", "inspect", container))[0]["NetworkSettings"]["Networks"]
    return next(iter(networks.values()))["IPAddress"]


class Hosts:
    def __init__(self, name: str) -> None:
        self.name = self.network = name

    @property
    def folder(self):
        return runner.home() / self.name

    def remove(self) -> None:
        for container in sh("docker", "ps", "--all", "--quiet", f"--filter=label={LABEL}={self.name}").split():
            sh("docker", "rm", "--force", "--volumes", container)
        for network in sh("docker", "network", "ls", "--quiet", f"--filter=label={LABEL}={self.name}").split():
            sh("docker", "network", "rm", network)

    def add_network(self, *options: str) -> IPv4Network:
        sh("docker", "network", "create", f"--label={LABEL}={self.name}", *options, self.name)
        return self.subnet

    def create_network(self):
        """Docker picks the subnet, but gives fixed addresses only in one that we name."""
        self.remove()
        subnet = self.add_network()
        sh("docker", "network", "rm", self.name)
        self.add_network(f"--subnet={subnet}")

    @property
    def subnet(self) -> IPv4Network:
        (found,) = json.loads(sh("docker", "network", "inspect", self.network))
        return IPv4Network(found["IPAM"]["Config"][0]["Subnet"])

    def boot(self, name: str, image: str, *options: str) -> None:
        """Until systemd is up. IMAGE must come from `images`, since the flags are safe only with its shields."""
        names = (f"--name={name}", f"--hostname={name}", f"--network={self.network}", f"--label={LABEL}={self.name}")
        sh("docker", "run", *_FLAGS, *names, *options, image)
        eventually(lambda: "Multi-User System" in sh("docker", "logs", name), interval=0.2)

    def start(self, image, *numbers):
        """Hosts that playbooks reach only over SSH, as a user with sudo. Return the containers' names."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if not (self.folder / "key").exists():
            sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        subnet = self.subnet

        def start(number):
            name = f"{self.name}-{number}"
            self.boot(name, image, f"--ip={subnet[number - 100]}", "--dns-option=timeout:1", "--dns-option=attempts:1")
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
