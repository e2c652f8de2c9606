import itertools
import json
import weakref

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.placement import summarize
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.quantities import amounts, pod_requests
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.view import render
from hypothesis import given, settings
from hypothesis import strategies as st

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def node(name, cpu=4, memory="8Gi", taint=None, effect="NoSchedule", unschedulable=False, **more):
    spec = {"unschedulable": unschedulable, "taints": [{"key": taint, "effect": effect}] if taint else []}
    allocatable = {"cpu": str(cpu), "memory": memory, "pods": "110", **more}
    return {"metadata": {"name": name}, "spec": spec, "status": {"allocatable": allocatable}}


def container(cpu, **fields):
    return {"name": "main", "resources": {"requests": {"cpu": str(cpu)}}, **fields}


def pod(on, cpu=1, memory="0", owner=None, phase="Running", requests=None, **metadata):
    if owner:
        kind, name = owner.split("/")
        metadata["ownerReferences"] = [{"kind": kind, "name": name, "controller": True}]
    containers = [{"name": "main", "resources": {"requests": {"cpu": str(cpu), "memory": memory, **(requests or {})}}}]
    return {"metadata": metadata, "spec": {"nodeName": on, "containers": containers}, "status": {"phase": phase}}


def counts(nodes, pods):
    summary = summarize(nodes, pods)
    return summary["nodes_in_use"], summary["fewest_nodes"]


@pytest.mark.parametrize(
    ("quantity", "thousandths"),
    [
        ("250m", 250),
        ("1.1", 1100),
        ("1Ki", 1024_000),
        ("1.5M", 15 * 10**8),
        ("2e3", 2 * 10**6),
        ("1E", 10**21),
        ("1n", 1),
    ],
)
def test_quantities(quantity, thousandths):
    assert amounts({"x": quantity}) == {"x": thousandths}


@pytest.mark.parametrize("quantity", ["", "1GB", "much"])
def test_a_bad_quantity_is_named(quantity):
    with pytest.raises(StowageError, match="not a Kubernetes quantity"):
        amounts({"x": quantity})


@pytest.mark.parametrize(
    ("spec", "cores"),
    [
        ({"containers": [{"name": "bare"}]}, 0),
        ({"containers": [container(1), container(2)]}, 3),
        ({"initContainers": [container(5), container(4)]}, 5),
        ({"initContainers": [container(2, restartPolicy="Always")]}, 3),
        ({"initContainers": [container(2, restartPolicy="Always"), container(5)]}, 7),
        ({"initContainers": [container(5), container(2, restartPolicy="Always")]}, 5),
        ({"initContainers": [container(5)], "overhead": {"cpu": "1"}}, 6),
        ({"resources": {"requests": {"cpu": "4"}}, "overhead": {"cpu": "1"}}, 5),
    ],
)
def test_requests_add_up_as_in_the_scheduler(spec, cores):
    assert pod_requests({"spec": {"containers": [container(1)]} | spec})["cpu"] == cores * 1000


@pytest.mark.parametrize(("wants", "reason", "cores"), [(1, "Deferred", 2), (3, "Deferred", 3), (99, "Infeasible", 2)])
def test_a_pod_that_is_being_resized(wants, reason, cores):
    status = {"containerStatuses": [container(2)], "conditions": [{"type": "PodResizePending", "reason": reason}]}
    assert pod_requests({"spec": {"containers": [container(wants)]}, "status": status})["cpu"] == cores * 1000


def test_only_pods_that_hold_room_count():
    pods = [
        pod("a", phase="Succeeded"),
        pod("a", phase="Failed"),
        pod(None),
        pod("gone"),
        pod("a", deletionTimestamp="t"),
    ]
    summary = summarize([node("a")], pods)
    assert summary["nodes"][0]["cpu_millicores"] == {"requested": 1000, "allocatable": 4000}
    assert summary["pending_pods"] == 1


def test_daemon_and_static_pods_take_room_but_put_no_node_in_use():
    nodes = [node(name) for name in "abcd"]
    pinned = [pod(name, owner="DaemonSet/agent") for name in "abcd"]
    pinned += [pod(name, annotations={"kubernetes.io/config.mirror": "x"}) for name in "abcd"]
    assert counts(nodes, pinned) == (0, 0)
    assert counts(nodes, [*pinned, pod("a"), pod("b"), pod("c")]) == (3, 2)


def test_a_control_plane_node_counts_only_without_its_taint():
    pods = [pod("cp"), pod("a", 3), pod("b", 3)]
    assert counts([node("cp", 64, taint=CONTROL_PLANE), node("a"), node("b")], pods) == (2, 2)
    assert counts([node("cp", 64), node("a"), node("b")], pods) == (3, 1)


@pytest.mark.parametrize(
    ("big", "fewest"),
    [
        ({}, 1),
        ({"taint": "soft", "effect": "PreferNoSchedule"}, 1),
        ({"taint": "dedicated"}, 2),
        ({"taint": "node.kubernetes.io/not-ready"}, 2),
        ({"unschedulable": True}, 2),
    ],
)
def test_a_large_node_helps_only_if_pods_can_go_there(big, fewest):
    assert counts([node("a"), node("b"), node("big", 16, **big)], [pod("a", 3), pod("b", 3)]) == (2, fewest)


