"""Giving the controller a way into the cluster."""

from __future__ import annotations

import base64
import ipaddress
import shlex
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from ....module_utils._base.errors import StowageError
from ..._cluster.settings import API_PORT, Settings
from ..._providers import kubeconfig as _kubeconfig
from ..._providers.docker.cluster import published_api
from ..._run.steps import Steps
from ..._run.variables import plain
from ..._text.certificates import fingerprint
from ..._version import Version
from .supply import source


def server(steps: Steps, settings: Settings, address: str) -> dict[str, str]:
    """How the controller reaches the API server. ADDRESS is that of this task's host, a control-plane node."""
    target = steps.target
    if target.is_local:
        host, port = published_api(target.docker, target.name) or (address, API_PORT)
        remote = urlsplit(target.docker.host).hostname
        if remote and host == "0.0.0.0":
            return {"server": f"https://{remote}:{port}", "tls-server-name": "kubernetes"}
        if remote and remote not in ("localhost", "127.0.0.1") and host.startswith("127."):
            steps.warn(
                f"The API server listens on {remote}'s loopback. Reach it with `ssh -L {port}:{host}:{port} {remote}`."
            )
        return {"server": f"https://{'127.0.0.1' if host == '0.0.0.0' else host}:{port}"}
    if settings.loadbalancer_apiserver:
        return {"server": f"https://{settings.loadbalancer_apiserver}"}
    try:  # Behind NAT, the controller knows the node by another address than its own.
        outside = ipaddress.IPv4Address(plain(steps.task_vars["hostvars"][steps.host].get("ansible_host", steps.host)))
    except ValueError:
        outside = ipaddress.IPv4Address(address)
    if outside.is_loopback or str(outside) == address:
        return {"server": f"https://{address}:{API_PORT}"}
    return {"server": f"https://{outside}:{API_PORT}", "tls-server-name": "kubernetes"}


def save_credentials(
    steps: Steps,
    settings: Settings,
    version: Version,
    address: str,
    credentials: Mapping[str, Any],
    create: bool = True,
) -> bool:
    """Without CREATE, the user's own kubeconfig is updated only if it has the cluster, and quietly."""
    target = steps.target
    where = server(steps, settings, address)
    config = _kubeconfig.document(target.name, where, credentials)
    try:
        kubectl = source(settings.kube_source, steps.vars, target.engine, steps.say).kubectl(version)
    except StowageError as error:
        kubectl = None
        steps.warn(f"There is no matching kubectl for the controller. {error}")
    folder = _kubeconfig.ClusterFolder(target.folder, target.name)
    changed = folder.save(config, target.docker.host if target.engine else None, kubectl)
    context, merge = _kubeconfig.context_name(target.name), steps.vars["kubeconfig_merge"]
    own = _kubeconfig.UserKubeconfig(target.name, folder.kubeconfig)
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
    fields = {"kubeconfig": str(folder.kubeconfig), "context": context, "kubectl": kubectl and str(folder.kubectl)}
    steps.summarize(*lines, api_server=where["server"], **fields)
    return changed


def refresh(steps: Steps, facts: Mapping[str, Any], version: Version) -> None:
    """Renew the credentials that the controller has of this task's cluster, if it has any."""
    record, target = facts["record"], steps.target
    folder = _kubeconfig.ClusterFolder(target.folder, target.name)
    if record and folder.kubeconfig.exists() and not folder.is_anothers([fingerprint(facts["authority"])]):
        credentials = steps.call("admin_credentials", module="_cluster")
        save_credentials(steps, Settings(**record["cluster"]), version, record["address"], credentials, create=False)
