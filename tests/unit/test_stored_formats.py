"""Format 1, as it lies on people's machines and clusters. The samples never change: a new format gets new ones."""

from __future__ import annotations

import contextlib
import json
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import files as _files
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import addons as _addons
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import membership as _membership
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import drain as _drain
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import record as _record
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import history as _history
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import journal as _journal
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.settings import Settings, resolve
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler.restore import plan_restore
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site import preflight
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.container_options import read_spec
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker import members, network
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.kubeconfig import ClusterFolder
from cluster_facts import DEFAULT_PATH, MANIFEST, ControlPlane, host, scheduler_file, variables

CONTAINER_LABELS = {
    "stowage.kubeadm.cluster": "dev",
    "stowage.kubeadm.format": "1",
    "stowage.kubeadm.role": "control-plane,worker",
    "stowage.kubeadm.version": "1.34.3",
    "stowage.kubeadm.container_env": "850aefb1c999dc6b",
    "stowage.kubeadm.container_mounts": "25a89c7217a9ea09",
    "stowage.kubeadm.container_ports": "2e630fc40b750d41",
}
NETWORK_LABELS = {
    "stowage.kubeadm.cluster": "dev",
    "stowage.kubeadm.format": "1",
    "stowage.kubeadm.cluster_name": "dev",
    "stowage.kubeadm.kube_source": "built",
    "stowage.kubeadm.kube_image_repo": "registry.example",
    "stowage.kubeadm.kube_pods_subnet": "10.8.0.0/16",
    "stowage.kubeadm.kube_service_addresses": "10.9.0.0/16",
    "stowage.kubeadm.kube_network_plugin": "none",
    "stowage.kubeadm.container_offline": "true",
    "stowage.kubeadm.loadbalancer_apiserver": "",
}
NODE_RECORD = """{
  "address": "192.0.2.1",
  "cluster": {
    "cluster_name": "dev", "container_offline": true, "kube_image_repo": "registry.example",
    "kube_network_plugin": "none", "kube_pods_subnet": "10.8.0.0/16", "kube_service_addresses": "10.9.0.0/16",
    "kube_source": "built", "loadbalancer_apiserver": ""
  },
  "control_plane": true, "created_with": "0a", "files": {"/etc/containerd/config.toml": "containerd"},
  "format_version": 1, "name": "first", "stale": [], "state": "member", "version": "1.34.3"
}"""
OLD_MANIFEST = b"spec: {containers: [{command: [kube-scheduler]}]}\n"
JOURNAL = """{
  "after": {"/etc/kubernetes/kube-scheduler-config.yaml": "0a", "/etc/kubernetes/manifests/kube-scheduler.yaml":
    "e377c1fafe498a248cf097f7941933c66ff376e427dd50943cf07264f9a04595"},
  "before": {"/etc/kubernetes/kube-scheduler-config.yaml": null, "/etc/kubernetes/manifests/kube-scheduler.yaml":
    {"content": "c3BlYzoge2NvbnRhaW5lcnM6IFt7Y29tbWFuZDogW2t1YmUtc2NoZWR1bGVyXX1dfQo=", "mode": 416, "owner": [0, 0]}},
  "change": "20300101T000000Z-0a", "committed": false, "format_version": 1, "interim": null, "proof_before": null,
  "restores": null, "run": "20300101T000000Z-0a", "timeout": 90, "was_up": true
}"""
NEW_MANIFEST = b"spec: {containers: [{command: [kube-scheduler, --config=/etc/kubernetes/kube-scheduler-config.yaml]}]}"
NEW_CONFIGURATION = "scheduler: {extraArgs: {config: /etc/kubernetes/kube-scheduler-config.yaml}}"
SCHEDULER_RECORD = {
    "format_version": "1",
    "last_change": """{
      "change": "20300101T000000Z-0a", "changed_nodes": ["cp1"], "configuration_before": "scheduler: {} # before",
      "configuration_after": "e8938a6c835b6f021ebcd69fed463c0159c3e2cdc30ffdd10f9172c4da623a3f",
      "nodes": ["cp1"], "persisted": true, "proved_by": "20300101T000000Z-0a"
    }""",
}
CLUSTER_JSON = '{"authority": "0a1b", "engine": "unix:///run/docker.sock", "format_version": 1, "name": "dev"}'
SETTINGS = Settings("dev", "built", "registry.example", "10.8.0.0/16", "10.9.0.0/16", "none", True, "")


def engine(changes: dict[str, str] | None = None) -> Any:
    container = {
        "Name": "/dev-cp-1",
        "Config": {"Labels": CONTAINER_LABELS | (changes or {})},
        "NetworkSettings": {"Networks": {"stowage-dev": {"IPAMConfig": {"IPv4Address": "192.0.2.3"}}}},
        "HostConfig": {},
        "State": {"Status": "exited"},
    }
    own = {"Name": "stowage-dev", "Labels": NETWORK_LABELS, "IPAM": {"Config": [{"Subnet": "192.0.2.0/24"}]}}
    api = SimpleNamespace(
        containers=lambda all, filters: [{"Id": "a"}] * (filters == {"label": "stowage.kubeadm.cluster=dev"}),
        inspect_container=lambda _: container,
        networks=lambda names: [own],
    )
    return SimpleNamespace(api=api, errors=contextlib.nullcontext)


