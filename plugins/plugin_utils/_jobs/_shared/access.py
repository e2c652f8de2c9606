"""Giving the controller a way into the cluster."""

from __future__ import annotations

import base64
import ipaddress
import shlex
from typing import NamedTuple
from urllib.parse import urlsplit

from ....module_utils._base.errors import StowageError
from ....module_utils._host.membership import NodeIdentity
from ....module_utils._host.readiness import admin_credentials
from ..._cluster.settings import Settings
from ..._providers import kubeconfig
from ..._providers.docker.cluster import API_PORT, published_api
from ..._run.context import Context
from ..._run.variables import plain
from ..._text.certificates import fingerprint
from ..._version import Version
from .delivery import source_of


class Door(NamedTuple):
    """A control-plane node, with the credentials of its admin.conf."""

    host: str
    address: str
    credentials: dict[str, str]


def _server(run: Context, settings: Settings, door: Door) -> dict[str, str]:
    """How the controller reaches the API server."""
    target, address = run.target, door.address
    if target.is_local:
        host, port = published_api(target.docker, target.name) or (address, API_PORT)
        remote = urlsplit(target.docker.host).hostname
        if remote and host == "0.0.0.0":
            return {"server": f"https://{remote}:{port}", "tls-server-name": "kubernetes"}
        if remote and remote not in ("localhost", "127.0.0.1") and host.startswith("127."):
            run.warn(
                f"The API server listens on {remote}'s loopback. Reach it with `ssh -L {port}:{host}:{port} {remote}`."
            )
        return {"server": f"https://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"}
    if settings.loadbalancer_apiserver:
        return {"server": f"https://{settings.loadbalancer_apiserver}"}
    try:  # Behind NAT, the controller knows the node by another address than its own.
        outside = ipaddress.IPv4Address(plain(run.play.hostvars[door.host].get("ansible_host", door.host)))
    except ValueError:
        outside = ipaddress.IPv4Address(address)
    if outside.is_loopback or str(outside) == address:
        return {"server": f"https://{address}:{API_PORT}"}
    return {"server": f"https://{outside}:{API_PORT}", "tls-server-name": "kubernetes"}


def save_credentials(run: Context, settings: Settings, version: Version, door: Door, create: bool = True) -> bool:
    """Without CREATE, the user's own kubeconfig is updated only if it has the cluster, and quietly."""
    target, credentials = run.target, door.credentials
    where = _server(run, settings, door)
    config = kubeconfig.document(target.name, where, credentials)
    try:
        kubectl = source_of(run, settings.kube_source).kubectl(version)
    except StowageError as error:
        kubectl = None
        run.warn(f"There is no matching kubectl for the controller. {error}")
    folder = kubeconfig.ClusterFolder(target.folder, target.name)
    changed = folder.save(config, target.docker.host if target.engine else None, kubectl)
    context, merge = (
        kubeconfig.context_name(target.name),
        run.vars_of(door.host)["kubeconfig_merge"],
    )
    own = kubeconfig.UserKubeconfig(target.name, folder.kubeconfig)
    if not create:
        authority = fingerprint(base64.b64decode(credentials["certificate-authority-data"]))
        return bool(merge and own.holders() and not own.anothers([authority]) and own.merge(config, False)) or changed
    if merge:
        changed |= own.merge(config, make_current=target.is_local)
    lines = [f"  Reach it:  export KUBECONFIG={shlex.quote(str(folder.kubeconfig))}"]
    if merge and own.paths:
        lines.append(
            f"  Context:   {context}, {'now your current one' if target.is_local else 'in your own kubeconfig too'}"
        )
    if kubectl:
        lines.append(f"  kubectl:   {folder.kubectl}")
    run.summarize(*lines, api_server=where["server"], kubeconfig=str(folder.kubeconfig), context=context)
    run.summarize(kubectl=str(folder.kubectl) if kubectl else None)
    return changed


def refresh(run: Context, facts: NodeIdentity, version: Version) -> None:
    """Renew the credentials that the controller has of this task's cluster, if it has any."""
    record, authority, folder = (
        facts["record"],
        facts["authority"],
        kubeconfig.ClusterFolder(run.target.folder, run.target.name),
    )
    if record and authority and folder.kubeconfig.exists() and not folder.is_anothers([fingerprint(authority)]):
        door = Door(run.host, record["address"], run.on_node(admin_credentials)())
        save_credentials(run, Settings(**record["cluster"]), version, door, create=False)
