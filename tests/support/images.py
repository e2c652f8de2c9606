"""Images of the machines that stand in for hosts. They have the shields of Stowage's own nodes."""

import functools
import hashlib
from pathlib import Path

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._paths import ROLES
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker import images
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.engine import Engine
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.built import Built
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version

BASE = "debian:trixie-slim"
BARE_PACKAGES = ["dbus", "iproute2", "openssh-server", "python3", "sudo", "systemd", "systemd-sysv"]

# The default route has no gateway, so nothing that a test host sends can leave its network.
BOOT = b"""#!/bin/sh
set -e
ip route replace default dev eth0
exec sh /usr/local/sbin/shields
"""
SETUP = b"""
set -eu
command -v sudo || { apt-get update && apt-get install --yes --no-install-recommends sudo; }
apt-get clean
rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* /etc/stowage
: >/etc/machine-id
systemctl mask systemd-sysctl systemd-modules-load systemd-binfmt systemd-pstore systemd-random-seed \\
    proc-sys-fs-binfmt_misc.automount sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount \\
    fstrim.timer e2scrub_all.timer e2scrub_reap getty.target console-getty apt-daily.timer apt-daily-upgrade.timer
systemctl unmask ssh systemd-logind
systemctl enable ssh
printf '[Login]\\nKillUserProcesses=yes\\n' >/etc/systemd/logind.conf
useradd --create-home --password '*' ops
echo 'ops ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/ops
"""


@functools.cache
def engine():
    return Engine.find()


def payload(version: str) -> dict[str, Path]:
    """A release's programs and image archives, by name."""
    return Built(engine(), True, BASE, print).payload(Version.parse(version), engine().info["Architecture"])


def _with_sshd(source):
    shields = (ROLES / "container_nodes/files/boot").read_bytes()
    tag = hashlib.sha256(source.encode() + BOOT + SETUP + shields).hexdigest()[:12]
    if not images.image_id(engine(), f"stowage-test-host:{tag}"):
        with images.scratch_container(engine(), source, ["sh", "/setup"], "host") as container:
            files = {"/setup": SETUP, "/usr/local/sbin/shields": shields, "/usr/local/sbin/test-boot": BOOT}
            engine().write_files(container, {path: (content, 0o755) for path, content in files.items()})
            images.run_to_end(engine(), container, "make a test host")
            settings = {"Entrypoint": [""], "Cmd": ["/usr/local/sbin/test-boot"], "StopSignal": "SIGRTMIN+3"}
            engine().api.commit(container, "stowage-test-host", tag, conf={**settings, "Env": ["container=docker"]})
    return f"stowage-test-host:{tag}"


def base() -> str:
    """What Stowage's own nodes are made from."""
    return images.base_image(engine(), BASE, True, print)


def with_containerd():
    return _with_sshd(base())


def with_wireguard():
    return _with_sshd(images.gateway_image(engine(), base(), print))


def bare(suite="trixie"):
    """Little more than sshd, sudo and Python."""
    source = images.bootstrap(engine(), BARE_PACKAGES, print, suite)
    assert source, "The bare test hosts are bootstrapped from packages, which needs a Debian machine."
    return _with_sshd(source)
