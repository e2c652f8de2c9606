"""The scheduler's part of kubeadm's ClusterConfiguration, from which `kubeadm upgrade` writes the manifest anew."""

from __future__ import annotations

from typing import Any, TypedDict, cast

from ...module_utils._base.deadlines import stretched
from ...module_utils._base.errors import StowageError
from .._text.yaml_dump import dump
from .._text.yaml_edit import child, edit, parse
from .location import Location, Mount, covering, own_mount, unused_name

_WHAT = "the ClusterConfiguration in the ConfigMap kube-system/kubeadm-config"
_TIMEOUTS = {
    "controlPlaneComponentHealthCheck": 240,
    "discovery": 300,
    "etcdAPICall": 120,
    "kubeletHealthCheck": 240,
    "kubernetesAPICall": 60,
    "tlsBootstrap": 300,
    "upgradeManifests": 300,
}


class ClusterConfiguration(TypedDict, total=False):
    """The fields that Stowage reads or sets. A document may have any others."""

    apiVersion: str
    kind: str
    clusterName: str
    kubernetesVersion: str
    controlPlaneEndpoint: str
    imageRepository: str
    networking: dict[str, str]
    apiServer: dict[str, list[str]]
    etcd: dict[str, dict[str, str]]
    dns: dict[str, str]
    proxy: dict[str, bool]
    featureGates: dict[str, bool]


def read(text: str | None) -> ClusterConfiguration:
    return cast(ClusterConfiguration, parse(text or "{}", _WHAT))


def render(*documents: object) -> str:
    """A file for kubeadm's --config."""
    return "---\n".join(map(dump, documents))


def timeouts() -> dict[str, str]:
    """kubeadm's own deadlines in v1beta4, where they are to be other than its defaults."""
    return {name: f"{stretched(usual):.0f}s" for name, usual in _TIMEOUTS.items() if stretched(usual) != usual}


def extra_arguments(given: Any) -> list[tuple[str, Any]]:
    """The names and values of an extraArgs in either form."""
    return list(given.items()) if isinstance(given, dict) else [(each.get("name"), each.get("value")) for each in given]


def _uses_list(document: Any) -> bool:
    """extraArgs is a mapping up to v1beta3, and a list of names and values since."""
    return document.get("apiVersion") not in ("kubeadm.k8s.io/v1beta2", "kubeadm.k8s.io/v1beta3")


def _path(document: Any) -> str | None:
    return dict(extra_arguments((document.get("scheduler") or {}).get("extraArgs") or {})).get("config")


def _mounts(document: Any) -> list[Mount]:
    volumes = (document.get("scheduler") or {}).get("extraVolumes") or []
    return [Mount(each["name"], each["hostPath"], each["mountPath"], each.get("pathType") or "") for each in volumes]


def location_in(text: str) -> tuple[Location | None, bool]:
    """The file that a regenerated manifest would name, and whether it would be mounted."""
    document = parse(text, _WHAT)
    try:
        path, mounts = _path(document), _mounts(document)
        found = covering(path, mounts) if path else None
    except (AttributeError, KeyError, TypeError) as error:
        raise StowageError(f"the scheduler section of {_WHAT} is malformed") from error
    return found or (own_mount(path) if path else None), found is not None


def point_at(document: Any, location: Location | None) -> None:
    """Name LOCATION, or no file. Every other flag and volume stays."""
    old = _path(document)
    if not old and not location:
        return
    section = child(document, "scheduler", {})
    if old and (not location or old != location.path):
        arguments = section["extraArgs"]
        if isinstance(arguments, list):
            arguments[:] = [each for each in arguments if each.get("name") != "config"]
        else:
            del arguments["config"]
        section["extraVolumes"] = [each for each in section.get("extraVolumes") or [] if each["mountPath"] != old]
        for key in ("extraArgs", "extraVolumes"):
            if not section[key]:
                del section[key]
    if not location:
        return
    if old != location.path:
        arguments = child(section, "extraArgs", [] if _uses_list(document) else {})
        if isinstance(arguments, list):
            arguments.append({"name": "config", "value": location.path})
        else:
            arguments["config"] = location.path
    if not covering(location.path, _mounts(document)):
        mount, volumes = location.mount, child(section, "extraVolumes", [])
        # kubeadm lets a volume named kubeconfig replace its own.
        name = unused_name(mount.name, ["kubeconfig", *(each["name"] for each in volumes)])
        kind = {"pathType": mount.kind} if mount.kind else {}
        volumes.append(
            {"hostPath": mount.host_path, "mountPath": mount.mount_path, "name": name, **kind, "readOnly": True}
        )


def pointed_at(text: str, location: Location | None) -> str:
    location_in(text)  # It refuses a malformed section.
    return edit(text, _WHAT, lambda document: point_at(document, location))


def pointed_back(text: str, first: str) -> str:
    """At the file that FIRST names. A folder's volume goes with today's flag, unless FIRST has it too."""
    now, known = location_in(text)[0], [each.mount_path for each in _mounts(parse(first, _WHAT))]

    def change(document: Any) -> None:
        if now and now.mount.mount_path not in known:
            section = document["scheduler"]
            volumes = section.get("extraVolumes") or []
            volumes[:] = [each for each in volumes if each["mountPath"] != now.mount.mount_path]
        point_at(document, location_in(first)[0])

    return edit(text, _WHAT, change)


def resolved(text: str, location: Location) -> Location:
    """LOCATION as a regenerated manifest would have it: a volume that is there already decides the node's path."""
    return location_in(pointed_at(text, location))[0] or location
