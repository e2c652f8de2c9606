"""Running kubeadm, and kubeadm init, which is finished by the next run if it was cut short."""

from __future__ import annotations

import os
import re
import secrets
import shutil
import string
import time
from typing import Any, Sequence, TypedDict

from .._base.deadlines import HINT, stretched
from .._base.errors import StowageError
from .._base.files import STATE, decoded, encoded, exclusive, save_record, write
from .._base.gate import writes
from .._base.system import attempt, run, tail
from .._kube.api import ADMIN_CONF, SYSTEM, Api, credentials, pem
from .._kube.record import RolloutRecord, cluster_configuration, save_rollout
from .._scheduler import history
from . import membership

_LOG = STATE / "kubeadm.log"
_INVITATION = "Stowage joins nodes with this"
COREDNS = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"
HASTY_PROBE = {"periodSeconds": 1, "failureThreshold": 10}
_TOKEN_SECONDS = 3600
_TIMED_OUT = re.compile(r"deadline exceeded|timed out|not healthy after|did not change after")


class Invitation(TypedDict):
    token: str
    #: That of the uploaded certificates, if control-plane nodes are to join.
    key: str | None
    #: The CA's certificate, in base64.
    authority: str


class Discovery(TypedDict):
    """The kubeconfig from which kubeadm join learns of the cluster."""

    path: str
    content: str


def kubeadm_environment(proxies: dict[str, str]) -> dict[str, str]:
    """kubeadm copies the proxy variables that it finds into the manifests, so it sees only those that belong there."""
    return {**{name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}, **proxies}


def kubeadm(
    arguments: Sequence[str], config: str | None = None, program: str = "kubeadm", proxies: dict[str, str] | None = None
) -> str:
    """CONFIG may hold a token, so it is never written to disk."""
    extra = ["--config", "/dev/stdin"] if config else []
    code, output, errors = attempt(
        [program, *arguments, *extra], (config or "").encode(), 1200, kubeadm_environment(proxies or {})
    )
    write(_LOG, tail(output + errors, 1000).encode(), 0o600)
    if code:
        said = re.sub(r"^(To see the stack trace|Here is one example|\s+- 'crictl).*", "", errors or output, flags=re.M)
        hint = f"\nIt may have run out of time {HINT}" if _TIMED_OUT.search(said) else ""
        raise StowageError(f"`kubeadm {' '.join(arguments[:2])}` failed (its output is in {_LOG}):\n{tail(said)}{hint}")
    return output


def begin(files: dict[str, str]) -> list[str]:
    """Write what the control plane's pods will mount, and return the phases to skip."""
    for path, content in files.items():
        write(path, decoded(content))
    resumed = membership.state() == membership.JOINING
    membership.update({"state": membership.JOINING})
    version = run(["kubeadm", "version", "--output", "short"])
    # The preflight would take our own earlier attempt for another cluster. Before 1.31 it also needs crictl.
    needs_crictl = int(version.split(".")[1]) < 31 and not shutil.which("crictl")
    return ["preflight"] if resumed or needs_crictl else []


@writes
def init(config: str, files: dict[str, str], record: RolloutRecord | None) -> None:
    with exclusive("node"):
        if membership.state() == membership.MEMBER:
            return
        save_record(history.PATH, history.at_creation(files))
        phases = ",".join(begin(files))
        kubeadm(["init", "--skip-token-print", *([f"--skip-phases={phases}"] if phases else [])], config)
        api = Api()
        fix_corefile(api)
        _hasten_coredns(api)
        if record:
            save_rollout(api, record)
        membership.update({"state": membership.MEMBER})


def _coredns_container(api: Api) -> dict[str, Any] | None:
    deployment = api.get(COREDNS)
    return deployment["spec"]["template"]["spec"]["containers"][0] if deployment else None


def fix_corefile(api: Api) -> None:
    """CoreDNS before 1.10 does not know the `disable` lines of kubeadm's Corefile, and exits."""
    container, corefile = _coredns_container(api), api.get(f"{SYSTEM}/configmaps/coredns")
    if container and corefile and re.search(r":v?1\.\d\.", container["image"]):
        text = re.sub(r"^ *disable .*\n", "", corefile["data"]["Corefile"], flags=re.M)
        api.request("PATCH", f"{SYSTEM}/configmaps/coredns", {"data": {"Corefile": text}})


def _hasten_coredns(api: Api) -> None:
    """Its first readiness probe comes too early, and by default the second one ten seconds later."""
    container = _coredns_container(api)
    if container:
        container["readinessProbe"].update(HASTY_PROBE)
        api.request("PATCH", COREDNS, {"spec": {"template": {"spec": {"containers": [container]}}}})


@writes
def invite(control_plane: bool) -> Invitation:
    """A short-lived token for joining and, for control-plane nodes, the key to the uploaded certificates."""
    identifier, secret = (
        "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(n)) for n in (6, 16)
    )
    api = Api()
    fields = {
        "description": _INVITATION,
        "token-id": identifier,
        "token-secret": secret,
        "expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(api.now() + stretched(_TOKEN_SECONDS))),
        "usage-bootstrap-authentication": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
    }
    body = {"metadata": {"name": f"bootstrap-token-{identifier}"}, "type": "bootstrap.kubernetes.io/token"}
    api.create(f"{SYSTEM}/secrets", {**body, "stringData": fields})
    key = None
    if control_plane:
        key = secrets.token_hex(32)
        stored = cluster_configuration(api) or ""
        version = re.search(r"^apiVersion: *(\S+)", stored, re.M)
        request = f'apiVersion: {version and version.group(1)}\nkind: InitConfiguration\ncertificateKey: "{key}"\n'
        kubeadm(
            ["init", "phase", "upload-certs", "--upload-certs", "--skip-certificate-key-print"],
            f"{request}---\n{stored}",
        )
    authority = pem(credentials(ADMIN_CONF), "certificate-authority")
    return {"token": f"{identifier}.{secret}", "key": key, "authority": encoded(authority)}


def withdraw_invitations(api: Api) -> None:
    ours = {_INVITATION, "Proxy for managing TTL for the kubeadm-certs secret"}
    found = False
    for token in list(api.items(f"{SYSTEM}/secrets", fieldSelector="type=bootstrap.kubernetes.io/token")):
        if decoded(token["data"].get("description", "")).decode() in ours:
            found |= api.delete(f"{SYSTEM}/secrets/{token['metadata']['name']}")
    if found:
        api.delete(f"{SYSTEM}/secrets/kubeadm-certs")
