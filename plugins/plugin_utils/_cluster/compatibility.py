"""What would keep a Kubernetes version from running on a node, or with a cluster's settings."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...module_utils._kube.objects import CONTROL_PLANE_COMPONENTS
from .._releases import (
    NEWEST,
    Minor,
    Triple,
    default_etcd,
    locked_gates,
    release,
    removed_flags,
    removed_gates,
    removed_kubeadm_gates,
)
from .._version import Version
from . import policy_flags
from .cluster_configuration import ClusterConfiguration, extra_arguments
from .images import numbers
from .patches import command_lines

_SECTIONS = dict(zip(CONTROL_PLANE_COMPONENTS, ("apiServer", "controllerManager", "scheduler"), strict=True))
# The spellings that Go's flags or YAML take.
_TRUE, _FALSE = "(?i:true|t|1|yes|y|on)", "(?i:false|f|0|no|n|off)"
# As in a flag's value, a YAML mapping or JSON.
_GATE = re.compile(rf"""\b([A-Z]\w+)["']?\s*[=:]\s*["']?({_TRUE}|{_FALSE})\b""")
_CGROUP_V1 = re.compile(rf"""(failCgroupV1["']?\s*:\s*|--fail-cgroupv1=){_FALSE}\b""")


def dotted(version: Minor | Triple) -> str:
    return ".".join(map(str, version))


def _uncommented(text: str) -> str:
    return re.sub(r"(^|\s)#.*", "", text, flags=re.M)


def gate_problems(texts: Mapping[str, str], version: Version) -> Iterator[str]:
    """TEXTS are files and command lines, by where they are."""
    removed, locked = removed_gates(version), locked_gates(version)
    for where, text in texts.items():
        for name, value in dict.fromkeys(_GATE.findall(_uncommented(text))):
            if name in removed:
                yield (
                    f"{where} sets the feature gate {name}, which {dotted(removed[name])} removed, so a component of "
                    f"{version} would not start. Take it out."
                )
            elif name in locked and locked[name] != bool(re.fullmatch(_TRUE, value)):
                yield (
                    f"{where} sets the feature gate {name}={value}, and in {version} it is locked to "
                    f"{str(locked[name]).lower()}, so a component would not start. Take it out."
                )


def flags_in(text: str) -> list[str]:
    return [name.replace("_", "-") for name in re.findall(r"(?<![\w-])--([a-z][\w-]*)", _uncommented(text))]


def flag_problems(where: str, component: str, names: Collection[str], version: Version) -> Iterator[str]:
    removed = removed_flags(component, version)
    for name in (name for name in dict.fromkeys(names) if name in removed):
        yield (
            f"{where} sets --{name}, which {dotted(removed[name])} removed, so the {component} of {version} would "
            "not start. Take it out."
        )


def _argument_names(section: Any) -> list[str]:
    return [name for name, _ in extra_arguments((section or {}).get("extraArgs") or {})]


def configuration_problems(where: str, configuration: ClusterConfiguration, version: Version) -> Iterator[str]:
    yield from gate_problems({where: repr(configuration)}, version)
    for component, section in _SECTIONS.items():
        yield from flag_problems(where, component, _argument_names(configuration.get(section)), version)
    yield from policy_flags.problems(where, configuration, version)
    removed = removed_kubeadm_gates(version)
    for name in (name for name in configuration.get("featureGates") or () if name in removed):
        yield f"{where} sets kubeadm's feature gate {name}, which {dotted(removed[name])} removed. Take it out."
    pinned, oldest = pinned_etcd(configuration), release(version).oldest_etcd
    if pinned and pinned < oldest:
        yield (
            f"{where} holds etcd at {dotted(pinned)} with etcd.local.imageTag, and {version} needs {dotted(oldest)} "
            "or later."
        )


def patch_problems(patches: Mapping[str, str], version: Version) -> Iterator[str]:
    yield from gate_problems({f"The patch {name}": text for name, text in patches.items()}, version)
    for component in CONTROL_PLANE_COMPONENTS:
        for where, text in command_lines(patches, component).items():
            yield from flag_problems(where, component, flags_in(text), version)


def pinned_etcd(configuration: ClusterConfiguration) -> Triple | None:
    return numbers((configuration.get("etcd", {}).get("local") or {}).get("imageTag") or "")


def expected_etcd(configuration: ClusterConfiguration, version: Version) -> Triple | None:
    """What kubeadm will install. Where the table lacks this patch release, another one gives the right minor."""
    first = Version(*min(version[:2], NEWEST), 0)
    return pinned_etcd(configuration) or default_etcd(version) or default_etcd(first)


def etcd_flag_problems(
    where: str, configuration: ClusterConfiguration, patches: Mapping[str, str], etcd: Triple
) -> Iterator[str]:
    given = {where: _argument_names(configuration.get("etcd", {}).get("local"))}
    given |= {patch: flags_in(text) for patch, text in command_lines(patches, "etcd").items()}
    for place, names in given.items():
        for name in (name for name in names if name.startswith("experimental-") and etcd >= (3, 7)):
            yield f"{place} gives etcd --{name}, and etcd {dotted(etcd)} has no experimental flags. Replace it."


def allows_cgroup_v1(*texts: str) -> bool:
    """Whether those settings of a kubelet tell it to start all the same."""
    return any(_CGROUP_V1.search(_uncommented(text)) for text in texts)


def is_cgroup_refused(cgroup: int, version: Version) -> bool:
    """By the kubelet's default, and by kubeadm's check SystemVerification whatever the kubelet is told."""
    return cgroup == 1 and not release(version).cgroup_v1


def containerd_problems(host: str, installed: str, version: Version) -> Iterator[str]:
    found, oldest = numbers(installed), release(version).oldest_containerd
    if found and found < oldest:
        yield f"{host} has containerd {dotted(found)}, and {version} needs {dotted(oldest)} or later. Upgrade it first."


def warnings(containerds: Mapping[str, str], version: Version) -> Iterator[str]:
    """CONTAINERDS are versions, by host."""
    advised = release(version).advised_containerd
    if old := [host for host, text in containerds.items() if (numbers(text) or advised)[:2] < advised[:2]]:
        yield (
            f"containerd's makers recommend {dotted(advised[:2])} or later for Kubernetes {version}, and these have an "
            f"older one: {', '.join(old)}."
        )
    if version[:2] > NEWEST:
        yield f"Stowage knows Kubernetes up to {dotted(NEWEST)}. What {version} needs or has removed was not checked."
