"""Rollouts and restarts on three control-plane nodes."""

import re

import pytest
import yaml
from support.kube import CONFIG, MANIFEST, deployment, eventually, inside, pod_spec, repeatedly, scheduler_pid, sh
from support.local import Local

cluster = Local("molecule-ha")
kube = cluster.kube
NODES = [cluster.node(f"cp-{number}") for number in (1, 2, 3)]


@pytest.fixture(scope="module", autouse=True)
def first_manifests():
    return [inside(node, "cat", MANIFEST) for node in NODES]


@pytest.fixture
def tight():
    cluster.play("scheduler", scheduler_profiles=[{"schedulerName": "tight", "preset": "pack"}])


def test_it_starts_with_the_stock_scheduler_behind_haproxy(first_manifests):
    assert "haproxy" in sh("docker", "top", cluster.node("lb"))
    assert (
        yaml.safe_load(kube.cluster_configuration())["controlPlaneEndpoint"]
        == f"{cluster.addresses()[cluster.node('lb')]}:6443"
    )
    assert ["--config" in manifest for manifest in first_manifests] == [False] * 3


def test_a_profile_is_added_and_then_changed_with_one_scheduler_down_at_most():
    def listening():
        return [bool(inside(node, "ss", "-Hltn", "sport = 10259")) for node in NODES]

    for preset, verb in (("most-allocated", "Added"), ("pack", "Changed")):
        before, leader = [scheduler_pid(node) for node in NODES], kube.leader()
        profiles = [{"schedulerName": "changing", "preset": preset}, {"schedulerName": "tight", "preset": "pack"}]
        with repeatedly(lambda: listening().count(False), 0.1) as down:
            run = cluster.play("scheduler", scheduler_profiles=profiles)
        assert max(down) == 1
        assert run.report["plan"]["order"][-1] == leader
        assert re.search(f"{verb} the profiles? .*changing", run.summary)
        assert all(scheduler_pid(node) != old for node, old in zip(NODES, before, strict=True))


def test_a_manifest_that_kubeadm_regenerates_has_the_flag_and_the_mount(tight):
    regenerate = (
        "mount -t tmpfs none /etc/kubernetes/manifests && kubeadm init phase control-plane scheduler --config "
        "/dev/stdin >&2"
    )
    text = inside(
        NODES[0],
        "unshare",
        "--mount",
        "sh",
        "-c",
        f"{regenerate} && cat {MANIFEST}",
        stdin=kube.cluster_configuration(),
    )
    spec = yaml.safe_load(text)["spec"]
    assert "stowage.kubeadm/restart" not in text
    assert f"--config={CONFIG}" in spec["containers"][0]["command"]
    assert {"name": "schedulerconfig", "mountPath": CONFIG, "readOnly": True} in spec["containers"][0]["volumeMounts"]
    assert {"name": "schedulerconfig", "hostPath": {"path": CONFIG, "type": "File"}} in spec["volumes"]


def test_the_profile_still_packs_after_the_leaders_node_is_stopped(tight):
    leader = kube.leader()
    sh("docker", "stop", leader)
    eventually(lambda: kube.leader() != leader)
    eventually(lambda: kube("cordon", leader))
    eventually(lambda: kube.apply(deployment("after", 4, pod_spec("tight", "200m"))) is None)
    assert len(kube.placed("after", 4)) == 1
    assert f"{leader} is unreachable" in cluster.refused("scheduler").error
    staying = next(node for node in NODES if node != leader)
    assert "would break etcd's quorum" in cluster.refused("remove_node", stowage_node=staying).error
    kube("delete", "deployment/after")
    kube("uncordon", leader)
    cluster.play("start")


def test_stop_and_start_bring_it_back_whole(tight):
    addresses = cluster.addresses()
    cluster.play("stop")
    assert cluster.labelled("ps") == []
    cluster.play("start")
    assert cluster.addresses() == addresses
    assert kube.serves("tight")
    assert cluster.play("site").changed == 0
