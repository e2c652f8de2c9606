"""Plans and replays on a real scheduler."""

from collections import Counter

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import gate
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.remove_node.fit import Leaving
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement import rehearsal as rehearsal_module
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.cluster import Cluster
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.consolidation import Options, Planner
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.rehearsal import Rehearsal
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.replay import Replayer
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.schedulers import lab_version, stand_in
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.presets import expand
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION, Version
from support.kube import apart

from bench.cluster import ZONE
from bench.freeing import STOCK
from bench.snapshots import app, node, snapshot

PACK = expand({"preset": "pack"}, DEFAULT_VERSION)
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def plan_of(items, schedulers=STOCK, **options):
    cluster = Cluster(snapshot(items))
    with gate.dry_run(True), Rehearsal(cluster, schedulers) as rehearsal:
        return Planner(cluster, schedulers, Options(**{"spare_nodes": 0, **options})).plan(rehearsal)


def pool(name, count, zones=(), **spec):
    """Nodes with a taint of their own, and the fields that keep a pod among them."""
    labels = [{"pool": name, **({ZONE: zones[at]} if zones else {})} for at in range(count)]
    taints = [{"key": name, "effect": "NoSchedule"}]
    nodes = [node(f"{name}{at}", labels=labels[at], taints=taints) for at in range(count)]
    own = {"nodeSelector": {"pool": name}, "tolerations": [{"key": name, "operator": "Exists"}], **spec}
    return nodes, [each["metadata"]["name"] for each in nodes], own


def claimed(pod, name, driver="disk.example"):
    pod["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    claim = {"accessModes": ["ReadWriteOnce"], "volumeName": name}
    return [
        {"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": claim},
        {"kind": "PersistentVolume", "metadata": {"name": name}, "spec": {"csi": {"driver": driver}}},
    ]


def constrained():
    """By requests, each pool's four pods fit on one node. Its rule needs as many as it is listed with."""
    nodes, names, own = pool("plain", 4)
    items = [*nodes, *app("plain", names, **own)]
    nodes, names, own = pool("apart", 4, affinity=apart("apart"))
    items += [*nodes, *app("apart", names[:3], **own)]
    nodes, names, own = pool("port", 4)
    container = {"name": "app", "image": "app", "ports": [{"containerPort": 80, "hostPort": 80}]}
    items += [*nodes, *app("port", names[:2], **own | {"containers": [container]})]
    rule = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "matchLabelKeys": ["app"]}
    nodes, names, own = pool("zone", 4, "aabb", topologySpreadConstraints=[{**rule, "labelSelector": {}}])
    items += [*nodes, *app("zone", names, **own)]
    nodes, names, own = pool("disk", 4)
    owner, *pods = app("disk", names, **own)
    items += [*nodes, owner, *pods, *(each for pod in pods for each in claimed(pod, pod["metadata"]["name"]))]
    drivers = [{"name": "disk.example", "allocatable": {"count": 2}}]
    items += [{"kind": "CSINode", "metadata": {"name": name}, "spec": {"drivers": drivers}} for name in names]
    return items, {"plain": 1, "apart": 3, "port": 2, "zone": 2, "disk": 2}


@pytest.mark.parametrize("version", [str(DEFAULT_VERSION), pytest.param("1.25.3", marks=pytest.mark.long)])
def test_affinity_spread_taints_ports_and_volume_limits_hold(version):
    items, needed = constrained()
    plan = plan_of(items, stand_in(Version.parse(version), Version.parse(version), {}))
    assert Counter(name[:-1] for name in plan.kept) == needed
    assert all(move.source in plan.freed and move.target in plan.kept for move in plan.moves)
    assert all(move.source[:-1] == move.target[:-1] for move in plan.moves)
    assert "anti-affinity" in " ".join(hold.reason for holds in plan.kept.values() for hold in holds)


def test_a_pod_is_rehearsed_with_its_own_profile_and_one_that_cannot_be_stays():
    only_blue = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "blue", "operator": "Exists"}]}]}
    added = [{"name": "NodeAffinity", "args": {"addedAffinity": {REQUIRED: only_blue}}}]
    custom = {"schedulerName": "custom", "plugins": {"score": {"enabled": [{"name": "Coscheduling"}]}}}
    profiles = [{"schedulerName": "default-scheduler"}, {"schedulerName": "blue", "pluginConfig": added}, custom]
    schedulers = stand_in(DEFAULT_VERSION, DEFAULT_VERSION, {"profiles": profiles})
    items = [node("blue", labels={"blue": ""}), node("odd"), node("plain"), *app("web", ["plain"] * 2)]
    items += [*app("blue", ["blue"] * 2, schedulerName="blue"), *app("odd", ["odd"] * 2, schedulerName="custom")]
    plan = plan_of(items, schedulers)
    assert (plan.freed, plan.kept["odd"][0].cause) == (["plain"], "Another scheduler")
    assert "The profile custom cannot be rehearsed" in schedulers.warnings[0]


