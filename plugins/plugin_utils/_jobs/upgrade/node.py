"""One node's survey for an upgrade, parsed."""

from __future__ import annotations

import dataclasses
from typing import Any

from ....module_utils._maintenance.upgrade import UpgradeFacts
from ..._text.yaml_edit import parse
from ..._version import Version

KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
_COMPONENTS = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")


@dataclasses.dataclass(frozen=True)
class UpgradeNode:
    host: str
    #: Its name in the cluster.
    name: str
    control_plane: bool
    facts: UpgradeFacts

    def _pod(self, component: str) -> dict[str, Any] | None:
        path = f"/etc/kubernetes/manifests/{component}.yaml"
        return parse(self.facts["files"][path], f"{self.host}: {path}") if path in self.facts["files"] else None

    @property
    def versions(self) -> set[Version]:
        """Those of its control-plane pods."""
        images = [pod["spec"]["containers"][0]["image"] for pod in map(self._pod, _COMPONENTS) if pod]
        return {Version.parse(image.partition("@")[0].rpartition(":")[2]) for image in images}

    @property
    def proxies(self) -> dict[str, str]:
        """The proxy variables that kubeadm once copied into the manifests."""
        pod = self._pod("kube-apiserver")
        variables = pod["spec"]["containers"][0].get("env") or [] if pod else []
        return {each["name"]: each.get("value", "") for each in variables if each["name"].lower().endswith("_proxy")}

    @property
    def api_endpoint(self) -> dict[str, str | int]:
        annotations = (self._pod("kube-apiserver") or {}).get("metadata", {}).get("annotations", {})
        address, _, port = annotations.get(
            "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint", ""
        ).rpartition(":")
        return {"advertiseAddress": address.strip("[]"), "bindPort": int(port)} if address else {}

    @property
    def allows_cgroup_v1(self) -> bool:
        return parse(self.facts["files"].get(KUBELET_CONFIG, "{}"), KUBELET_CONFIG).get("failCgroupV1") is False
