"""Which add-ons an upgrade must leave alone, and what it would wipe from the others."""

from __future__ import annotations

import copy
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import yaml

from ....module_utils._host.kubeadm import HASTY_PROBE
from ....module_utils._kube.objects import KubeObject
from ....module_utils._maintenance.addons import ADDONS, AddonFacts, Replacement
from ..._cluster.cluster_configuration import ClusterConfiguration
from ..._version import Version
from .corefile import lost_lines
from .edits import comparable_pod, differences
from .node import UpgradeNode

#: The first kubeadm that can be told to skip an add-on. Earlier ones skip one that has no ConfigMap.
_SKIPS_PHASES = (1, 32)
#: The first that leaves the add-ons to the last control-plane node. Before it, `upgrade apply` wrote them.
WRITES_THEM_LAST = (1, 28)
#: The first that takes --config beside --print-manifest.
_PRINTS_FROM_CONFIG = (1, 32)
# What the server, kubectl and kubeadm note on an object for themselves.
_BOOKKEEPING = (
    "deployment.kubernetes.io/revision",
    "deprecated.daemonset.template.generation",
    "kubeadm.kubernetes.io/component-config.hash",
    "kubectl.kubernetes.io/last-applied-configuration",
    "kubectl.kubernetes.io/restartedAt",
    "kubernetes.io/change-cause",
)
# kubeadm carries these over, but for a Corefile that it takes for its own.
_KEPT_DATA = ("Corefile", "Corefile-backup", "config.conf")


def left_alone(facts: AddonFacts, configuration: ClusterConfiguration, asked: Collection[str]) -> list[str]:
    """ASKED are those that the user named. One that is gone was removed on purpose."""
    sections = {"coredns": configuration.get("dns"), "kube-proxy": configuration.get("proxy")}
    return [
        name
        for name in ADDONS
        if name in asked
        or name not in facts["installed"]
        or name not in facts["config_maps"]
        or (sections[name] or {}).get("disabled")
    ]


def phases_to_skip(skipped: Collection[str], version: Version) -> list[str]:
    return [f"addon/{name}" for name in skipped] if version >= _SKIPS_PHASES else []


def problems(facts: AddonFacts, skipped: Collection[str], version: Version) -> Iterator[str]:
    for name in skipped:
        if version < _SKIPS_PHASES and name in facts["config_maps"]:
            yield (
                f"kubeadm {version} cannot be told to leave {name} alone, and would write it anew. Take it out of "
                "upgrade_skip_addons."
                if name in facts["installed"]
                else f"{name} has been removed, but kubeadm {version} would bring it back, since the ConfigMap "
                f"kube-system/{name} is still there. Delete that too."
            )


def warnings(facts: AddonFacts, skipped: Collection[str]) -> list[str]:
    return [f"The add-on {name} is left at its old version." for name in skipped if name in facts["installed"]]


def printing_flags(name: str, configuration: ClusterConfiguration, node: UpgradeNode, kubeadm: str) -> list[str]:
    """The configuration as flags, for a version of KUBEADM that cannot print an add-on from a file."""
    if Version.parse(kubeadm) >= _PRINTS_FROM_CONFIG:
        return []
    networking, repository = configuration.get("networking") or {}, configuration.get("imageRepository")
    values: dict[str, dict[str, object]] = {
        "coredns": {
            "image-repository": (configuration.get("dns") or {}).get("imageRepository") or repository,
            "service-cidr": networking.get("serviceSubnet"),
            "service-dns-domain": networking.get("dnsDomain"),
        },
        "kube-proxy": {
            "image-repository": repository,
            "apiserver-advertise-address": node.api_endpoint.get("advertiseAddress"),
            "apiserver-bind-port": node.api_endpoint.get("bindPort"),
            "control-plane-endpoint": configuration.get("controlPlaneEndpoint"),
        },
    }
    flags = (f"--{flag}={value}" for flag, value in values[name].items() if value)
    return [f"--kubernetes-version=v{min(node.versions)}", *flags]


def with_dns_tag(manifest: str, configuration: ClusterConfiguration) -> str:
    """No flag sets it."""
    tag = (configuration.get("dns") or {}).get("imageTag")
    return re.sub(r"(image: \S+/coredns:)\S+", lambda image: image[1] + tag, manifest) if tag else manifest


def objects_in(manifest: str) -> dict[str, KubeObject]:
    """What kubeadm has printed, by each object's path in the API."""
    found = {}
    # With patches, kubeadm logs to the same stream, and leaves out the line break after a separator.
    manifest = re.sub(r"^---", "---\n", re.sub(r"^\[patches\] .*\n", "", manifest, flags=re.M), flags=re.M)
    for item in filter(None, yaml.safe_load_all(manifest)):
        group, metadata = item["apiVersion"], item["metadata"]
        inside = f"/namespaces/{metadata['namespace']}" if metadata.get("namespace") else ""
        found[f"/{'apis' if '/' in group else 'api'}/{group}{inside}/{item['kind'].lower()}s/{metadata['name']}"] = item
    return found


def _marks(metadata: Any) -> object:
    notes = {key: value for key, value in (metadata.get("annotations") or {}).items() if key not in _BOOKKEEPING}
    return {"labels": metadata.get("labels"), "annotations": notes}


def _comparable(item: Any) -> object:
    rest = {key: value for key, value in item.items() if key not in ("metadata", "spec", "data", "secrets")}
    spec = {key: value for key, value in (item.get("spec") or {}).items() if key != "replicas"}
    if template := spec.pop("template", None):
        spec["pod"] = comparable_pod({"metadata": _marks(template["metadata"]), "spec": template["spec"]})
    data = {f"the key {key}": text.strip() for key, text in (item.get("data") or {}).items() if key not in _KEPT_DATA}
    return {"metadata": _marks(item["metadata"]), **rest, **spec, **data}


def _without_our_probe(live: KubeObject, fresh: KubeObject) -> KubeObject:
    """`site` hastens CoreDNS's readiness probe, which matters only to a new cluster."""
    live = copy.deepcopy(live)
    ours, stock = (item["spec"]["template"]["spec"]["containers"][0].get("readinessProbe") for item in (live, fresh))
    if ours and stock and HASTY_PROBE.items() <= ours.items():
        ours.update({key: stock[key] for key in HASTY_PROBE})
    return live


def lost_edits(replacements: Mapping[str, Replacement], is_ours: bool) -> Iterator[str]:
    for path, each in replacements.items():
        name, live, fresh = "/".join(path.split("/")[-2:]), each["live"], each["fresh"]
        if not live:
            yield f"{name} (put back)"
        elif not fresh:
            yield f"{name}: {each['error']}"
        else:
            live = _without_our_probe(live, fresh) if is_ours and name == "deployments/coredns" else live
            lines = lost_lines(*((item.get("data") or {}).get("Corefile", "") for item in (live, fresh)))
            if edits := [*differences(_comparable(live), _comparable(fresh)), *lines]:
                yield f"{name}: {', '.join(map(str, edits))}"
