"""Who a run is, as the cluster's lock tells other runs."""

from __future__ import annotations

import contextlib
import getpass
import hashlib
import os
import secrets
import signal
import socket
import threading
import time
from collections.abc import Iterator

from ...module_utils._base.files import read_text
from ...module_utils._kube.lock import Holder


def _machine() -> str:
    """The same for two runs only if each can see the other's processes. "" where that is unknown."""
    try:
        seen = read_text("/proc/sys/kernel/random/boot_id") + os.readlink("/proc/self/ns/pid") + str(os.getuid())
    except OSError:
        return ""
    return hashlib.sha256(seen.encode()).hexdigest()[:16]


def new_identity(playbook: str) -> Holder:
    """Call it in a task's worker, whose parent is ansible-playbook."""
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = str(os.getuid())
    now, pid = time.gmtime(), os.getppid()
    return {
        "id": f"{time.strftime('%Y%m%dT%H%M%SZ', now)}-{secrets.token_hex(3)}",
        "who": f"{playbook} run by {user}@{socket.gethostname()} (process {pid}) "
        f"since {time.strftime('%Y-%m-%d %H:%M:%S UTC', now)}",
        "machine": _machine(),
        "pid": pid,
    }


@contextlib.contextmanager
def dying_with_the_run() -> Iterator[None]:
    """For long work on the controller. A task's worker would otherwise outlive an ansible-playbook that is killed."""
    parent, done = os.getppid(), threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            if os.getppid() != parent:
                os.kill(os.getpid(), signal.SIGKILL)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()


def is_dead(holder: Holder) -> bool:
    """Whether the lock's holder ran on this machine and has ended, so that nobody need wait for it to expire."""
    if not holder.get("machine") or holder["machine"] != _machine():
        return False
    try:
        return read_text(f"/proc/{int(holder['pid'])}/stat").rpartition(")")[2].split()[:1] in ([], ["Z"])
    except ProcessLookupError:
        return True
