"""The files that make a host a node: containerd's, the kubelet's and the agent's."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._agent import tunnel
from ....module_utils._agent.config import HOME, TUNNEL_SERVICE, AgentConfig
from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import encoded
from ....module_utils._host.setup import NodeFile
from ..._paths import MODULE_UTILS

_AGENT_CONFIG = "/etc/stowage/agent.json"
_BASE = ("_base/deadlines.py", "_base/errors.py", "_base/files.py", "_base/redact.py", "_base/system.py")
_AGENT_NEEDS = (*_BASE, "_base/gate.py", "_kube/api.py", "_kube/objects.py")
_TUNNEL = "_agent/tunnel.py"
_TUNNEL_NEEDS = (*_BASE, "_agent/__init__.py", "_agent/interfaces.py", "_agent/loop.py", "_agent/systemd.py")
_UNITS = "/etc/systemd/system"
RESOLV_CONF = "/etc/stowage/resolv.conf"
MODULES = ("overlay", "br_netfilter", "vxlan", "nf_conntrack")
SYSCTLS = {"net.ipv4.ip_forward": "1", "net.bridge.bridge-nf-call-iptables": "1"}


class File(NamedTuple):
    content: str | bytes
    mode: int = 0o644
    #: The service to restart when it changes.
    service: str = ""

    def to_message(self) -> NodeFile:
        content = self.content.encode() if isinstance(self.content, str) else self.content
        return {"content": encoded(content), "mode": self.mode, "service": self.service}


def _quoted(word: str, command: bool = False) -> str:
    """One word of a unit file, in which systemd expands nothing."""
    escaped = json.dumps(word, ensure_ascii=False).replace("%", "%%")
    return escaped.replace("$", "$$") if command else escaped


def containerd_files(pause: str, in_container: bool, mirrors: Mapping[str, str | list[str]]) -> dict[str, File]:
    cri = 'plugins."io.containerd.grpc.v1.cri"'
    config = f"""# Written by Stowage.
version = 2

[{cri}]
sandbox_image = {json.dumps(pause)}
# A container may not lower a process's OOM score.
restrict_oom_score_adj = {json.dumps(in_container)}

[{cri}.cni]
bin_dir = "/opt/cni/bin"

[{cri}.registry]
config_path = "/etc/containerd/certs.d"

[{cri}.containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"

[{cri}.containerd.runtimes.runc.options]
SystemdCgroup = true
"""
    files = {"/etc/containerd/config.toml": File(config, service="containerd")}
    for registry, given in mirrors.items():
        urls = [given] if isinstance(given, str) else given
        valid = isinstance(urls, list) and all(re.fullmatch(r"https?://\S+", str(url)) for url in urls)
        if not valid or not re.fullmatch(r"\w[\w.:-]*", str(registry)):
            raise StowageError(
                f"registry_mirrors maps a registry to its mirrors' URLs. The entry {registry!r} does not."
            )
        hosts = "".join(f'[host.{json.dumps(url)}]\ncapabilities = ["pull", "resolve"]\n' for url in urls)
        files[f"/etc/containerd/certs.d/{registry}/hosts.toml"] = File(hosts, 0o600)
    return files


def kubelet_files(arguments: Sequence[str]) -> dict[str, File]:
    kubeadm_arguments = (
        "--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf "
        "--config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS"
    )
    unit = f"""# Written by Stowage.
[Unit]
Description=The Kubernetes node agent
Wants=network-online.target containerd.service
After=network-online.target containerd.service stowage-agent.service
ConditionPathExists=/var/lib/kubelet/config.yaml
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet {kubeadm_arguments} {" ".join(_quoted(word, True) for word in arguments)}
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
"""
    return {f"{_UNITS}/kubelet.service": File(unit, service="kubelet")}


def proxy_files(environment: Mapping[str, str]) -> dict[str, File]:
    """An EnvironmentFile, since any user can read a unit's Environment and a proxy's URL may hold a password."""
    if not environment:
        return {}
    escaped = {name: re.sub(r'(["\\`$])', r"\\\1", value) for name, value in environment.items()}
    text = "".join(f'{name}="{value}"\n' for name, value in escaped.items())
    files = {}
    for service in ("containerd", "kubelet"):
        path = f"/etc/stowage/{service}-proxy.env"
        files[path] = File(text, 0o600, service)
        files[f"{_UNITS}/{service}.service.d/stowage-proxy.conf"] = File(
            f"[Service]\nEnvironmentFile={path}\n", 0o644, service
        )
    return files


def _sources(names: Iterable[str]) -> dict[str, str]:
    return {f"{HOME}/stowage/{name}": (MODULE_UTILS / name).read_text() for name in names}


def _unit(description: str, python: str, arguments: str, after: str = "") -> str:
    return f"""# Written by Stowage.
[Unit]
Description={description}
Wants=network-online.target
After=network-online.target{after}
StartLimitIntervalSec=0

[Service]
Type=notify
WorkingDirectory={HOME}
ExecStart={_quoted(python, True)} -B -m stowage._agent.{arguments}
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
"""


def agent_files(python: str, config: AgentConfig, has_tunnel: bool = False) -> dict[str, File]:
    own = {f"_agent/{path.name}" for path in MODULE_UTILS.glob("_agent/*.py")} - {_TUNNEL}
    texts, after = _sources([*_AGENT_NEEDS, *sorted(own)]), f" {TUNNEL_SERVICE}.service" if has_tunnel else ""
    description = "Stowage's node agent: the pod network and the API endpoint"
    texts[f"{_UNITS}/stowage-agent.service"] = _unit(description, python, f"main {_AGENT_CONFIG}", after)
    texts[_AGENT_CONFIG] = json.dumps({**config, "format_version": 1}, indent=2)
    return {path: File(text, service="stowage-agent") for path, text in texts.items()}


def tunnel_program() -> dict[str, str]:
    return _sources([*_TUNNEL_NEEDS, _TUNNEL])


def tunnel_files(python: str) -> dict[str, File]:
    """Beside the agent's. `tunnel_settings` follows once the gateway has its key."""
    unit = _unit("Stowage's WireGuard tunnel to the cluster", python, "tunnel")
    texts = {**_sources([_TUNNEL]), f"{_UNITS}/{TUNNEL_SERVICE}.service": unit}
    return {path: File(text, service=TUNNEL_SERVICE) for path, text in texts.items()}


def tunnel_settings(config: tunnel.TunnelConfig) -> File:
    """The service reads them again by itself."""
    return File(json.dumps({**config, "format_version": 1}, indent=2))


def kernel_files() -> dict[str, File]:
    return {
        "/etc/modules-load.d/stowage.conf": File("".join(f"{name}\n" for name in MODULES)),
        "/etc/sysctl.d/90-stowage.conf": File("".join(f"-{name} = {value}\n" for name, value in SYSCTLS.items())),
    }
