"""Disks of a Debian 13 guest that has its own kernel. They hold all that it needs, since it has no way out."""

import hashlib
import subprocess
import sys

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.cache import cache_root, cached
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.images import bootstrap
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION

from . import images, runner
from .kube import sh
from .mirror import NODE_PACKAGES, packages_for

_SYSTEM = ["apparmor", "ca-certificates", "dbus", "iproute2", "kmod", "libpam-systemd", "linux-image-cloud-amd64"]
_SYSTEM += ["needrestart", "openssh-server", "procps", "python3", "sudo", "systemd-resolved", "systemd-sysv", "udev"]
_DESKTOP = ["docker-cli", "docker.io", "make", "python3-venv"]

# What Ubuntu 24.04 does otherwise, and Debian can do too: a swap file, sshd started by its socket, sources in deb822,
# systemd-resolved's stub, and a needrestart that restarts services without asking.
_SET_UP = """
cp -r /packages /srv/packages
rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*
printf 'Types: deb\\nURIs: file:/srv/packages\\nSuites: ./\\nTrusted: yes\\n' >/etc/apt/sources.list.d/own.sources
echo '$nrconf{restart} = "a";' >/etc/needrestart/conf.d/automatic.conf
printf '/dev/vda / ext4 defaults 0 1\\n/swap.img none swap sw 0 0\\n' >/etc/fstab
head -c 128M /dev/urandom >/swap.img  # mkfs would store zeros as holes, which swap cannot have.
chmod 600 /swap.img && mkswap /swap.img
printf '[Match]\\nName=eth0\\n[Network]\\nAddress=10.0.2.15/24\\nGateway=10.0.2.2\\n' >/etc/systemd/network/eth0.network
systemctl disable ssh.service
systemctl enable ssh.socket systemd-networkd
systemctl mask apt-daily.timer apt-daily-upgrade.timer
useradd --create-home --shell /bin/bash --password '*' ops
echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops
install -D /disk/key.pub /home/ops/.ssh/authorized_keys
"""
# Its Docker gets ranges of its own. With the stock ones it would pick the one that our SSH connection comes from.
_WITH_DOCKER = """
apt-get update && NEEDRESTART_SUSPEND=1 apt-get install --yes --no-install-recommends "$@"
mkdir -p /etc/docker
echo '{"default-address-pools": [{"base": "10.200.0.0/13", "size": 16}]}' >/etc/docker/daemon.json
usermod --append --groups docker ops
mkdir -p /home/ops/.cache/stowage
cp -r /disk/wheels /disk/base.tar /home/ops
cd /cache
cp -r --parents conda/linux-64/*-$VERSION images/*/linux-64/common images/*/linux-64/$VERSION ~ops/.cache/stowage
"""
_MAKE_DISK = """
cd /mnt && tar -x && rm .dockerenv
echo guest >etc/hostname
printf '127.0.0.1 localhost\\n127.0.1.1 guest\\n' >etc/hosts
ln -sf ../run/systemd/resolve/stub-resolv.conf etc/resolv.conf
cp boot/vmlinuz-* /disk/kernel && cp boot/initrd.img-* /disk/initrd
mkfs.ext4 -q -d . /disk/root.img 30G
chmod a+r /disk/kernel /disk/initrd /disk/root.img
"""


def _image(packages):
    found = bootstrap(images.engine(), packages, print)
    assert found, "The guest and its emulator are bootstrapped from packages, which needs a Debian machine."
    return found


def emulator():
    """In a container, so that nothing is installed here."""
    return _image(["e2fsprogs", "qemu-system-x86", "qemu-utils"])


def _supply_desktop(into):
    images.payload(str(DEFAULT_VERSION))
    sh("docker", "save", "--output", into / "base.tar", images.base())
    platforms = [f"--platform={name}_x86_64" for name in ("manylinux_2_34", "manylinux_2_28", "manylinux2014")]
    options = ["--only-binary=:all:", "--python-version=3.13", *platforms, f"--dest={into / 'wheels'}"]
    sh(sys.executable, "-m", "pip", "download", *options, "--requirement", runner.ROOT / "requirements.txt")


def disk(with_docker):
    """A folder with its kernel, its root and the key of the user `ops`."""
    system = _image(_SYSTEM)
    script = f"{_SET_UP}{_WITH_DOCKER if with_docker else ''}chown -R ops: /home/ops"
    supplies = (images.base(), DEFAULT_VERSION, (runner.ROOT / "requirements.txt").read_text()) if with_docker else ()
    packages = packages_for(system, [*NODE_PACKAGES, *_DESKTOP, "wireguard-tools"])

    def make(into):
        sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", into / "key")
        if with_docker:
            _supply_desktop(into)
        mounts = [
            f"--volume={into}:/disk:ro",
            f"--volume={packages}:/packages:ro",
            f"--volume={cache_root()}:/cache:ro",
        ]
        options = ["--network=none", f"--env=VERSION={DEFAULT_VERSION}", *mounts]
        container = sh("docker", "create", *options, system, "sh", "-ec", script, "sh", *_DESKTOP).strip()
        try:
            sh("docker", "start", "--attach", container)
            command = ["docker", "run", "--rm", "-i", "--network=none", "--volume=/mnt", f"--volume={into}:/disk"]
            with subprocess.Popen(["docker", "export", container], stdout=subprocess.PIPE) as export:
                subprocess.run([*command, emulator(), "sh", "-ec", _MAKE_DISK], stdin=export.stdout, check=True)
        finally:
            sh("docker", "rm", "--force", container)

    name = hashlib.sha256(repr((system, packages.name, script, _MAKE_DISK, supplies)).encode()).hexdigest()[:12]
    return cached(f"tests/guest-{name}", make)
