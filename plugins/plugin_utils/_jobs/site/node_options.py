"""What the inventory says about one node."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import re
from collections.abc import Mapping

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.quantities import thousandths
from ..._cluster.images import PROXIES
from ..._run.variables import Variables
from ..._text.names import is_dns_name

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"


@dataclasses.dataclass(frozen=True)
class Tunnel:
    """Where the cluster's gateway dials the machine."""

    address: str
    port: int

    @property
    def endpoint(self) -> str:
        return f"{self.address}:{self.port}"


@dataclasses.dataclass(frozen=True)
class NodeOptions:
    ip: str | None
    labels: dict[str, str]
    taints: list[dict[str, str]]
    kubelet_args: list[str]
    millicores: int | None
    memory: int | None
    proxies: Mapping[str, str | None]
    registry_mirrors: Mapping[str, str | list[str]]
    has_load_balancer: bool
    #: What to lay over kubeadm's document.
    join_configuration: object
    tunnel: Tunnel | None = None


def _check_pair(where: str, key: str, value: str) -> None:
    prefix, _, name = key.rpartition("/")
    if not re.fullmatch(_NAME, name, re.ASCII) or ("/" in key and not is_dns_name(prefix)):
        raise StowageError(f"{where}: Kubernetes does not allow the key {key!r}.")
    if value and not re.fullmatch(_NAME, value, re.ASCII):
        raise StowageError(f"{where}: Kubernetes does not allow the value {value!r}.")


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def parse_taint(where: str, given: str | Mapping[str, str | bool | None]) -> dict[str, str]:
    """KEY[=VALUE]:EFFECT, as kubectl and Kubespray write it, or a mapping as the API does."""
    if isinstance(given, Mapping):
        key, value, effect = (_text(given.get(field)) for field in ("key", "value", "effect"))
    else:
        pair, _, effect = str(given).rpartition(":")
        key, _, value = pair.partition("=")
    if effect not in ("NoSchedule", "PreferNoSchedule", "NoExecute"):
        raise StowageError(f"{where}: write {given!r} as KEY=VALUE:NoSchedule, PreferNoSchedule or NoExecute.")
    _check_pair(where, key, value)
    return {"key": key, **({"value": value} if value else {}), "effect": effect}


def _amount(where: str, text: str, least: str, units: str, advice: str) -> int:
    """A quantity of at least LEAST whose suffix UNITS matches, in thousandths."""
    with contextlib.suppress(StowageError):
        if re.fullmatch(rf"[\d.]+(?:{units})?", text) and thousandths(text) >= thousandths(least):
            return thousandths(text)
    raise StowageError(f"{where} is {text!r}. Give {advice}.")


def read_options(
    host: str, variables: Variables, is_container: bool = False, tunnel: Tunnel | None = None
) -> NodeOptions:
    labels = {str(key): _text(value) for key, value in variables["node_labels"].items()}
    for key, value in labels.items():
        _check_pair(f"{host}: node_labels", key, value)
    taints: dict[tuple[str, str], dict[str, str]] = {}
    for taint in (parse_taint(f"{host}: node_taints", given) for given in variables["node_taints"]):
        if taints.setdefault((taint["key"], taint["effect"]), taint) != taint:
            raise StowageError(f"{host}: node_taints gives {taint['key']}:{taint['effect']} two values. Keep one.")
    cpus, memory = variables["container_cpus"], variables["container_memory"]
    if cpus is not None:
        cpus = _amount(f"{host}: container_cpus", cpus, "1m", "m", "a number of CPUs, such as 2 or 500m")
    if memory is not None:
        advice = "at least 128Mi, in Kubernetes' units, such as 512Mi or 4Gi"
        memory = _amount(f"{host}: container_memory", memory, "128Mi", "[kKMGT]i?", advice) // 1000
    proxies = {name: variables[name] for name in PROXIES}
    if is_container:  # It is on the controller's machine, or near it.
        proxies = {n: os.environ.get(n) or os.environ.get(n.upper()) if v is None else v for n, v in proxies.items()}
    return NodeOptions(
        ip=variables["ip"],
        labels=labels,
        taints=list(taints.values()),
        kubelet_args=variables["kubelet_extra_args"],
        millicores=cpus,
        memory=memory,
        proxies=proxies,
        registry_mirrors=variables["registry_mirrors"],
        has_load_balancer=is_container and variables["container_load_balancer"],
        join_configuration=variables["kubeadm_join_configuration"],
        tunnel=tunnel,
    )
