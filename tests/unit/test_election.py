"""Who holds the scheduler's lease, who wants it, and what the probes prove."""

from types import SimpleNamespace

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import election as _election
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import probe as _probe
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster import election, proof
from cluster_facts import ControlPlane

LEASE = ["kube-system", "kube-scheduler"]
CONFIG = "kind: KubeSchedulerConfiguration\nprofiles: [{schedulerName: addon}]\n"


def seen(holder="cp1_0a", leads=True, **other):
    pod = {"pod": "ns/addon-1", "node": "w1", "hostname": "addon-1", "permitted": True, "host_mounts": []}
    others = [{**pod, "argv": ["--config=/c.yaml"], "config": CONFIG, **other}] if other else []
    return [{"lease": LEASE, "enabled": True, "holder": holder, "leads": leads, "others": others}]


@pytest.mark.parametrize(
    ("other", "contends"),
    [
        ({"config": CONFIG}, True),
        ({"config": None, "argv": ["kube-scheduler"]}, True),
        ({"config": None, "argv": ["kube-scheduler", "--lock-object-name=own"]}, False),
        ({"config": CONFIG + "leaderElection: {leaderElect: false}"}, False),
        ({"config": CONFIG + "leaderElection: {leaderElect: false}", "argv": ["--config=c", "--leader-elect"]}, True),
        ({"config": CONFIG + "leaderElection: {resourceName: own}"}, False),
        ({"config": CONFIG + "leaderElection: {resourceNamespace: own}"}, False),
        ({"argv": ["--config", "/c.yaml", "--leader-elect=false"]}, False),
        ({"argv": ["--config", "/c.yaml", "--leader-elect-resource-name", "own"]}, False),
        ({"permitted": False}, False),
        ({"config": CONFIG + "clientConnection: {kubeconfig: /tenant/config}"}, False),
        ({"config": CONFIG + "clientConnection: {kubeconfig: /k/s.conf}", "host_mounts": ["/k"]}, True),
    ],
)
def test_which_other_scheduler_stops_a_restart(other, contends):
    assert bool(election.restart_problems(seen(**other))) == contends


def test_one_that_cannot_be_read_is_named_but_stops_nothing():
    assert election.restart_problems(seen(config=None)) == []
    assert ["could not be read" in line for line in election.warnings(seen(config=None))] == [True]
    assert election.restart_problems(seen(config=CONFIG) + seen(config=None))


@pytest.mark.parametrize(
    ("elections", "words"),
    [
        (seen(config=CONFIG), None),
        (seen("addon-1_0b", False, config=CONFIG), "does not serve default-scheduler"),
        (seen("addon-1_0b", False, config="kind: KubeSchedulerConfiguration"), None),
        (seen("cp1_0b", False, hostname="", node="node1"), "Pod ns/addon-1 holds the lease"),
        (seen("elsewhere_0b", False), "none of the control plane's"),
        (seen("cp1_0a", False) + seen("cp2_0b", False), None),
    ],
)
def test_the_holder_must_serve_our_profiles(elections, words):
    found = list(election.holder_problems(elections, {"cp1": "node1"}, ["default-scheduler"], True))
    assert [words in line for line in found] == [True] * bool(words)


def test_a_restart_may_mend_a_lease_that_nobody_holds_but_not_one_that_another_has():
    cluster = ControlPlane()
    assert (election.lease_problems(cluster.views(), False), election.stranger(cluster.views(), "cp2_0a")) == ([], "")
    assert "addon-1 holds the lease" in election.stranger(cluster.views(), "addon-1_0a")
    cluster.leader = ""
    assert ["Nobody holds" in line for line in election.lease_problems(cluster.views(), False)] == [True]
    assert election.lease_problems(cluster.views(), True) == []
    cluster.leader = "addon-1"
    assert ["addon-1 holds" in line for line in election.lease_problems(cluster.views(), True)] == [True]


@pytest.mark.parametrize(
    ("reasons", "full"),
    [
        ("3 Too many pods. preemption: 0/3 nodes are available: 3 No preemption victims found for incoming pod.", True),
        ("1 Too many pods, 2 Insufficient example.com/gpu.", True),
        ("1 Too many pods, 2 rejected by extender.", False),
        ("3 node(s) didn't match scheduler-enforced node affinity.", False),
    ],
)
def test_a_cluster_is_full_only_if_that_is_every_nodes_reason(reasons, full):
    assert _probe.is_full(f"answered Unschedulable: 0/3 nodes are available: {reasons}") == full


def test_only_pods_that_may_take_the_lease_are_looked_at():
    rule = {"verbs": ["update"], "apiGroups": ["coordination.k8s.io"], "resources": ["leases"]}
    rules = {"ours": {**rule, "resourceNames": ["kube-scheduler"]}, "own": {**rule, "resourceNames": ["own"]}}
    container = {"name": "c", "image": "x/custom:1", "args": ["--config=/etc/s/c.yaml"]}
    container["volumeMounts"] = [{"name": "v", "mountPath": "/etc/s/c.yaml", "subPath": "file"}]
    volume = {"name": "v", "configMap": {"name": "m", "items": [{"key": "key", "path": "file"}]}}
    pod = {"metadata": {"name": "p", "namespace": "ours", "uid": "1"}}
    pod["spec"] = {"nodeName": "w1", "containers": [container], "volumes": [volume]}
    listings = {
        "clusterroles": [{"metadata": {"name": name}, "rules": [found]} for name, found in rules.items()],
        "clusterrolebindings": [
            {
                "roleRef": {"kind": "ClusterRole", "name": name},
                "subjects": [{"kind": "ServiceAccount", "namespace": name, "name": "a"}],
            }
            for name in rules
        ],
        "roles": [],
        "rolebindings": [],
    }

    def request(_, path, **query):
        return {"items": [pod] if path == "/api/v1/namespaces/ours/pods" else listings[path.rpartition("/")[2]]}

    api = SimpleNamespace(request=request, get={"/api/v1/namespaces/ours/configmaps/m": {"data": {"key": CONFIG}}}.get)
    (found,) = _election.other_schedulers(api, _election.Lease(*LEASE), [])
    assert (found["pod"], found["config"], found["permitted"]) == ("ours/p", CONFIG, True)


BOUND = {"how": "bound to w1", "bound": True, "no_room": False}
FULL = {"how": "answered Unschedulable: Too many pods", "bound": False, "no_room": True}
NOWHERE = {"how": "answered Unschedulable: affinity", "bound": False, "no_room": False}


@pytest.mark.parametrize(
    ("default", "other", "named", "proved", "problems", "warnings"),
    [
        (BOUND, BOUND, ["other"], 2, 0, 0),
        (BOUND, NOWHERE, ["other"], 1, 1, 0),
        (BOUND, FULL, ["other"], 1, 1, 0),
        (BOUND, NOWHERE, [], 1, 0, 1),
        (FULL, FULL, ["other"], 2, 0, 1),
        (FULL, NOWHERE, ["other"], 1, 1, 1),
        (NOWHERE, NOWHERE, [], 0, 1, 1),
        (NOWHERE, BOUND, [], 1, 1, 0),
    ],
)
def test_unschedulable_proves_a_profile_only_on_a_full_cluster(default, other, named, proved, problems, warnings):
    found = proof.review({"default-scheduler": default, "other": other}, named)
    assert (len(found.proved), len(found.problems), len(found.warnings)) == (proved, problems, warnings)
