"""Whether a control plane is fit to be changed, and what status.yml finds in it."""

from __future__ import annotations

import base64
from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster import fitness, staleness
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import pointed_at
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.location import DEFAULT_LOCATION
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.nodes import node_name
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.status import audit
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.state import Failure
from cluster_facts import (
    DEFAULT_PATH,
    MANIFEST,
    NOW,
    STOCK_CONFIGURATION,
    STOCK_MANIFEST,
    ControlPlane,
    certificate,
    scheduler_file,
)


@pytest.fixture
def cluster() -> ControlPlane:
    cluster = ControlPlane()
    cluster.configuration = pointed_at(STOCK_CONFIGURATION, DEFAULT_LOCATION)
    for machine in cluster.machines.values():
        machine.configure(DEFAULT_PATH, scheduler_file("packer"))
    return cluster


def problems(surveys: dict[str, Any]) -> list[str]:
    return fitness.assess(surveys)[1]


def surveys(cluster: ControlPlane) -> dict[str, Any]:
    return {f"host-{name}": cluster.survey(name) for name in cluster.machines}


def faults(cluster: ControlPlane, *waiting: str, others: tuple[str, ...] = ()) -> list[str]:
    return audit.faults(cluster.views(), {name: {"count": 2, "examples": ["a/b"]} for name in waiting}, others, NOW)


def test_a_sound_cluster_has_no_problem_and_no_fault(cluster: ControlPlane) -> None:
    assert (problems(surveys(cluster)), faults(cluster, "packer", "default-scheduler")) == ([], [])


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"kubeadm": False, "kubelet": True}, "is no control-plane node"),
        ({"kubeadm": False, "kubelet": False}, "managed control plane"),
        ({"api_error": "refused"}, "(node cp2) cannot use the API server: refused"),
        ({"kubelet_state": "failed"}, "its kubelet is failed"),
        ({"authority": certificate("another")}, "different clusters"),
    ],
)
def test_an_unfit_host_is_named_once(cluster: ControlPlane, facts: dict[str, Any], words: str) -> None:
    cluster["cp2"].facts = facts
    (problem,) = problems(surveys(cluster))
    assert problem.startswith("host-cp2") and words in problem


def test_a_host_that_failed_is_named_and_a_held_lock_is_the_only_thing_said(cluster: ControlPlane) -> None:
    found = surveys(cluster) | {"host-cp2": Failure("host-cp2 is unreachable")}
    assert problems(found) == ["host-cp2 is unreachable"]
    assert problems(found | {"host-cp1": Failure("for 9 s", True), "host-cp3": Failure("for 8 s", True)}) == ["for 9 s"]


@pytest.mark.parametrize(
    ("facts", "name"),
    [
        ({"kubelet_certificate": certificate("system:node:signed"), "record": {"name": "recorded"}}, "signed"),
        ({"record": {"name": "recorded"}}, "recorded"),
        ({}, "listed"),
    ],
)
def test_a_nodes_name(facts: dict[str, Any], name: str) -> None:
    joined = {"kubelet_certificate": None, "record": None, "hostname": "Machine", "authority": "ca"}
    assert node_name(joined | facts, "Listed") == name


def test_a_node_that_is_listed_twice_does_not_stand_in_for_a_missing_one(cluster: ControlPlane) -> None:
    twice, missing = problems(surveys(cluster) | {"host-cp3": cluster.survey("cp1")})
    assert "the same node, cp1" in twice and "leaves out the control-plane node cp3." in missing


def test_a_node_that_is_not_ready_is_named(cluster: ControlPlane) -> None:
    found = surveys(cluster)
    found["host-cp3"]["cluster"]["ready"]["cp3"] = False
    assert problems(found) == ["host-cp3 (node cp3) is not Ready. See `kubectl describe node cp3`."]


def test_a_backup_in_the_manifests_folder_is_named(cluster: ControlPlane) -> None:
    found = surveys(cluster)
    for path, text in ((f"{MANIFEST}.bak", STOCK_MANIFEST), (f"{MANIFEST}.txt", "about kube-scheduler")):
        found["host-cp1"]["other_manifests"].append(path)
        found["host-cp1"]["files"][path] = {"content": base64.b64encode(text.encode())}
    (problem,) = problems(found)
    assert f"{MANIFEST}.bak is a second scheduler manifest" in problem


