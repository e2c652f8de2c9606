"""A node's record of the cluster that Stowage is making it part of."""

from __future__ import annotations

from typing import TypedDict, cast

from .._base.files import STATE, load_record, save_record
from .._base.gate import reads
from .._kube.api import ADMIN_CONF, KUBELET_CONF, certificate_in

_PATH = STATE / "node.json"
PREPARED, JOINING, MEMBER = "prepared", "joining", "member"


class ClusterSettings(TypedDict):
    """Those that the cluster was created with, each named for its variable."""

    cluster_name: str
    kube_source: str
    kube_image_repo: str
    kube_pods_subnet: str
    kube_service_addresses: str
    kube_network_plugin: str
    container_offline: bool
    loadbalancer_apiserver: str


class NodeRecord(TypedDict, total=False):
    name: str
    address: str
    control_plane: bool
    api_servers: list[str]
    cluster: ClusterSettings
    #: Only a worker behind a tunnel has one.
    tunnel_port: int
    #: The version and the digest of the options that it was set up with.
    version: str
    created_with: str
    #: How far it has come.
    state: str
    #: Our files, each with the service that reads it, and the services that are yet to be restarted.
    files: dict[str, str]
    stale: list[str]


class NodeIdentity(TypedDict):
    record: NodeRecord | None
    kubelet_certificate: str | None
    #: The certificate of its cluster's CA.
    authority: str | None


def load() -> NodeRecord | None:
    return cast("NodeRecord | None", load_record(_PATH))


def state() -> str | None:
    return (load() or {}).get("state")


def update(fields: NodeRecord) -> bool:
    return save_record(_PATH, {**(load() or {}), **fields})


@reads
def identify() -> NodeIdentity:
    return {
        "record": load(),
        "kubelet_certificate": certificate_in(KUBELET_CONF),
        "authority": certificate_in(KUBELET_CONF, "certificate-authority")
        or certificate_in(ADMIN_CONF, "certificate-authority"),
    }
