"""Which machine this is, and which cluster it is in."""

from __future__ import annotations

import contextlib
import hashlib
import socket
from typing import TypedDict

from .._base.errors import StowageError
from .._base.files import read_text
from .._kube.api import ADMIN_CONF, KUBELET_CONF, credentials, pem


class Identity(TypedDict):
    hostname: str
    machine: str
    #: Digests of the CAs in the node's kubeconfigs.
    authorities: list[str]


def identity() -> Identity:
    """Clones share a machine-id, and containers a product UUID, so both count, and the host name too."""
    marks = read_text("/etc/machine-id")
    with contextlib.suppress(OSError):
        marks += read_text("/sys/class/dmi/id/product_uuid")
    authorities = set()
    for path in (ADMIN_CONF, KUBELET_CONF):
        with contextlib.suppress(StowageError, ValueError):
            authorities.add(hashlib.sha256(pem(credentials(path), "certificate-authority").strip()).hexdigest())
    return {
        "hostname": socket.gethostname(),
        "machine": hashlib.sha256(marks.encode()).hexdigest(),
        "authorities": sorted(authorities),
    }


def confirm(surveyed: Identity) -> None:
    here = identity()
    if (here["hostname"], here["machine"]) != (surveyed["hostname"], surveyed["machine"]):
        raise StowageError(
            f"the connection now leads to another machine, {here['hostname']}, than the one that this run surveyed, "
            f"{surveyed['hostname']}. Nothing was done there. Check the host's connection variables and its address"
        )
    if here["authorities"] != surveyed["authorities"]:
        raise StowageError(
            "it is no longer in the cluster that this run surveyed: its CA has changed. Nothing was done there. "
            "Find out who has reset or joined it"
        )