@pytest.mark.parametrize(("policy", "freed"), [("PreemptLowerPriority", []), ("Never", ["a1"])])
def test_a_pod_stays_if_its_replacement_would_preempt_while_it_stops(policy, freed):
    """Its zone is closed to its replacement until it is gone, and a pod with no owner fills the other zone."""
    term = {"topologyKey": ZONE, "labelSelector": {"matchLabels": {"app": "vip"}}}
    rules = {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}, "priority": 1000, "preemptionPolicy": policy}
    items = [node(name, labels={ZONE: name[0]}) for name in ("a1", "a2", "b1")]
    items += [*app("vip", ["a1"], **rules), *app("pin", ["a2"], resourceClaims=[{}]), *app("low", ["b1"], 8000)]
    plan = plan_of(items, may_move=("single-replica",))
    assert [name for name in plan.freed if name == "a1"] == freed
    assert freed or "preempt" in plan.kept["a1"][0].reason


def test_large_pods_move_first_when_node_by_node_would_strand_them():
    """Spread over both nodes that stay, the first node's small pods would leave room for no medium one."""
    items = [*(node(name) for name in ("a", "b", "x", "y")), *app("pin", ["x", "y"], 1000, resourceClaims=[{}])]
    items += [*app("large", ["a"], 4500), *app("medium", ["b"], 4400)]
    items += [each for number in range(3) for each in app(f"small{number}", ["a"], 1000)]
    plan = plan_of([*items, *app("other", ["b"], 1500)], may_move=("single-replica",))
    assert plan.freed == ["a", "b"]
    assert [move.pod.removeprefix("default/") for move in plan.moves[:3]] == ["large-0", "medium-0", "other-0"]


def test_replays_spread_by_owner_and_pile_up_pods_that_request_nothing():
    names = [f"w{number}" for number in range(4)]
    items = [*map(node, names), *app("web", names * 2, 100)[1:], *app("free", names * 30, 0)[1:]]
    cluster = Cluster(snapshot(items))
    usual = expand({"preset": "most-allocated"}, DEFAULT_VERSION)
    with Rehearsal(cluster, STOCK, [PACK, usual]) as rehearsal:

        def loads(prefix, profile):
            rehearsal.arrange({})
            verdicts = rehearsal.place([pod for pod in cluster.pods if pod.name.startswith(prefix)], profile)
            return sorted(Counter(verdict.node for verdict in verdicts.values()).values(), reverse=True)

        assert loads("default/free", PACK) == [110, 10]
        assert loads("default/web", PACK) == [8]
        # Without their owner, which this snapshot lacks and the lab makes up, they would share one node here too.
        assert len(loads("default/web", usual)) == 4


def test_a_replay_waits_for_the_pod_that_another_needs_and_counts_those_that_fit_nowhere():
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "b-cache"}}}
    items = [node("w1"), node("w2"), *app("a-web", ["w1"] * 2, affinity={"podAffinity": {REQUIRED: [term]}})]
    cluster = Cluster(snapshot([*items, *app("b-cache", ["w1"]), *app("huge", [""], 9000)]))
    with Rehearsal(cluster, STOCK, [PACK]) as rehearsal:
        result = Replayer(cluster, rehearsal, STOCK.profiles).result("pack", PACK)
    assert (result["nodes_used_range"], result["pending"], result["apps_on_one_node"]) == ([1, 1], 1, 1)


def test_a_lab_that_is_started_afresh_has_the_same_nodes_and_cordons(monkeypatch):
    monkeypatch.setattr(rehearsal_module, "_START_IN_DELETIONS", 0)
    cluster = Cluster(snapshot([node("w1"), node("w2"), *app("web", ["w1"] * 8)]))
    with Rehearsal(cluster, STOCK) as rehearsal:
        for _ in range(2):
            rehearsal.arrange({}, ["w1"])
            assert [verdict.node for verdict in rehearsal.place(cluster.pods).values()] == ["w2"] * 8


def test_a_removal_names_only_the_pods_that_would_stay_pending():
    items = [node("w1"), node("w2"), *app("apart", ["w1", "w2"], affinity=apart("apart")), *app("web", ["w2"])]
    leaving = Leaving(snapshot([*items, *app("batch", ["w2"], schedulerName="volcano")]), "w2")
    (misfit,), (warning,) = leaving.misfits(STOCK)
    assert misfit.startswith("default/apart-1: ") and "anti-affinity" in misfit
    assert warning.endswith("default/batch-0.")


def test_an_object_that_kubernetes_refuses_is_named():
    with pytest.raises(StowageError, match="does not accept the Node <b>"):
        plan_of([node("<b>"), node("w"), *app("web", ["<b>", "w"])])


def test_a_version_that_cannot_be_had_gives_way_to_the_nearest():
    version = lab_version(Version(1, 27, 9))
    assert version.minor in (25, 29)
    assert f"1.27 cannot be had, so the nearest, {version}," in stand_in(Version(1, 27, 9), version, {}).warnings[0]
