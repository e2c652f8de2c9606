"""Where pods land."""

import yaml
from ansible_collections.stowage.kubeadm.plugins.filter.spread import FilterModule
from support import runner
from support.kube import PACK, deployment, eventually, pod_spec


def test_six_replicas_land_on_one_worker_with_the_profile_and_on_three_without(cluster, kube):
    with kube.having(deployment("stock", 6, pod_spec(cpu="200m"))):
        assert len(kube.placed("stock", 6)) == 3
    with kube.having(yaml.safe_load((runner.ROOT / "docs/packed.yaml").read_text())):  # The README's example.
        (node,) = kube.placed("packed", 6)
        assert "worker" in node
        assert f"default/packed: 6 replicas on {node}" in cluster.play("status", status_placement=True).summary


def test_a_pods_own_spreading_and_affinity_hold_under_pack(cluster, kube):
    constraints = FilterModule().filters()["spread"]({"app": "spread"}, nodes=3)
    with kube.having(deployment("spread", 6, pod_spec(PACK, topologySpreadConstraints=constraints))):
        assert sorted(kube.placed("spread", 6).values()) == [2, 2, 2]
    term = {
        "matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [cluster.node("worker-2")]}]
    }
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    with kube.having(deployment("pinned", 3, pod_spec(PACK, affinity=affinity))):
        assert kube.placed("pinned", 3) == {cluster.node("worker-2"): 3}


def test_pods_move_on_a_drain_and_can_return_after_an_uncordon(kube):
    with kube.having(deployment("moving", 4, pod_spec(PACK, "300m"))):
        (first,) = kube.placed("moving", 4)
        kube("drain", first, "--pod-selector=app=moving")
        (second,) = kube.placed("moving", 4)
        assert second != first
        kube("uncordon", first)
        assert kube.placed("moving", 4) == {second: 4}  # Running pods do not move by themselves.
        kube("scale", "deployment/moving", "--replicas=16")
        eventually(lambda: first in kube.placed("moving", 16))
