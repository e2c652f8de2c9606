"""What the inventory says about one node."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Mapping
from typing import Any

from ....module_utils._base.errors import StowageError
from ..._run.variables import Variables
from ..._text.names import is_dns_name

_NAME = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_UNITS = {"": 1, **{unit: 1000**power for power, unit in enumerate("kMGT", 1)}}
_UNITS |= {f"{unit}i": 1024**power for power, unit in enumerate("KMGT", 1)}


@dataclasses.dataclass(frozen=True)
class NodeOptions:
    ip: str | None
    labels: dict[str, str]
    taints: list[dict[str, str]]
    kubelet_args: list[str]
    millicores: int | None
    memory: int | None


def _check_pair(where: str, key: str, value: str) -> None:
    prefix, _, name = key.rpartition("/")
    if not re.fullmatch(_NAME, name, re.ASCII) or ("/" in key and not is_dns_name(prefix)):
        raise StowageError(f"{where}: Kubernetes does not allow the key {key!r}.")
    if value and not re.fullmatch(_NAME, value, re.ASCII):
        raise StowageError(f"{where}: Kubernetes does not allow the value {value!r}.")


def _text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else "" if value is None else str(value)


def parse_taint(where: str, given: str | Mapping[str, Any]) -> dict[str, str]:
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


def parse_millicores(where: str, text: str) -> int:
    found = re.fullmatch(r"(\d*\.?\d+)(m?)", text, re.ASCII)
    if not found or not (amount := round(float(found[1]) * (1 if found[2] else 1000))):
        raise StowageError(f"{where} is {text!r}. Give a number of CPUs, such as 2 or 500m.")
    return amount


def parse_bytes(where: str, text: str) -> int:
    found = re.fullmatch(r"(\d*\.?\d+)([A-Za-z]*)", text, re.ASCII)
    if not found or found[2] not in _UNITS or (amount := int(float(found[1]) * _UNITS[found[2]])) < 128 * 2**20:
        raise StowageError(f"{where} is {text!r}. Give at least 128Mi, in Kubernetes' units, such as 512Mi or 4Gi.")
    return amount


def read_options(host: str, variables: Variables) -> NodeOptions:
    labels = {str(key): _text(value) for key, value in variables["node_labels"].items()}
    for key, value in labels.items():
        _check_pair(f"{host}: node_labels", key, value)
    taints: dict[tuple[str, str], dict[str, str]] = {}
    for taint in (parse_taint(f"{host}: node_taints", given) for given in variables["node_taints"]):
        if taints.setdefault((taint["key"], taint["effect"]), taint) != taint:
            raise StowageError(f"{host}: node_taints gives {taint['key']}:{taint['effect']} two values. Keep one.")
    cpus, memory = variables["container_cpus"], variables["container_memory"]
    return NodeOptions(
        variables["ip"],
        labels,
        list(taints.values()),
        variables["kubelet_extra_args"],
        None if cpus is None else parse_millicores(f"{host}: container_cpus", cpus),
        None if memory is None else parse_bytes(f"{host}: container_memory", memory),
    )
