"""kubeadm join. The next run finishes one that was cut short."""

from __future__ import annotations

import contextlib
import os

from .._base.detach import detached
from .._base.errors import StowageError
from .._base.files import STATE, exclusive, is_held, read_text, write
from .._base.gate import writes
from .._base.system import attempt, poll, run
from .._kube import etcd
from .._kube.api import KUBELET_CONF
from . import api_server, membership
from .kubeadm import Discovery, begin, kubeadm

#: Why a detached join has failed, until a run has heard of it.
_FAILURE = STATE / "join-failure.txt"
_KUBELET_CERTIFICATE = "/var/lib/kubelet/pki/kubelet-client-current.pem"
_SECONDS = 1300


def _join(config: str, discovery: Discovery, files: dict[str, str]) -> None:
    if membership.state() == membership.MEMBER:
        return
    phases = begin(files)
    # Then the node may have registered, and that phase refuses a name that is taken.
    if os.path.exists(KUBELET_CONF) and os.path.exists(_KUBELET_CERTIFICATE):
        phases.append("kubelet-start")
        run(["systemctl", "restart", "kubelet"])
    write(discovery["path"], discovery["content"].encode(), 0o600)
    kubeadm(["join", *([f"--skip-phases={','.join(phases)}"] if phases else [])], config)
    membership.update({"state": membership.MEMBER})


@writes
def join(config: str, discovery: Discovery, files: dict[str, str]) -> None:
    with exclusive("node"):
        _join(config, discovery, files)


def _etcd_is_whole() -> bool:
    """By this node's own member, so that has started."""
    with contextlib.suppress(StowageError, OSError):
        found = etcd.members()
        return bool(found) and all(each["votes"] and each["healthy"] for each in found or ())
    return False


def _conclude() -> None:
    with exclusive("node"):
        reason = read_text(_FAILURE)
        _FAILURE.unlink(missing_ok=True)
        if membership.state() != membership.MEMBER:
            raise StowageError(reason or "the process that ran kubeadm join was killed")


@writes
def join_etcd(config: str, discovery: Discovery, files: dict[str, str]) -> None:
    """Begin a control-plane node's join, and return once the next may begin. kubeadm goes on by itself."""

    def work() -> None:
        try:
            _join(config, discovery, files)
        except Exception as error:  # Nobody else is there to see it.
            write(_FAILURE, (str(error) or repr(error)).encode(), 0o600)

    if membership.state() == membership.JOINING:  # etcd may look whole already, and kubeadm may yet restart it.
        join(config, discovery, files)
        return
    held = exclusive("node")
    _FAILURE.unlink(missing_ok=True)
    detached(held, work)
    if not poll(lambda: not is_held("node") or _etcd_is_whole(), _SECONDS) or not is_held("node"):
        _conclude()


@writes
def await_join() -> None:
    """Since 1.33 the kubelet asks the node's own API server for its certificate, and so has failed a few times.

    It would now wait for up to 15 seconds. A restart has it ask again at once, and leaves its pods running.
    """
    poll(lambda: not is_held("node") or api_server.is_ready(), _SECONDS)
    if is_held("node") and not os.path.exists(_KUBELET_CERTIFICATE):
        attempt(["systemctl", "try-restart", "kubelet"])
    _conclude()
