"""Reading the user's variables, and deciding which cluster a run acts on."""

from __future__ import annotations

import pickle
from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.engine import Engine
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.members import Member
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run import target as _target
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.target import Node, Target, find_target, wanted_nodes
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._text.names import check_dns_label, near_matches
from cluster_facts import variables

ENGINE = Engine("docker", "unix:///nowhere", {}, False)
PRODUCTION = {"kube_control_plane": ["a"], "kube_node": ["a", "b"]}


@pytest.fixture(autouse=True)
def no_engine(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(Engine, "find", lambda: ENGINE)
    monkeypatch.setattr(_target, "members", lambda *_: [])
    monkeypatch.setattr(_target, "cluster_names", lambda _: {"staging"})


def find(playbook: str, groups: dict[str, list[str]] | None = None, containers: str = "", **given: Any) -> Target:
    return find_target(
        playbook,
        playbook != "scheduler",
        {**(groups or {}), "all": [name for group in (groups or {}).values() for name in group]},
        "" if groups is None else "hosts.ini",
        groups is not None,
        variables(**given),
        lambda name: variables(**given, node_provider="container" if name in containers else None),
    )


def member(name: str, status: str = "running") -> Member:
    return Member(name, "c", ("control-plane" if "cp" in name else "worker",), "", status)


def test_an_adopted_inventory_needs_no_docker_and_no_dns_label() -> None:
    target = find("scheduler", PRODUCTION, cluster_name="cluster.local", kube_version="stale")
    assert (target.nodes, target.engine, target.is_local) == ([Node("a", True, True, False)], None, False)


def test_no_inventory_means_the_local_cluster() -> None:
    target = find("site")
    assert (target.is_local, [node.worker for node in target.nodes]) == (True, [False, True, True, True])
    assert pickle.loads(pickle.dumps(target)) == target


def test_groups_can_have_other_names_and_containers_can_have_an_ssh_worker() -> None:
    target = find("site", {"m": ["a"], "w": ["b"]}, "a", control_plane_group="m", worker_group="w")
    assert (target.nodes, target.is_local) == ([Node("a", True, False, True), Node("b", False, True, False)], True)


@pytest.mark.parametrize(
    ("playbook", "groups", "given", "words"),
    [
        ("destroy", {}, {}, "hosts.ini yields no hosts"),
        ("destroy", {"_stowage_found": ["a"]}, {}, "yields no hosts"),
        ("scheduler", {"kube-control-plane": ["a"]}, {}, "Did you mean kube-control-plane"),
        ("upgrade", PRODUCTION, {"worker_group": "kube_nodes"}, "no group kube_nodes"),
        ("site", PRODUCTION, {}, "needs an explicit name"),
        ("destroy", PRODUCTION, {"cluster_name": "../x"}, "no DNS label"),
        ("upgrade", PRODUCTION, {"containers": "b"}, "only as a container control plane"),
        ("status", None, {"cluster_name": "stagign"}, "Did you mean staging"),
        ("site", None, {"cluster_name": "x" * 60}, "The node name"),
        ("site", None, {"control_plane_count": 0}, "at least 1"),
        ("site", None, {"worker_count": "-1"}, "at least 0"),
    ],
)
def test_a_doubtful_target_is_refused(playbook: str, groups: Any, given: dict[str, Any], words: str) -> None:
    with pytest.raises(StowageError, match=words):
        find(playbook, groups, **given)


def test_a_cluster_keeps_its_size_and_grows_past_its_last_number() -> None:
    found = [member("c-cp-2"), member("c-worker-10")]
    assert [node.name for node in wanted_nodes("c", found, None, None)] == ["c-cp-2", "c-worker-10"]
    assert [node.name for node in wanted_nodes("c", found, 2, 2)] == ["c-cp-2", "c-cp-3", "c-worker-10", "c-worker-11"]
    with pytest.raises(StowageError, match="stowage_node=c-worker-10"):
        wanted_nodes("c", found, None, 0)


def test_an_interrupted_creation_is_finished_and_a_lone_node_runs_workloads() -> None:
    assert len(wanted_nodes("c", [member("c-cp-1", "created")], None, None)) == 4
    assert wanted_nodes("c", [], None, 0) == [Node("c-cp-1", True, True, True)]


@pytest.mark.parametrize(
    ("name", "given", "value"),
    [
        ("kubeconfig_merge", "false", False),
        ("kubeconfig_merge", None, True),
        ("worker_count", "0", 0),
        ("node_labels", '{"a": "b"}', {"a": "b"}),
        ("stowage_nodes", " [a, b]", ["a", "b"]),
        ("stowage_nodes", "a,b", ["a", "b"]),
        ("scheduler_profiles", [], []),
        ("container_cpus", 0.5, "0.5"),
    ],
)
def test_a_variable_gets_its_type(name: str, given: Any, value: Any) -> None:
    assert variables(**{name: given})[name] == value


@pytest.mark.parametrize(
    ("name", "given"),
    [("scheduler_force", "flase"), ("worker_count", "2.5"), ("kube_source", "Built"), ("node_labels", "{a: [")],
)
def test_a_bad_variable_is_named_up_front(name: str, given: Any) -> None:
    with pytest.raises(StowageError, match=name):
        variables(**{name: given}).check("target", "cluster", "scheduler")


def test_durations() -> None:
    assert [variables(drain_timeout=each).seconds("drain_timeout") for each in (9, "9s", "5m", "1h")] == [
        9,
        9,
        300,
        3600,
    ]
    for bad in ("0", "-1", "1.5m", "5ms", ""):
        with pytest.raises(StowageError, match="drain_timeout"):
            variables(drain_timeout=bad).seconds("drain_timeout")


@pytest.mark.parametrize("name", ["", "A", "a_b", "a.b", "-a", "a-", "a\n", "é", "a" * 64])
def test_what_is_no_dns_label(name: str) -> None:
    with pytest.raises(StowageError, match="no DNS label"):
        check_dns_label("It", name)


def test_hints_stay_short() -> None:
    assert near_matches("web", ["shop/frontend-web-server", "db"]) == " Did you mean shop/frontend-web-server?"
    assert [near_matches("zzz", "abcdefghi"[:size]) for size in (0, 1, 9)] == ["", " There is: a.", ""]