def test_the_table_shows_what_runs_and_not_what_is_on_disk(cluster: ControlPlane) -> None:
    cluster["cp2"].facts["process"] = {**(cluster["cp2"].process() or {}), "argv": [], "profiles": ["old"]}
    cluster["cp3"].up = False
    assert [(row["leader"], row["health"], row["profiles"]) for row in audit.rows(cluster.views())] == [
        (True, "healthy", ["default-scheduler", "packer"]),
        (False, "stale", ["old"]),
        (False, "down", None),
    ]
    stale, down = faults(cluster)
    assert "cp2: kube-scheduler runs an older file" in stale and "its last words" in down


def test_nodes_that_disagree_are_a_fault_but_their_spelling_is_not(cluster: ControlPlane) -> None:
    cluster["cp2"].disk[DEFAULT_PATH] += b"# a comment\n"
    assert faults(cluster) == []
    cluster["cp2"].disk[DEFAULT_PATH] = scheduler_file()
    (fault,) = faults(cluster)
    assert "The nodes disagree" in fault and "packer" in fault


@pytest.mark.parametrize(
    ("section", "words"),
    [("{}", "lacks the scheduler's --config"), ("{extraArgs: {config: /c.yaml}}", "lacks the volume")],
)
def test_an_upgrade_that_would_drop_the_flag_is_a_fault(cluster: ControlPlane, section: str, words: str) -> None:
    cluster.configuration = f"scheduler: {section}"
    (fault,) = faults(cluster)
    assert words in fault


def test_an_upgrade_that_would_load_another_file_is_a_fault(cluster: ControlPlane) -> None:
    cluster["cp2"].configure("/own.yaml", scheduler_file("packer"))
    assert faults(cluster) == []
    cluster["cp2"].disk[DEFAULT_PATH] = scheduler_file()
    assert ["says something else" in fault for fault in faults(cluster)] == [True]
    del cluster["cp2"].disk[DEFAULT_PATH]
    assert ["with no scheduler" in fault for fault in faults(cluster)] == [True]


def test_pods_that_nobody_serves_are_a_fault(cluster: ControlPlane) -> None:
    (fault,) = faults(cluster, "pakcer", "volcano", others=("volcano",))
    assert "pakcer, so 2 pods" in fault and "Did you mean packer?" in fault


def test_a_profile_that_only_a_follower_has_is_not_served(cluster: ControlPlane) -> None:
    cluster["cp2"].disk[DEFAULT_PATH] = scheduler_file("packer", "extra")
    assert "Nobody serves the scheduler name extra" in faults(cluster, "extra")[-1]


@pytest.mark.parametrize(("days", "found"), [(-1, 1), (29, 1), (30, 0)])
def test_a_certificate_is_a_fault_thirty_days_ahead(cluster: ControlPlane, days: int, found: int) -> None:
    cluster["cp3"].facts["certificates"] = {"/pki/a.crt": certificate("a", days), "/pki/ca.crt": certificate("ca")}
    assert ["/pki/a.crt. Run `kubeadm certs renew" in fault for fault in faults(cluster)] == [True] * found


LOADED = {
    "Parallelism": 16,
    "Extenders": None,
    "EnableProfiling": False,
    "Profiles": [{"SchedulerName": "a", "PluginConfig": [{"Name": "Z", "Args": {"Weight": 1}}, {"Name": "B"}]}],
}
ON_DISK = """\
kind: K
parallelism: 16
profiles:
- schedulerName: a
  pluginConfig: [{name: B}, {name: Z, args: {weight: 1}}]
"""


@pytest.mark.parametrize(
    ("defaulted", "stale"),
    [
        (ON_DISK, False),
        (ON_DISK.replace("weight: 1", "weight: 2"), True),
        (ON_DISK.replace("Name: a", "Name: A"), True),
        (ON_DISK + "enableProfiling: true\n", True),
        (None, True),
    ],
)
def test_staleness_goes_by_meaning(defaulted: str | None, stale: bool) -> None:
    assert staleness.differs(LOADED, defaulted) is stale


def test_a_change_that_was_left_unproved_is_a_fault(cluster: ControlPlane) -> None:
    cluster["cp2"].journals["c"] = {"committed": False}
    assert ["cp2 has a change that no run has proved" in fault for fault in faults(cluster)] == [True]
    cluster["cp2"].facts["proof_before"] = "an earlier run"
    assert faults(cluster) == []