def api_with(path: str, found: Any) -> Any:
    return SimpleNamespace(get={path: found}.get)


def test_a_containers_labels() -> None:
    (member,) = members.members(engine(), "dev")
    assert (member.control_plane, member.worker, member.address) == (True, True, "192.0.2.3")
    same = variables(container_env={"A": "b"}, container_mounts=["/a:/b:ro"], container_ports=["8080:80"])
    fingerprints = read_spec("n", same).fingerprints()
    assert {name: member.label(name) for name in fingerprints} == fingerprints
    with pytest.raises(StowageError, match="in format 2"):
        members.members(engine({"stowage.kubeadm.format": "2"}), "dev")


def test_a_networks_labels() -> None:
    own = network.find(engine(), "dev")
    assert own and resolve("dev", variables(), "x86_64", Settings.from_labels(own.settings)) == SETTINGS
    assert (own.api_balancer, str(own.service_addresses)) == ("192.0.2.2", "192.0.2.128/26")


def test_a_nodes_record(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert Path("/var/lib/stowage/node.json") == _membership._PATH
    monkeypatch.setattr(_membership, "_PATH", tmp_path / "node.json")
    (tmp_path / "node.json").write_text(NODE_RECORD)
    node = host(record=_membership.load(), joined=True)
    assert (node.is_member, node.name, Settings(**node.record["cluster"])) == (True, "first", SETTINGS)
    assert preflight.problems([node], SETTINGS, {}) == []


def test_a_journal_and_the_clusters_record_give_a_restore(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    assert Path("/var/lib/stowage/scheduler-backups") == _journal.FOLDER
    monkeypatch.setattr(_journal, "FOLDER", tmp_path)
    monkeypatch.setattr(_history, "PATH", tmp_path / "history")
    (tmp_path / "20300101T000000Z-0a.json").write_text(JOURNAL)
    journal = _journal.pending()
    assert journal
    _history.commit(journal)
    cluster = ControlPlane(1)
    cluster["cp1"].disk = {MANIFEST: NEW_MANIFEST, DEFAULT_PATH: scheduler_file("a")}
    cluster["cp1"].journals = {each["change"]: each for each in _journal.every()}
    cluster.configuration = NEW_CONFIGURATION
    stored = api_with("/api/v1/namespaces/kube-system/configmaps/stowage-scheduler", {"data": SCHEDULER_RECORD})
    cluster.record = _record.load_rollout(stored)
    cluster.carry_out(plan_restore(cluster.views(restoring=True)))
    assert cluster.state() == ({"cp1": {MANIFEST: OLD_MANIFEST}}, "scheduler: {} # before")


def test_backups_are_bounded_but_keep_the_one_that_is_restored(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(_journal, "FOLDER", tmp_path)
    monkeypatch.setattr(_history, "PATH", tmp_path / "history")
    for number in range(9):
        _history.commit({**json.loads(JOURNAL), "change": str(number), "restores": "0"})
    assert [journal["change"] for journal in _journal.every()] == [*"045678"]


def test_the_folders_record(tmp_path: Path) -> None:
    (tmp_path / "cluster.json").write_text(CLUSTER_JSON)
    folder = ClusterFolder(str(tmp_path), "dev")
    assert (folder.is_local, folder.recorded_authority("unix:///run/docker.sock")) == (True, "0a1b")


def test_a_nodes_annotations() -> None:
    annotations = {
        "stowage.kubeadm/managed": '{"format_version": 1, "labels": ["a"], "taints": [["k", "NoSchedule"]]}',
        "stowage.kubeadm/draining": '{"format_version": 1, "was_cordoned": true}',
    }
    taints = [{"key": "k", "effect": "NoSchedule"}]
    node = {"metadata": {"annotations": annotations, "labels": {"a": "b"}}, "spec": {"taints": taints}}
    assert _addons.node_patch(node, {"a": "b"}, taints) is None
    patches: list[Any] = []

    def request(verb: str, path: str, *body: Any) -> Any:
        patches.extend(body)
        return node

    api: Any = SimpleNamespace(request=request)
    _drain.uncordon(api, "n")
    assert [patch["spec"] for patch in patches] == [{"unschedulable": True}]


@pytest.mark.parametrize(
    ("text", "words"), [('{"format_version": 2}', "newer Stowage"), ("", "damaged"), ("7", "damaged"), ("{}", "format")]
)
def test_a_record_that_cannot_be_read_is_not_guessed_at(tmp_path: Path, text: str, words: str) -> None:
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(StowageError, match=words):
        _files.load_record(tmp_path / "a.json")