def test_pods_of_a_cordoned_node_could_move():
    cordoned = node("b", taint="node.kubernetes.io/unschedulable", unschedulable=True)
    assert counts([node("a"), cordoned], [pod("a"), pod("b")]) == (2, 1)


@pytest.mark.parametrize(("room", "asks"), [({"pods": "2"}, {}), ({"x.io/gpu": "2"}, {"x.io/gpu": "1"})])
def test_any_resource_can_be_the_limit(room, asks):
    assert counts([node(name, **room) for name in "abc"], [pod(name, 0, requests=asks) for name in "abc"]) == (3, 2)


def test_one_node_with_the_cpu_and_another_with_the_memory_are_two():
    assert counts([node("a", 16, "2Gi"), node("b", 2, "16Gi")], [pod("a", 12, "1Gi"), pod("b", 1, "12Gi")]) == (2, 2)


sizes = st.tuples(st.integers(0, 4), st.integers(0, 4))


@settings(deadline=None)
@given(st.lists(st.tuples(st.lists(sizes, max_size=2), sizes), min_size=1, max_size=3))
def test_no_real_packing_beats_the_fewest(layout):
    rooms = [tuple(map(sum, zip(spare, *held, strict=True))) for held, spare in layout]
    pods = [(home, size) for home, (held, _) in enumerate(layout) for size in held]

    def fits(homes):
        return all(
            sum(size[axis] for home, (_, size) in zip(homes, pods, strict=True) if home == index) <= room[axis]
            for index, room in enumerate(rooms)
            for axis in (0, 1)
        )

    best = min(len(set(homes)) for homes in itertools.product(range(len(rooms)), repeat=len(pods)) if fits(homes))
    nodes = [node(f"n{index}", cpu, f"{memory}Gi") for index, (cpu, memory) in enumerate(rooms)]
    _, fewest = counts(nodes, [pod(f"n{home}", cpu, f"{memory}Gi") for home, (cpu, memory) in pods])
    assert bool(pods) <= fewest <= best


def test_workloads_on_one_node():
    pods = [
        *(pod("a", owner=f"ReplicaSet/web-{revision}", labels={"pod-template-hash": revision}) for revision in "xy"),
        pod("b", owner="ReplicaSet/web-x", labels={"pod-template-hash": "x"}, deletionTimestamp="t"),
        *(pod(name, owner="StatefulSet/db") for name in "aba"),
        *(pod("b", owner="StatefulSet/db", namespace="other") for _ in range(3)),
        *(pod("a", owner=owner) for owner in ("ReplicaSet/single", "Job/batch", "Job/batch", None, None)),
    ]
    assert summarize([node("a"), node("b")], pods)["single_node_workloads"] == [
        {"namespace": "default", "kind": "Deployment", "name": "web", "replicas": 2, "node": "a"},
        {"namespace": "other", "kind": "StatefulSet", "name": "db", "replicas": 3, "node": "b"},
    ]


def test_pods_are_read_as_a_stream_and_not_kept():
    class Pod(dict):
        pass

    alive, most = [], 0

    def stream():
        nonlocal most
        for _ in range(50):
            item = Pod(pod("a", owner="StatefulSet/db"))
            alive.append(weakref.ref(item))
            most = max(most, sum(ref() is not None for ref in alive))
            yield item

    assert summarize(iter([node("a")]), stream())["nodes"][0]["pods"] == 50
    assert most <= 2


def test_the_picture():
    nodes = [node("cp", taint=CONTROL_PLANE), node("w1"), node("w2", taint="gpu"), node("w3"), node("w4")]
    pods = [pod("cp", "10m"), pod("w1", 1, "4Gi", "StatefulSet/db"), pod("w1", 1, "3900Mi", "StatefulSet/db")]
    assert render(json.loads(json.dumps(summarize(nodes, [*pods, pod("w3"), pod(None)])))) == [
        "Node  CPU requested                        Memory requested (GiB)               Pods",
        "cp    [#...................]   0% 0.0/4.0  [....................]   0% 0.0/8.0  1     control plane",
        "w1    [##########..........]  50% 2.0/4.0  [###################.]  98% 7.8/8.0  2",
        "w2    [....................]   0% 0.0/4.0  [....................]   0% 0.0/8.0  0     tainted, idle",
        "w3    [#####...............]  25% 1.0/4.0  [....................]   0% 0.0/8.0  1",
        "w4    [....................]   0% 0.0/4.0  [....................]   0% 0.0/8.0  0     idle",
        "",
        "Nodes in use: 2 of 4. The fewest that could hold the requests: 1.",
        "That is a lower bound: affinity, spreading and the sizes of pods can call for more.",
        "Pods that wait for a node, and are not counted: 1.",
        "Workloads with all their replicas on one node:",
        "  StatefulSet default/db: 2 replicas on w1",
    ]


def test_odd_clusters_are_drawn():
    assert render(summarize([], [])) == ["The cluster has no nodes."]
    lines = render(summarize([{"metadata": {"name": "new"}}, node("over")], [pod("over", 6)]))
    assert "none allocatable" in lines[1]
    assert "[####################] 150% 6.0/4.0" in lines[2]
    assert lines[-1] == "No workload has all its replicas on one node."
