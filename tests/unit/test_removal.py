"""Which node a removal means, and what depends on it."""

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance.removal import local_volumes
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.remove_node import plan as removal
from cluster_facts import certificate

ELSEWHERE = {"host": "lb", "addresses": ["192.0.2.9"]}


def test_a_host_and_a_node_of_one_name_must_be_the_same():
    assert removal.find_node("Host1", {"Host1": "a"}, ["a"]) == removal.find_node("a", {"Host1": "a"}, ["a"])
    assert removal.find_node("gone", {"Host1": "a"}, ["a", "gone"]) == (None, "gone")
    with pytest.raises(StowageError, match="b is the node a"):
        removal.find_node("b", {"b": "a"}, ["a", "b"])
    with pytest.raises(StowageError, match="the same node"):
        removal.find_node("y", {"x": "a", "y": "a"}, ["a", "b"])


@pytest.mark.parametrize(
    ("host", "addresses", "refused"),
    [
        ("192.0.2.1", ["192.0.2.1"], True),
        ("api.example", ["192.0.2.1"], True),
        ("cp1", [], True),
        ("api.example", ["192.0.2.1", "192.0.2.2"], False),
        ("localhost", ["127.0.0.1"], False),
        ("", [], False),
    ],
)
def test_the_only_way_to_the_api_server_is_not_removed(host, addresses, refused):
    endpoint, own = {"host": host, "addresses": addresses}, ["192.0.2.1", "cp1"]
    assert removal.points_at(endpoint, own) == refused
    if refused:
        with pytest.raises(StowageError, match="controlPlaneEndpoint, "):
            removal.check_endpoint("cp1", own, endpoint, {})
        with pytest.raises(StowageError, match="kubelets of w1 "):
            removal.check_endpoint("cp1", own, ELSEWHERE, {"w1": endpoint, "w2": ELSEWHERE})


def test_which_volumes_go_with_a_node():
    def volume(name, source, key=None, *values, claimed=True):
        spec = {source: {}, **({"claimRef": {"namespace": "n", "name": name}} if claimed else {})}
        if key:
            term = {"matchExpressions": [{"key": key, "operator": "In", "values": list(values)}]}
            spec["nodeAffinity"] = {"required": {"nodeSelectorTerms": [term]}}
        return {"metadata": {"name": name}, "spec": spec}

    nodes = [{"metadata": {"name": name, "labels": {"host": name, "zone": "z"}}} for name in "ab"]
    volumes = [
        volume("local", "local", "host", "a"),
        volume("lvm", "csi", "host", "a"),
        volume("folder", "hostPath"),
        volume("unused", "local", "host", "a", claimed=False),
        volume("theirs", "local", "host", "b"),
        volume("zonal", "csi", "zone", "z"),
        volume("shared", "nfs"),
    ]
    claims = [{"persistentVolumeClaim": {"claimName": name}} for name in ("folder", "shared", "zonal")]
    found = local_volumes("a", nodes, iter(volumes), [{"metadata": {"namespace": "n"}, "spec": {"volumes": claims}}])
    assert [line.rpartition("/")[2] for line in found] == ["local", "lvm", "folder"]


def test_a_host_is_not_taken_for_the_node_that_has_its_host_name_now():
    facts = {"record": None, "kubelet_certificate": None, "authority": certificate("ca"), "server": ELSEWHERE}
    overview = {"nodes": {"cp1": {}, "w3": {"addresses": ["192.0.2.4"], "control_plane": False}}, "etcd": None}
    surveys = {
        "cp1": removal.Survey({**facts, "hostname": "cp1", "addresses": ["192.0.2.1"]}, overview),
        "old-w3": removal.Survey({**facts, "hostname": "w3", "addresses": ["192.0.2.3"]}),
    }
    plan = removal.plan_removal("old-w3", surveys, [])
    assert (plan.name, plan.is_registered) == ("old-w3", False)
