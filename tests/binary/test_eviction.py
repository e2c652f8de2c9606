"""The node's side of a consolidation, on a real API server. The tests play the controllers and the kubelets."""

import contextlib

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import gate
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import drain, lock
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import NODES
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.cordon import mark_of, set_mark
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.snapshot import KINDS
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance import consolidation
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance.eviction import Mover
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.lab import Lab
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION

from bench.snapshots import node

PODS = KINDS["Pod"].path("default")
MARK = {"state": "emptying", "digest": "this", "since": "2000"}
TERMS = {"mark": MARK, "staying": [], "planned": {}, "may_move": [], "seconds": 2}
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
UNSCHEDULABLE = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]


@pytest.fixture(scope="module")
def lab():
    with Lab(DEFAULT_VERSION) as found:
        yield found


@pytest.fixture
def api(lab, monkeypatch):
    monkeypatch.setattr(consolidation, "Api", lambda **_: lab.api)
    monkeypatch.setattr(consolidation, "_PLACING_SECONDS", 0)
    monkeypatch.setattr(lock, "confirm", lambda *_: None)
    monkeypatch.setattr(lock, "renewed", contextlib.nullcontext)
    with gate.dry_run(False):
        yield lab.api
    lab.api.delete(PODS, gracePeriodSeconds=0)
    lab.api.delete(NODES)


def add_pod(api, name, status, **metadata):
    api.create(PODS, {**TEMPLATE, "metadata": {**TEMPLATE["metadata"], "name": name, **metadata}})
    api.request("PATCH", f"{PODS}/{name}/status", {"status": status})


def add_node(api, name, **mark):
    api.create(NODES, node(name))
    assert set_mark(api, name, MARK | mark, may_cordon=True)


def test_a_pod_that_preempts_stops_the_run_at_once(api):
    add_pod(api, "vip", {"conditions": UNSCHEDULABLE, "nominatedNodeName": "w1"})
    with pytest.raises(StowageError, match="default/vip is preempting pods on w1"):
        Mover(api, {}, TERMS).watch()


def test_a_replacement_must_stay_ready_for_its_owners_min_ready_seconds(api):
    spec = {"minReadySeconds": 2, "selector": {"matchLabels": {"app": "web"}}, "template": TEMPLATE}
    owner = api.create(KINDS["ReplicaSet"].path("default"), {"metadata": {"name": "web"}, "spec": spec})
    owners = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "controller": True, "name": "web"}]
    owners[0]["uid"] = owner["metadata"]["uid"]
    add_pod(api, "new", {"conditions": [{"type": "Ready", "status": "True"}]}, ownerReferences=owners)
    awaited = {"namespace": "default", "kind": "ReplicaSet", "name": "web", "pod": "old", "uid": "old", "ready": 1}
    mover, looks = Mover(api, {}, TERMS), []

    def watch():
        looks.append("")
        if len(looks) == 2:
            api.request("PATCH", f"{PODS}/new/status", {"status": {"conditions": [{"type": "Ready"}]}})
        return ""

    Mover(api, {}, TERMS).await_replacement(awaited)
    mover.watch = watch
    with pytest.raises(StowageError, match="has no Ready replacement"):
        mover.await_replacement(awaited)


def test_a_node_on_which_a_removal_has_begun_is_never_uncordoned(api):
    add_node(api, "w1")
    drain.cordon(api, "w1")
    assert consolidation.cordon({}, TERMS, ["w1"]).get("reopened") == consolidation.release({}, ["w1"]) == []
    assert mark_of(api.get(f"{NODES}/w1"))


def test_a_pending_pod_is_offered_the_nodes_of_earlier_runs_too(api, monkeypatch):
    add_node(api, "half")
    add_node(api, "earlier", state="freed", digest="that")
    add_pod(api, "waits", {"conditions": UNSCHEDULABLE})

    def scheduled(check, *_):
        if not mark_of(api.get(f"{NODES}/earlier")) and not check():
            api.create(f"{PODS}/waits/binding", {"metadata": {"name": "waits"}, "target": {"name": "earlier"}})
        return check()

    monkeypatch.setattr(consolidation, "poll", scheduled)
    assert consolidation.give_back({}, "this", []) == {"uncordoned": ["earlier", "half"], "freed": [], "pending": []}
