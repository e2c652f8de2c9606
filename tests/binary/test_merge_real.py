"""Real kube-scheduler binaries accept merged files, and run with what the merge meant."""

from __future__ import annotations

from typing import Any

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import (
    DesiredConfig,
    NodeConfig,
    desired_config,
    reconcile,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.presets import PRESETS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from scheduler_binary import EMPTY_FILE, ask

VERSIONS = ["1.25.3", *(pytest.param(v, marks=pytest.mark.long) for v in ("1.29.4", "1.31.4", "1.33.4")), "1.34.3"]
FLAGS = [f"--kubeconfig={EMPTY_FILE}", "--leader-elect=true"]
HEAD = "apiVersion: kubescheduler.config.k8s.io/{}\nkind: KubeSchedulerConfiguration\n"
CONNECTION = f"clientConnection:\n  kubeconfig: {EMPTY_FILE}\n"
BY_HAND = """\
parallelism: 010  # octal
profiles:
- schedulerName: default-scheduler
- schedulerName: first
  pluginConfig: &shared
  - name: InterPodAffinity
    args: {hardPodAffinityWeight: 0x10}
- schedulerName: kept
  pluginConfig: *shared
extenders:
- urlPrefix: http://127.0.0.1:9
  filterVerb: filter
  ignorable: yes
"""
PASTED = """\
clientConnection: {kubeconfig: /home/me/.kube/config}
leaderElection: {leaderElect: false, resourceName: second}
profiles:
- schedulerName: second
  pluginConfig:
  - name: NodeResourcesFit
    args:
      apiVersion: kubescheduler.config.k8s.io/%s
      kind: NodeResourcesFitArgs
      scoringStrategy: {type: MostAllocated}
"""


def running(version: str, content: bytes | None, flags: list[str] = FLAGS) -> dict[str, Any]:
    """The whole configuration with its defaults, as the binary prints it, with profiles by name."""
    assert content is not None
    answer = ask(version, content, flags)
    assert answer.accepted, answer.log
    config: dict[str, Any] = yaml.safe_load(answer.defaulted)
    return config | {"profiles": {profile["schedulerName"]: profile for profile in config["profiles"]}}


def merged(version: str, content: bytes | None, desired: DesiredConfig, flags: list[str] = FLAGS) -> bytes | None:
    return reconcile([NodeConfig("cp", content, flags, Version.parse(version))], desired)["cp"].content


@pytest.mark.parametrize("version", VERSIONS)
def test_a_hardened_cluster_stays_hardened(version: str) -> None:
    flags = [*FLAGS, "--profiling=false", "--contention-profiling=false", "--kube-api-qps", "7.5", "--kube-api-burst=9"]
    flags.append("--kube-api-content-type=application/json")
    desired = desired_config([{"schedulerName": name, "preset": name} for name in PRESETS])
    config = running(version, merged(version, None, desired, flags), flags)
    assert list(config["profiles"]) == ["default-scheduler", *PRESETS]
    assert (config["enableProfiling"], config["enableContentionProfiling"]) == (False, False)
    expected = {"kubeconfig": EMPTY_FILE, "qps": 7.5, "burst": 9, "contentType": "application/json"}
    assert config["clientConnection"].items() >= expected.items()


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_what_is_not_named_runs_as_before(version: str, encoding: str) -> None:
    content = (HEAD.format("v1") + CONNECTION + BY_HAND).encode(encoding)
    names = ["y", "1e3", "0o7", "1_0"]
    desired = desired_config([{"schedulerName": name, "preset": "pack"} for name in ("first", *names)])
    before, after = running(version, content), running(version, merged(version, content, desired))
    assert before["profiles"].pop("first") != after["profiles"].pop("first")
    assert [after["profiles"].pop(name)["schedulerName"] for name in names] == names
    assert after == before


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize(("node_api", "desired_api"), [("v1", "v1beta2"), ("v1beta2", "v1"), ("v1beta3", "v1")])
def test_a_second_schedulers_file_in_another_api_version(version: str, node_api: str, desired_api: str) -> None:
    desired = desired_config(file=(HEAD.format(desired_api) + PASTED % desired_api).encode())
    config = running(version, merged(version, (HEAD.format(node_api) + CONNECTION).encode(), desired))
    assert list(config["profiles"]) == ["default-scheduler", "second"]
    assert config["leaderElection"]["resourceName"] == "kube-scheduler"
    assert "MostAllocated" in str(config["profiles"]["second"])


@pytest.mark.parametrize("version", VERSIONS)
def test_the_binarys_own_defaults_are_no_change(version: str) -> None:
    content = (HEAD.format("v1") + CONNECTION).encode()
    defaults = running(version, content)
    del defaults["profiles"]
    assert merged(version, content, desired_config(file=yaml.safe_dump(defaults).encode())) == content


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("more", ["", "multiPoint: {disabled: [{name: '*'}], enabled: [{name: DefaultBinder}]}"])
def test_a_profile_that_spells_out_the_queue_sort(version: str, more: str) -> None:
    desired = desired_config(
        f"[{{schedulerName: a, plugins: {{queueSort: {{enabled: [{{name: PrioritySort}}]}}, {more}}}}}]"
    )
    assert list(running(version, merged(version, None, desired))["profiles"]) == ["default-scheduler", "a"]


def test_v1beta2_ignores_what_multi_point_disables() -> None:
    """The ground for refusing such a profile there."""
    text = HEAD.format("v1beta2") + "profiles: [{plugins: {multiPoint: {disabled: [{name: ImageLocality}]}}}]"
    scorers = running("1.25.3", text.encode())["profiles"]["default-scheduler"]["plugins"]["score"]["enabled"]
    assert "ImageLocality" in [scorer["name"] for scorer in scorers]
