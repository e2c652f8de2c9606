"""The real kubeadm reads what Stowage writes. Every document names its version, so kubeadm looks up none."""

from __future__ import annotations

import dataclasses
import subprocess
from pathlib import Path
from typing import Any

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import (
    location_in,
    pointed_at,
    render,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.location import DEFAULT_LOCATION
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site import kubeadm_config
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.built import COREDNS_TAG, ETCD_TAG
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from cluster_facts import SETTINGS, host

pytestmark = pytest.mark.parametrize("version", [Version(1, 34, 3), Version(1, 30, 3), Version(1, 25, 3)], ids=str)

INVITATION = {"token": "abcdef.0123456789abcdef", "key": "0a" * 32}
REGISTRATION = {"nodeRegistration": {"kubeletExtraArgs": {"v": 2}}}


def kubeadm(version: Version, folder: Path, text: str, *command: str) -> subprocess.CompletedProcess[str]:
    (folder / "in.yaml").write_text(text)
    argv = [str(program("kubeadm", version)), "config", *command]
    environment = {"HOME": str(folder), "GOMAXPROCS": "1"}
    return subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True, timeout=60, check=False)


def complaints(version: Version, folder: Path, text: str) -> list[str]:
    """Before 1.28 there is no `validate`, and an unknown field is only a warning."""
    command = ["validate", "--config=in.yaml"] if version >= (1, 28) else ["migrate", "--old-config=in.yaml"]
    done = kubeadm(version, folder, text, *command)
    return [line for line in done.stderr.splitlines() if done.returncode or "unknown field" in line]


def founding(version: Version, in_container: bool, extra: dict[str, Any]) -> str:
    settings = dataclasses.replace(SETTINGS, kube_source="built" if in_container else "upstream")
    node = host(is_container=in_container, given={"node_taints": ["a=b:NoExecute"]})
    return render(
        kubeadm_config.init_configuration(node, version, REGISTRATION, True),
        kubeadm_config.cluster_configuration(settings, version, ["localhost", "127.0.0.1"], extra, True),
        kubeadm_config.kubelet_configuration(in_container, {"maxPods": 50}),
        kubeadm_config.proxy_configuration(in_container, {}),
    )


@pytest.mark.parametrize("in_container", [True, False])
def test_a_new_clusters_documents_are_valid(version: Version, in_container: bool, tmp_path: Path) -> None:
    extra = {
        "apiServer": {"extraArgs": {"profiling": False}},
        "scheduler": {"extraArgs": [{"name": "v", "value": 2}]},
        "etcd": {"local": {"extraArgs": {"quota-backend-bytes": 2**33}}},
    }
    text = founding(version, in_container, extra)
    assert complaints(version, tmp_path, text) == []
    images = kubeadm(version, tmp_path, text, "images", "list", "--config=in.yaml").stdout.split()
    assert f"registry.example/kube-scheduler:v{version}" in images
    built = {f"registry.example/etcd:{ETCD_TAG}", f"registry.example/coredns:{COREDNS_TAG}"}
    assert built.intersection(images) == (built if in_container else set())


def test_a_misspelt_field_would_be_noticed(version: Version, tmp_path: Path) -> None:
    assert "apiSever" in "".join(complaints(version, tmp_path, founding(version, False, {"apiSever": {}})))


@pytest.mark.parametrize("control_plane", [True, False])
def test_a_joining_nodes_document_is_valid(version: Version, control_plane: bool, tmp_path: Path) -> None:
    (tmp_path / "discovery").write_text(kubeadm_config.discovery("127.0.0.1:6443", "")["content"])
    extra = {**REGISTRATION, "discovery": {"file": {"kubeConfigPath": str(tmp_path / "discovery")}}}
    document = kubeadm_config.join_configuration(host(control_plane=control_plane), version, extra, True)
    assert complaints(version, tmp_path, kubeadm_config.with_invitation(document, INVITATION)) == []


def test_kubeadm_keeps_the_flag_that_a_rollout_adds(version: Version, tmp_path: Path) -> None:
    start = render(kubeadm_config.init_configuration(host(), version, {}, False))
    stored = render(kubeadm_config.cluster_configuration(SETTINGS, version, [], {}, False))
    text = f"{start}---\n{pointed_at(stored, DEFAULT_LOCATION)}"
    written = kubeadm(version, tmp_path, text, "migrate", "--old-config=in.yaml").stdout
    (found,) = (each for each in yaml.safe_load_all(written) if each["kind"] == "ClusterConfiguration")
    assert location_in(yaml.safe_dump(found)) == (DEFAULT_LOCATION, True)
