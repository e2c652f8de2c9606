"""Where a real kube-scheduler puts pods, under each preset and with the spread filter."""

import json
from collections import Counter
from statistics import median

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.placement import summarize
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.presets import PRESETS, expand
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.spread import spread
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from scheduler_binary import ask

from bench.arrivals import CONCURRENT_REPLICA_SETS, Deployments, Pods
from bench.cluster import DEPLOYMENTS, HOSTNAME, NODE_CPU, NODES, PODS, ZONE, Cluster, node_of, pod_spec
from bench.control_plane import ControlPlane
from bench.workload import Trial

GPU = "nvidia.com/gpu"
WEB = {"app": "web"}
PACKERS = ["pack", "pack-resilient"]
OLDER = ["1.25.3", "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4"]
WITH_IMAGES = {"score": {"enabled": [{"name": "ImageLocality"}]}}
PROFILES = [
    {"schedulerName": "default-scheduler", "preset": "pack"},
    *({"schedulerName": preset, "preset": preset} for preset in PRESETS),
    *({"schedulerName": f"{preset}-weighted", "preset": preset, "resources": {GPU: 10}} for preset in PRESETS),
    {"schedulerName": "pack-images", "preset": "pack", "plugins": WITH_IMAGES},
]
CONTROL_PLANE = {"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}
REPLICAS_OF_WEB = {"labelSelector": {"matchLabels": WEB}, "topologyKey": HOSTNAME}
ON_N3 = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": ["n3"]}]}
REQUIRED, PREFERRED = (f"{how}DuringSchedulingIgnoredDuringExecution" for how in ("required", "preferred"))
ONE_EACH = {"n0": 1, "n1": 1, "n2": 1, "n3": 1}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(PROFILES) as running:
        yield running


@pytest.fixture
def cluster(plane):
    cluster = Cluster(plane.api)
    yield cluster
    cluster.clear()


def add_nodes(cluster, count, zones=0, **traits):
    for index in range(count):
        cluster.add_node(f"n{index}", {ZONE: f"z{index % zones}"} if zones else {}, **traits)


def occupy(cluster, node, share):
    cluster.add_pod(f"on-{node}", pod_spec("stock", int(share * NODE_CPU), int(share * 32768), nodeName=node))


def homes(cluster, count, placed=None, app="web"):
    """Replicas by node; those that are Pending are under None."""
    return Counter(map(node_of, cluster.attempted(app, count, count if placed is None else placed)))


def place(cluster, scheduler, replicas, placed=None, cpu=250, app="web", **fields):
    cluster.settle()
    cluster.deploy(app, replicas, pod_spec(scheduler, cpu, 2 * cpu, **fields))
    return homes(cluster, replicas, placed, app)


@pytest.mark.parametrize(
    ("version", "api"),
    [
        ("1.25.3", "v1beta2"),
        ("1.25.3", "v1beta3"),
        ("1.25.3", "v1"),
        *(pytest.param(version, "v1", marks=pytest.mark.long) for version in OLDER[1:]),
        ("1.34.3", "v1"),
    ],
)
def test_every_preset_is_valid(version, api):
    api = f"kubescheduler.config.k8s.io/{api}"
    own_strategy = [{"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}]
    wanted = [*PROFILES, {"schedulerName": "overlaid", "preset": "pack-resilient", "pluginConfig": own_strategy}]
    profiles = [expand(profile, Version.parse(version), api) for profile in wanted]
    config = {"apiVersion": api, "kind": "KubeSchedulerConfiguration", "profiles": profiles}
    answer = ask(version, json.dumps(config).encode())
    assert answer.accepted, answer.log
    assert len(yaml.safe_load(answer.defaulted)["profiles"]) == len(wanted)


@pytest.mark.parametrize(("scheduler", "nodes"), [("stock", 4), ("most-allocated", 4), ("pack", 1), (None, 1)])
def test_only_pack_puts_replicas_together_also_as_the_default(cluster, scheduler, nodes):
    add_nodes(cluster, 4)
    assert len(place(cluster, scheduler, 6, cpu=1000)) == nodes


def test_pack_drops_the_spreading_over_zones(cluster):
    add_nodes(cluster, 3, zones=3)
    assert len(place(cluster, "pack", 3)) == 1


def test_pack_resilient_spreads_over_nodes_in_use_with_no_zone_labels(cluster):
    add_nodes(cluster, 6)
    for node in ("n1", "n4"):
        occupy(cluster, node, 0.5)
    assert place(cluster, "pack-resilient", 2) == {"n1": 1, "n4": 1}


def test_pack_resilient_prefers_another_zone_to_a_fuller_node(cluster):
    add_nodes(cluster, 4, zones=2)
    for node, share in {"n0": 0.6, "n2": 0.5, "n1": 0.4}.items():
        occupy(cluster, node, share)
    assert place(cluster, "pack-resilient", 2) == {"n0": 1, "n1": 1}


def test_pack_resilient_leaves_no_pod_pending_while_a_node_has_room(cluster):
    add_nodes(cluster, 2, zones=2)
    occupy(cluster, "n1", 1)
    assert place(cluster, "pack-resilient", 8, cpu=1000) == {"n0": 8}


@pytest.mark.parametrize(("scheduler", "stays"), [("pack", True), ("pack-resilient", True), ("pack-images", False)])
def test_an_image_on_empty_nodes_does_not_undo_the_packing(cluster, scheduler, stays):
    add_nodes(cluster, 3, images={"app:1": 2**31})
    cluster.add_node("in-use")
    occupy(cluster, "in-use", 0.1)
    assert ("in-use" in place(cluster, scheduler, 1)) == stays


@pytest.mark.parametrize(
    ("scheduler", "fits"), [("pack-weighted", True), ("pack-resilient-weighted", True), ("stock", False)]
)
def test_single_gpu_pods_leave_room_for_a_whole_node_job(cluster, scheduler, fits):
    add_nodes(cluster, 3, extended={GPU: 4})
    cluster.settle()
    for number in range(5):
        cluster.add_pod(f"small-{number}", pod_spec(scheduler, 100, 100, {GPU: 1}), app="small")
    assert sorted(homes(cluster, 5, app="small").values()) == ([1, 4] if fits else [1, 2, 2])
    cluster.add_pod("job", pod_spec(scheduler, 100, 100, {GPU: 4}))
    assert (None not in homes(cluster, 1, placed=0, app="job")) == fits


@pytest.mark.parametrize(
    ("scheduler", "node"), [("pack-weighted", "n0"), ("pack-resilient-weighted", "n0"), ("pack", "n1")]
)
def test_the_gpu_weight_outvotes_a_node_that_is_fuller_in_cpu(cluster, scheduler, node):
    add_nodes(cluster, 2, extended={GPU: 4})
    cluster.add_pod("first", pod_spec("stock", 100, 100, {GPU: 1}, nodeName="n0"))
    occupy(cluster, "n1", 0.5)
    assert place(cluster, scheduler, 1, extended={GPU: 1}) == {node: 1}


@pytest.mark.parametrize("preset", PRESETS)
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [ON_N3]}}}}, {"n3": 4}),
        ({"affinity": {"podAntiAffinity": {REQUIRED: [REPLICAS_OF_WEB]}}}, ONE_EACH),
        ({"topologySpreadConstraints": spread(WEB, nodes=2)}, ONE_EACH),
    ],
    ids=["affinity", "anti-affinity", "spread"],
)
def test_what_a_pod_requires_holds(cluster, preset, fields, expected):
    add_nodes(cluster, 4)
    occupy(cluster, "n0", 0.8)
    assert place(cluster, preset, 4, **fields) == expected


