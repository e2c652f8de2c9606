"""The kube-scheduler that the kubelet runs on this node: finding it, and asking it things."""

from __future__ import annotations

import contextlib
import glob
import http.client
import json
import os
import re
import ssl
import time
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from .._base.deadlines import stretched
from .._base.files import read_text
from .._base.flags import flag, without_flag
from .._base.system import attempt, tail
from .._kube.api import ADMIN_CONF, credentials, tls_context

MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
_PORT = 10259
# Only static pods have a uid without dashes, so a scheduler run as a Deployment does not match.
_STATIC_POD_CGROUP = re.compile(r"^\d+:[^:]*:(/.*pod[0-9a-f]{32}(?:\.slice)?)/", re.M)


class Process(NamedTuple):
    pid: int
    argv: list[str]
    started: float
    pod_cgroup: str


def _inspect(pid: int, program: str) -> Process | None:
    folder = f"/proc/{pid}"
    if read_text(f"{folder}/comm").strip() != program[:15]:  # The kernel keeps no more of a name.
        return None
    cgroup = _STATIC_POD_CGROUP.search(read_text(f"{folder}/cgroup"))
    argv = read_text(f"{folder}/cmdline").split("\0")[:-1]
    if not cgroup or not argv or flag(argv, "write-config-to"):
        return None
    if os.readlink(f"{folder}/ns/net") != os.readlink("/proc/self/ns/net"):
        return None
    ticks = int(read_text(f"{folder}/stat").rpartition(")")[2].split()[19])
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return Process(pid, argv, time.time() - age, cgroup.group(1))


def find(program: str = "kube-scheduler") -> Process | None:
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError):  # It ended while we looked.
            process = _inspect(int(name), program)
            if process:
                return process
    return None


def pod_is_gone(process: Process) -> bool:
    """The kubelet removes a pod's cgroup once it has stopped all its containers."""
    return not any(glob.glob(f"/sys/fs/cgroup{root}{process.pod_cgroup}") for root in ("", "/*"))


def _get(process: Process, path: str, usual_port: int = _PORT) -> tuple[int, bytes]:
    context = tls_context(credentials(ADMIN_CONF))
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE  # The scheduler signs its own certificate, and this stays on the node.
    address = flag(process.argv, "bind-address") or "0.0.0.0"
    if not address.strip("0.:"):  # Go serves IPv4 on :: too, and IPv6 may be turned off.
        address = "127.0.0.1"
    port = int(flag(process.argv, "secure-port") or usual_port)
    try:
        with contextlib.closing(
            http.client.HTTPSConnection(address, port, timeout=stretched(5), context=context)
        ) as link:
            link.request("GET", path)
            reply = link.getresponse()
            return reply.status, reply.read()
    except (OSError, http.client.HTTPException):
        return 0, b""


def is_healthy(process: Process, usual_port: int = _PORT) -> bool:
    status = _get(process, "/readyz", usual_port)[0]
    if status in (401, 403, 404):  # /readyz came with 1.31.
        status = _get(process, "/healthz", usual_port)[0]
    return status == 200


def is_leader(process: Process) -> bool | None:
    """None if it will not say."""
    found = re.search(rb"^leader_election_master_status\S* (\d)", _get(process, "/metrics")[1], re.M)
    return found.group(1) == b"1" if found else None


def loaded(process: Process) -> dict[str, Any] | None:
    """The configuration that the process holds, with keys in lower case, or None if it will not say."""
    status, content = _get(process, "/configz")
    if status != 200:
        return None
    found = json.loads(content, object_pairs_hook=lambda pairs: {key.lower(): value for key, value in pairs})
    return dict(found["componentconfig"])


def served_profiles(config: dict[str, Any] | None) -> list[str] | None:
    return None if config is None else [profile["schedulername"] for profile in config["profiles"]]


def dry_run(process: Process, flags: Sequence[str], content: bytes) -> tuple[bool, str]:
    """Have the running scheduler's own binary read a configuration, among the pod's own files.

    Return True and the configuration with its defaults, or False and the scheduler's complaint.
    """
    for name in ("config", "log-file", "log-dir"):
        flags = without_flag(flags, name)
    binary = os.readlink(f"/proc/{process.pid}/exe")
    enter = ["nsenter", "--target", str(process.pid), "--mount", "--pid", "--"]
    check = ["--config=/dev/stdin", "--write-config-to=/dev/stdout", "--secure-port=0"]
    code, output, errors = attempt([*enter, binary, *flags, *check], content, 60, {"PATH": os.environ["PATH"]})
    return (False, tail(errors, 8)) if code else (True, output)


def logs(since: float = 0) -> list[Path]:
    """The log of each start of the scheduler that was written to after SINCE, oldest first."""
    found = []
    for path in Path("/var/log/pods").glob("kube-system_kube-scheduler-*/*/*.log"):
        with contextlib.suppress(OSError):
            status = path.stat()
            if status.st_mtime >= since and status.st_size:
                found.append((status.st_mtime, path))
    return [path for _, path in sorted(found)]


def last_words(paths: Sequence[Path]) -> str:
    """The end of the newest of those logs, less the container runtime's prefixes."""
    try:
        with open(paths[-1], "rb") as handle:
            handle.seek(max(0, os.fstat(handle.fileno()).st_size - 32768))
            text = handle.read().decode(errors="replace")
    except (IndexError, OSError):
        return "    (nothing; `journalctl -u kubelet` says why a pod does not start)"
    return tail(re.sub(r"^\S+ std(?:out|err) [FP] ", "", text, flags=re.M), 8)
