"""The API server's flags that turn MutatingAdmissionPolicy on, which routes need."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...module_utils._host.api_server import MANIFEST
from ...module_utils._kube.policies import GROUP
from ...module_utils._scheduler.routing import GATE
from .._releases import policy_apis
from .._text.yaml_edit import child, edit
from .._version import Version
from .cluster_configuration import ClusterConfiguration, extra_arguments

_GATES, _APIS = "feature-gates", "runtime-config"


def flags_for(version: Version) -> dict[str, list[str]]:
    """By flag, what to set to true. That includes later releases' APIs, without which an upgraded server is useless."""
    apis = [f"{GROUP}/{name}" for name in policy_apis(version) if name != "v1"]
    return {_GATES: [GATE], _APIS: apis} if apis else {}


def _settings(value: object) -> dict[str, str]:
    pairs = (each.partition("=") for each in str(value).split(",") if each.strip())
    return {name.strip(): setting.strip().lower() or "true" for name, _, setting in pairs}


def _turned_on(value: object, names: Sequence[str]) -> str:
    """A flag's value with those names set to true. If they are, it is the same text."""
    settings = _settings(value)
    if all(settings.get(name) == "true" for name in names):
        return str(value)
    return ",".join(map("=".join, (settings | dict.fromkeys(names, "true")).items()))


def add_to(document: Any, version: Version) -> None:
    """To a ClusterConfiguration in v1beta4, which every release that has the policies writes."""
    for flag, names in flags_for(version).items():
        arguments = child(child(document, "apiServer", {}), "extraArgs", [])
        if not any(each["name"] == flag for each in arguments):
            arguments.append({"name": flag, "value": ""})
        last = next(each for each in reversed(arguments) if each["name"] == flag)
        last["value"] = _turned_on(last["value"], names)


def in_configuration(text: str, version: Version) -> str:
    return edit(text, "kubeadm-config", lambda document: add_to(document, version))


def in_manifest(content: bytes, version: Version) -> bytes:
    def change(pod: Any) -> None:
        command = pod["spec"]["containers"][0]["command"]
        for flag, names in flags_for(version).items():
            lead = f"--{flag}="
            if not any(word.startswith(lead) for word in command):
                command.append(lead)
            at = max(at for at, word in enumerate(command) if word.startswith(lead))
            command[at] = lead + _turned_on(command[at].removeprefix(lead), names)

    return edit(content.decode(), MANIFEST, change).encode()


def problems(where: str, configuration: ClusterConfiguration, version: Version) -> Iterator[str]:
    section: Mapping[str, object] = configuration.get("apiServer") or {}
    arguments = extra_arguments(section.get("extraArgs") or {})
    gates, apis = (_settings(",".join(str(v) for name, v in arguments if name == flag)) for flag in (_GATES, _APIS))
    if gates.get(GATE) == "true" and (needed := flags_for(version).get(_APIS)):
        level = "api/alpha" if "alpha" in needed[0] else "api/beta"
        if not any(
            apis.get(name) == "true" for name in (needed[0], f"{needed[0]}/mutatingadmissionpolicies", level, "api/all")
        ):
            yield (
                f"{where} turns {GATE} on, and without its API the API server of {version} would not start. "
                f"Add {needed[0]}=true to its {_APIS}, there and in {MANIFEST}."
            )


def refusal(hosts: Sequence[str], version: Version) -> str:
    if not policy_apis(version):
        return (
            f"Routes need {GATE}, which came with Kubernetes 1.32, and this cluster runs {version}. To pack pods that "
            "name no scheduler, make the profile the default: in scheduler_profiles, write "
            "{schedulerName: default-scheduler, preset: pack}. That holds for all namespaces."
        )
    values = {flag: _turned_on("", names) for flag, names in (flags_for(version) or {_GATES: [GATE]}).items()}
    return "\n".join(
        [
            f"Routes need {GATE}, which is off in the API server of {', '.join(hosts)}. Add these flags to {MANIFEST}, "
            "on one node at a time. Where it has such a flag already, add the value after a comma.",
            *(f"  --{flag}={value}" for flag, value in values.items()),
            "So that upgrades keep them, run `kubectl edit configmap --namespace=kube-system kubeadm-config`, and add "
            "this under apiServer.extraArgs:",
            *(f'  - {{name: {flag}, value: "{value}"}}' for flag, value in values.items()),
            "On a cluster that Stowage built, site.yml does both when scheduler_routes is set.",
        ]
    )