@pytest.mark.parametrize("preset", PACKERS)
@pytest.mark.parametrize(
    ("affinity", "expected"),
    [
        ({"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": ON_N3}]}}, {"n3": 4}),
        ({"podAntiAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": REPLICAS_OF_WEB}]}}, ONE_EACH),
    ],
    ids=["affinity", "anti-affinity"],
)
def test_what_a_pod_prefers_outvotes_a_fuller_node(cluster, preset, affinity, expected):
    add_nodes(cluster, 4)
    occupy(cluster, "n0", 0.8)
    assert place(cluster, preset, 4, affinity=affinity) == expected


def test_a_soft_spread_constraint_outvotes_pack(cluster):
    add_nodes(cluster, 4)
    occupy(cluster, "n0", 0.8)
    soft = REPLICAS_OF_WEB | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    assert place(cluster, "pack", 4, topologySpreadConstraints=[soft]) == ONE_EACH


@pytest.mark.parametrize("preset", PACKERS)
def test_a_soft_taint_keeps_pods_off_the_fullest_node(cluster, preset):
    cluster.add_node("leaving", taints=[{"key": "leaving", "effect": "PreferNoSchedule"}])
    add_nodes(cluster, 1)
    occupy(cluster, "leaving", 0.8)
    assert place(cluster, preset, 2) == {"n0": 2}


def grow_from_one_worker(cluster, scheduler):
    """Return the replicas by node: with one worker, with a second, and after scaling from 3 to 30."""
    cluster.add_node("cp", taints=[CONTROL_PLANE])
    cluster.add_node("n0")
    alone = place(cluster, scheduler, 3, placed=1, topologySpreadConstraints=spread(WEB, nodes=2))
    cluster.add_node("n1")
    joined = homes(cluster, 3)
    cluster.scale("web", 30)
    return alone, set(joined), homes(cluster, 30)


GROWTH = ({"n0": 1, None: 2}, {"n0", "n1"}, {"n0": 15, "n1": 15})


@pytest.mark.parametrize("scheduler", ["stock", "pack"])
def test_spread_asks_for_a_second_node_and_then_scales(cluster, scheduler):
    assert grow_from_one_worker(cluster, scheduler) == GROWTH


def test_a_plain_constraint_is_satisfied_by_one_node(cluster):
    add_nodes(cluster, 1)
    plain = REPLICAS_OF_WEB | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    assert place(cluster, "stock", 3, topologySpreadConstraints=[plain]) == {"n0": 3}


