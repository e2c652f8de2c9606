"""A virtual machine under QEMU's software emulation, which makes it about ten times slower than this one."""

import contextlib
import shlex

from . import guest_disk, images
from .hosts import LABEL, address, hosts
from .kube import eventually, sh

#: What a machine this slow needs.
TIMEOUT_FACTOR = 6
# What the guest has written to its disk is in the container, and outlasts a kill. What it had not written is lost.
# It reaches nothing outside. Nehalem has all that the programs need, and no AVX, which is slow to emulate.
_RUN = """
[ -e /mnt/disk ] || qemu-img create -q -f qcow2 -F raw -b /disk/root.img /mnt/disk
exec qemu-system-x86_64 -accel tcg,thread=multi -cpu Nehalem -smp 2 -m 6G -nodefaults -display none -serial stdio \\
    -kernel /disk/kernel -initrd /disk/initrd -append 'root=/dev/vda console=ttyS0 net.ifnames=0 mitigations=off' \\
    -drive file=/mnt/disk,if=virtio,cache=unsafe -device virtio-rng-pci \\
    -nic user,model=virtio-net-pci,ipv6=off,hostfwd=tcp::22-:22,"$1"
"""


class Guest:
    def __init__(self, machines, disk, udp_port=None):
        """With UDP_PORT, QEMU cannot restrict it, since that drops UDP's answers. Its container has no way out then."""
        self.machines, self.name, self._is_open = machines, f"{machines.name}-1", bool(udp_port)
        ports = f"hostfwd=udp::{udp_port}-:{udp_port}" if udp_port else "restrict=on,hostfwd=tcp::6443-:6443"
        machines.folder.mkdir(parents=True, exist_ok=True)
        sh("install", "--mode=600", disk / "key", machines.folder / "key")
        options = [f"--name={self.name}", f"--label={LABEL}={machines.name}", f"--network={machines.network}"]
        options += [f"--ip={machines.subnet[-99]}", "--dns=127.0.0.1", f"--volume={disk}:/disk:ro", "--volume=/mnt"]
        sh("docker", "create", *options, guest_disk.emulator(), "sh", "-ec", _RUN, "sh", ports)

    def __call__(self, *argv, stdin="", check=True):
        """Run a command as `ops`, who has sudo."""
        return sh(*self.ssh, shlex.join(map(str, argv)), stdin=stdin, check=check)

    @property
    def ssh(self):
        connection = self.machines.connection(self.name)
        options = [*connection["ansible_ssh_common_args"].split(), "-oConnectTimeout=60", "-oLogLevel=ERROR"]
        options += ["-oServerAliveInterval=60"]  # So that a connection that was cut fails, and does not hang.
        return ["ssh", *options, "-i", connection["ansible_ssh_private_key_file"], f"ops@{address(self.name)}"]

    def boot_id(self):
        return self("cat", "/proc/sys/kernel/random/boot_id")

    def power_on(self):
        sh("docker", "start", self.name)
        if self._is_open:  # Long before the guest has a network.
            beside = ("--rm", f"--network=container:{self.name}", "--cap-add=NET_ADMIN", images.base())
            sh("docker", "run", *beside, "ip", "route", "delete", "default")
        eventually(self.boot_id, 600, 2)

    def cut_power(self):
        sh("docker", "kill", self.name)

    def reboot(self):
        before = self.boot_id()
        self("sudo", "systemctl", "reboot", check=False)
        eventually(lambda: self.boot_id() != before, 900, 5)


@contextlib.contextmanager
def guest(with_docker=False):
    disk = guest_disk.disk(with_docker)
    with hosts("stowage-vm") as machines:
        found = Guest(machines, disk)
        found.power_on()
        yield found
