"""Giving a running API server other flags."""

from __future__ import annotations

import time

from .._base.deadlines import spoken
from .._base.detach import detached
from .._base.errors import StowageError
from .._base.files import decoded, exclusive, read, write
from .._base.gate import reads, writes
from .._base.system import poll
from .._kube.api import Api
from .._kube.record import swap_cluster_configuration
from .._scheduler import process

MANIFEST = "/etc/kubernetes/manifests/kube-apiserver.yaml"
_PROGRAM = "kube-apiserver"
_CLIENT_PORTS = {"kube-scheduler": 10259, "kube-controller-manager": 10257}
# Within this time of the server's return, a leader has either renewed its lease or exited.
_LEASE_RETRY_SECONDS = 3


def _restart_with(content: bytes, seconds: float) -> bool:
    old = process.find(_PROGRAM)
    write(MANIFEST, content)

    def is_back() -> bool:
        new = process.find(_PROGRAM)
        return bool(new and (not old or new.pid != old.pid) and process.is_healthy(new, 6443))

    return poll(is_back, seconds, 0.5)


def _healthy_clients() -> set[str]:
    found = {name: process.find(name) for name in _CLIENT_PORTS}
    return {name for name, each in found.items() if each and process.is_healthy(each, _CLIENT_PORTS[name])}


def _wait_for_clients(names: set[str], seconds: float) -> None:
    """A leader exits while its API server is away, and takes a while to catch up after its own restart."""
    time.sleep(_LEASE_RETRY_SECONDS)
    if not poll(lambda: names <= _healthy_clients(), seconds, 0.5):
        raise StowageError(
            f"its API server has the flags for routes, but {' and '.join(sorted(names - _healthy_clients() or names))} "
            f"did not recover within {spoken(seconds)} of the restart. The logs are in /var/log/pods"
        )


def is_ready() -> bool:
    found = process.find(_PROGRAM)
    return bool(found and process.is_healthy(found, 6443))


@reads
def check_ready() -> None:
    if not poll(is_ready, 20, 0.5):
        raise StowageError(
            "its API server is not ready, so restarting the others for the routes could leave the cluster with none. "
            "Its logs are in /var/log/pods"
        )


@writes
def replace_manifest(old: str, new: str, seconds: float) -> None:
    """Contents are in base64. If the server does not come back, the old manifest does, whether or not we wait."""
    held = exclusive("node")
    if read(MANIFEST) != decoded(old):
        raise StowageError(f"{MANIFEST} was changed by somebody else during this run, and was left alone")

    def work() -> None:
        if not _restart_with(decoded(new), seconds):
            state = "is ready again" if _restart_with(decoded(old), seconds) else "is not ready either"
            raise StowageError(
                f"its API server was not ready {spoken(seconds)} after it got the flags for routes. With the old "
                f"manifest it {state}. Its logs are in /var/log/pods"
            )

    clients = _healthy_clients()
    detached(held, work)()
    _wait_for_clients(clients, seconds)


@writes
def keep_flags(old: str, new: str) -> None:
    """Change kubeadm-config's text."""
    if swap_cluster_configuration(Api(), old, new) is not None:
        raise StowageError("somebody changed kubeadm-config during this run")
