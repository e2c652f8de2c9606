"""A consolidation, whole, with each node operation broken in turn."""

import json

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.cordon import CONSOLIDATED
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs._shared import placement
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.consolidate import steps
from fakes.cluster import Cluster
from fakes.rehearsal import FakeRehearsal
from fakes.run import FAILS, KILLED, WAYS, Run, break_each_call, dry_run

from bench.snapshots import app, node, snapshot

WORKERS = ["n1", "n2", "n3", "n4"]


@pytest.fixture(autouse=True)
def no_lab(monkeypatch):
    monkeypatch.setattr(steps, "Rehearsal", FakeRehearsal)
    monkeypatch.setattr(placement, "lab_version", lambda version: version)


class Freeing(Cluster):
    playbook = "consolidate"
    #: How many planned nodes change before they are cordoned, and how many pods fail once one has moved.
    changing = failing = 0

    def __init__(self, seed=""):
        super().__init__(seed)
        #: Each pod's node by its number, which its replacement keeps, and our marks by node.
        self.homes, self.marks, self.moved = WORKERS * 2, {}, []

    def snapshot_snapshot(self, host):
        nodes = {name: node(name, unschedulable=name in self.marks) for name in WORKERS}
        for name, mark in self.marks.items():
            nodes[name]["metadata"]["annotations"] = {CONSOLIDATED: json.dumps(mark)}
        owner, *pods = app("web", self.homes, 900)
        for pod in pods[: self.failing if self.moved else 0]:
            pod["status"] = {"conditions": [{"type": "Ready", "status": "False"}]}
        return snapshot([*nodes.values(), owner, *pods])

    def consolidation_cordoned(self, host):
        return {name: {"mark": mark, "is_draining": False} for name, mark in self.marks.items()}

    def consolidation_cordon(self, host, me, terms, reopen):
        reopened = self.consolidation_release(host, me, reopen)
        changed = {name: [("A new pod", "It has a new pod.", "Run again.")] for name in terms["planned"]}
        changed = dict(list(changed.items())[: self.changing])
        self.marks |= dict.fromkeys(terms["planned"].keys() - changed.keys(), terms["mark"])
        return {"mark": terms["mark"], "changed": changed, "reopened": reopened}

    def consolidation_resume(self, host, me, mark, seconds):
        assert mark["awaited"]

    def consolidation_move(self, host, me, terms, pod, uid, node, is_first):
        number = int(pod.rpartition("-")[2])
        assert self.homes[number] == node and terms["planned"].keys() <= self.marks.keys()
        assert uid in terms["planned"][node]
        self.marks[node] = terms["mark"] | {"awaited": {"pod": pod}}
        self.homes[number] = min((name for name in WORKERS if name not in self.marks), key=self.homes.count)
        self.moved.append(number)
        return True

    def consolidation_finish(self, host, me, terms, node):
        assert node not in self.homes
        self.marks[node] = terms["mark"] | {"state": "freed"}

    def consolidation_settle(self, host, me, node, state):
        self.marks[node] = self.marks[node] | {"settled": state}

    def consolidation_give_back(self, host, me, digest, watched):
        opened = [name for name, mark in self.marks.items() if mark["state"] == "emptying"]
        return {"uncordoned": self.consolidation_release(host, me, opened), "freed": list(self.marks), "pending": []}

    def consolidation_release(self, host, me, nodes):
        return [name for name in nodes if self.marks.pop(name)]

    def check(self):
        assert len(self.moved) == len(set(self.moved)), "a pod has moved twice"

    def end_run(self, run):
        super().end_run(run)
        if run.report and not run.check_mode and "consolidation" in run.report:
            freed = run.report["consolidation"]["freed"]
            assert all(name in self.marks and name not in self.homes for name in freed)
            assert len(freed) == 2 or not run.succeeded
            assert all(mark["state"] == "freed" for mark in self.marks.values()), "a node is left half done"
        if run.report and run.report["state"] == "Nothing was changed.":
            assert not self.hosts_of("consolidation.cordon")


@pytest.mark.parametrize("way", WAYS)
def test_a_consolidation_stops_safely_at_any_operation_and_the_next_one_finishes(way):
    break_each_call(Freeing(way), way)


def test_the_digest_of_a_dry_run_holds_through_a_kill_and_after_the_end():
    cluster = Freeing()
    plan = dry_run(cluster)["consolidation"]
    Run(cluster, {Run(Freeing()).index("consolidation.finish"): KILLED}, consolidate_plan_digest=plan["digest"])
    for is_changed in (True, False):
        report = Run(cluster, consolidate_plan_digest=plan["digest"]).report
        assert (report["failed"], report["changed"], report["consolidation"]["freed"]) == (
            False,
            is_changed,
            plan["freed"],
        )


def test_the_digest_of_a_plan_that_was_given_up_halfway_is_refused():
    cluster = Freeing()
    digest = dry_run(cluster)["consolidation"]["digest"]
    cluster.end_run = lambda run: Cluster.end_run(cluster, run)
    stopped = Run(cluster, {Run(Freeing()).index("consolidation.finish") + 1: FAILS}, consolidate_plan_digest=digest)
    assert len(stopped.report["consolidation"]["freed"]) == 1
    assert "not the one that was approved" in Run(cluster, consolidate_plan_digest=digest).errors


def test_no_pod_moves_if_a_node_that_the_plan_counts_on_cannot_be_uncordoned():
    cluster = Freeing()
    cluster.end_run = lambda run: Cluster.end_run(cluster, run)
    cluster.marks = {name: {"state": "emptying", "digest": "old", "since": "2026"} for name in WORKERS[:3]}
    cluster.consolidation_release = lambda host, me, nodes: []
    assert "could not be uncordoned" in Run(cluster).errors
    assert cluster.moved == []


def test_another_plan_than_the_approved_one_is_refused():
    cluster = Freeing()
    digest = dry_run(cluster)["consolidation"]["digest"]
    cluster.homes += WORKERS
    cluster.homes.pop()
    assert "not the one that was approved" in Run(cluster, consolidate_plan_digest=digest).errors
    assert not cluster.marks


def test_a_run_that_cannot_uncordon_says_so():
    cluster = Freeing()
    cluster.end_run = lambda run: None
    first = Run(Freeing()).index("consolidation.move")
    report = Run(cluster, dict.fromkeys(range(first, first + 4), FAILS)).report
    assert "may still be cordoned" in report["state"] and len(cluster.marks) == 2
    assert report["consolidation"]["freed"] == []


def test_a_node_that_changed_before_its_cordon_is_freed_by_the_next_run():
    cluster = Freeing()
    cluster.end_run, cluster.changing = lambda run: Cluster.end_run(cluster, run), 1
    assert len(Run(cluster).report["consolidation"]["freed"]) == 1
    cluster.changing = 0
    assert len(Run(cluster).report["consolidation"]["freed"]) == 2


def test_an_app_that_ends_with_fewer_ready_pods_fails_the_run():
    cluster = Freeing()
    cluster.failing = 1
    assert "The ReplicaSet default/web has 7 Ready pods, and had 8" in Run(cluster).errors


def test_release_gives_back_what_was_freed_and_moves_nothing():
    cluster = Freeing()
    freed, homes = Run(cluster).report["consolidation"]["freed"], list(cluster.homes)
    cluster.variables = {"consolidate_release": True}
    assert sorted(dry_run(cluster)["released"]) == freed
    assert sorted(Run(cluster).report["released"]) == freed
    assert (cluster.marks, cluster.homes, Run(cluster).report["changed"]) == ({}, homes, False)