@pytest.mark.parametrize(("skew", "expected"), [(1, {"n0": 1, "n1": 1, None: 4}), (3, {"n0": 3, "n1": 3})])
def test_a_full_node_caps_the_others(cluster, skew, expected):
    add_nodes(cluster, 3)
    occupy(cluster, "n2", 1)
    constraints = spread(WEB, nodes=2, max_skew=skew)
    assert place(cluster, "stock", 6, placed=2 * skew, topologySpreadConstraints=constraints) == expected


def test_a_new_revision_spreads_by_itself(cluster):
    add_nodes(cluster, 1)
    place(cluster, "pack", 1, topologySpreadConstraints=spread(WEB, nodes=2))
    template = {"metadata": {"annotations": {"revision": "2"}}}
    cluster.api.request("PATCH", f"{DEPLOYMENTS}/web", {"spec": {"template": template}})
    assert homes(cluster, 2, placed=0) == {"n0": 2}


def test_spread_waits_for_a_second_zone_and_allows_unequal_ones(cluster):
    add_nodes(cluster, 3, zones=1)
    constraints = spread(WEB, nodes=2, zones=2)
    assert place(cluster, "pack", 8, placed=1, topologySpreadConstraints=constraints)[None] == 7
    cluster.add_node("far", {ZONE: "z1"})
    assert homes(cluster, 8)["far"] == 4


def test_more_nodes_than_zones_can_block_on_unequal_zones(cluster):
    add_nodes(cluster, 3, zones=1)
    cluster.add_node("far", {ZONE: "z1"})
    assert place(cluster, "pack", 4, placed=3, topologySpreadConstraints=spread(WEB, nodes=3, zones=2))[None] == 1


def test_the_summary_counts_room_as_the_scheduler_does(cluster):
    def container(name, cpu, **fields):
        return {"name": name, "image": "app:1", "resources": {"requests": {"cpu": cpu}}, **fields}

    cluster.add_node("cp", taints=[CONTROL_PLANE])
    add_nodes(cluster, 1)
    first = [container("sidecar", "0.5", restartPolicy="Always"), container("setup", "2")]
    place(cluster, "pack", 2, initContainers=first)
    summary = summarize(cluster.api.get(NODES)["items"], cluster.api.get(PODS)["items"])
    assert (summary["workload_nodes"], summary["nodes_in_use"], summary["fewest_nodes"]) == (1, 1, 1)
    assert [(w["kind"], w["name"]) for w in summary["single_node_workloads"]] == [("Deployment", "web")]
    free = NODE_CPU - summary["nodes"][1]["cpu_millicores"]["requested"]
    assert place(cluster, "pack", 1, placed=0, cpu=free + 1, app="too-big") == {None: 1}
    assert place(cluster, "pack", 1, placed=0, cpu=free, app="exact") == {"n0": 1}


def test_real_deployments_pack_before_and_after_churn(plane, cluster):
    add_nodes(cluster, 50)
    cluster.settle()
    trial = Trial(plane, Deployments(cluster), "pack", seed=0)
    for outcome in (trial.add(20), trial.replace_a_third()):
        assert outcome["nodes_used"] <= outcome["lower_bound"] + 1


@pytest.mark.long
@pytest.mark.parametrize(("nodes", "apps", "zones"), [(50, 20, 0), (50, 20, 3), (300, 60, 0)])
def test_the_presets_keep_their_promises(nodes, apps, zones):
    with ControlPlane(PROFILES, controllers=False) as plane:
        cluster = Cluster(plane.api)
        add_nodes(cluster, nodes, zones)
        arrival = Pods(cluster, CONCURRENT_REPLICA_SETS)
        outcomes = {preset: [] for preset in PACKERS}
        for preset in PACKERS:
            for seed in range(10):
                trial = Trial(plane, arrival, preset, seed)
                outcomes[preset].append(trial.add(apps))
                trial.close()
    for preset, share, slack in [("pack", 0.03, 1), ("pack-resilient", 0.15, 3)]:
        excess = [o["nodes_used"] - o["lower_bound"] - max(share * o["lower_bound"], slack) for o in outcomes[preset]]
        assert median(excess) <= 0
    assert median(o["apps_on_one_node"] for o in outcomes["pack-resilient"]) <= apps / 20


@pytest.mark.parametrize("version", [OLDER[0], *(pytest.param(v, marks=pytest.mark.long) for v in OLDER[1:])])
def test_older_versions_place_alike(version):
    version = Version.parse(version)
    with ControlPlane(PROFILES, version) as plane:
        cluster = Cluster(plane.api)
        add_nodes(cluster, 6)
        for node in ("n1", "n4"):
            occupy(cluster, node, 0.5)
        assert place(cluster, "pack-resilient", 2) == {"n1": 1, "n4": 1}
        assert len(place(cluster, "pack", 6, app="packed")) == 1
        elsewhere = {"nodeAffinity": {PREFERRED: [{"weight": 1, "preference": ON_N3}]}}
        assert place(cluster, "pack", 1, app="choosy", affinity=elsewhere) == {"n3": 1}
        if version >= Version(1, 27, 0):
            cluster.clear()
            assert grow_from_one_worker(cluster, "pack") == GROWTH
