"""What holds a node, and which nodes a plan frees."""

import json
import random
from collections import Counter

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.cordon import CONSOLIDATED, mark_of
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.holds import Holds
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.cautions import about_moves, about_requests
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.cluster import Cluster
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.consolidation import Options, Planner
from fakes.rehearsal import FakeRehearsal

from bench.freeing import STOCK
from bench.snapshots import app, node, snapshot

EVERYTHING = ("single-replica", "statefulset", "job", "empty-dir")
NOT_READY = [{"type": "Ready", "status": "False"}]


def planner(items, **options):
    cluster = Cluster(snapshot(items))
    return Planner(cluster, STOCK, Options(**{"spare_nodes": 0, **options})), FakeRehearsal(cluster)


def plan_of(items, **options):
    found, rehearsal = planner(items, **options)
    return found.plan(rehearsal)


def marked(name, state="freed", **mark):
    found = node(name, unschedulable=True)
    text = json.dumps({"format_version": 1, "state": state, "digest": "sha256:old", "since": "2026", **mark})
    found["metadata"]["annotations"] = {CONSOLIDATED: text}
    return found


class Case:
    """One pod on the node `a`, whose sibling is on a node that stays in any case."""

    def __init__(self):
        self.node, self.more = node("a"), []
        self.owner, self.pod, self.sibling = app("web", ["a", "cp"])

    def causes(self, *may_move):
        stays = node("cp", labels={"node-role.kubernetes.io/control-plane": ""})
        items = [self.node, stays, self.owner, self.pod, self.sibling, *self.more]
        return [hold.cause for hold in plan_of(filter(None, items), may_move=may_move).kept.get("a", ())]

    def owned_by(self, kind, **spec):
        self.owner |= {"kind": kind, "spec": self.owner["spec"] | spec}
        for pod in (self.pod, self.sibling):
            pod["metadata"]["ownerReferences"][0]["kind"] = kind

    def alone(self, **spec):
        self.sibling, self.owner["spec"]["replicas"] = None, 1
        self.pod["spec"] |= spec

    def mounts(self, **volume):
        self.pod["spec"]["volumes"] = [{"name": "data", **volume}]

    def claims(self, mode="ReadWriteOnce", is_shared=False, **source):
        self.mounts(persistentVolumeClaim={"claimName": "data"})
        self.sibling["spec"]["volumes"] = self.pod["spec"]["volumes"] if is_shared else []
        claim = {"volumeName": "pv", "accessModes": [mode]}
        self.more.append({"kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim})
        self.more.append({"kind": "PersistentVolume", "metadata": {"name": "pv"}, "spec": source})

    def budgets(self, *allowed, selector=None):
        spec = {"selector": {"matchLabels": {"app": "web"}} if selector is None else selector}
        for at, number in enumerate(allowed):
            budget = {"metadata": {"name": f"b{at}"}, "spec": spec, "status": {"disruptionsAllowed": number}}
            self.more.append({"kind": "PodDisruptionBudget", **budget})

    def annotated(self, what, key, value):
        getattr(self, what)["metadata"]["annotations"] = {key: value}

    def degraded(self):
        self.owned_by("StatefulSet", replicas=3)

    def has_a_failing_third(self):
        self.owner, *_, third = app("web", ["", "", "cp"])
        self.more.append(third | {"status": {"conditions": NOT_READY}})

    def has_local_ephemeral_volume(self):
        self.has_idle_volume("a")
        self.more[0]["metadata"]["name"] = "web-0-data"
        self.mounts(ephemeral={})

    def has_idle_volume(self, *values):
        term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": list(values)}]}
        self.claims(csi={"driver": "lvm"}, nodeAffinity={"required": {"nodeSelectorTerms": [term]}})
        self.pod["spec"]["volumes"] = []

    def stopping(self):
        self.pod["metadata"]["deletionTimestamp"] = "2026"

    def outdated(self):
        self.owned_by("StatefulSet")
        self.owner["status"], self.pod["metadata"]["labels"]["controller-revision-hash"] = {"updateRevision": "2"}, "1"


AUTOSCALER, MARK = "cluster-autoscaler.kubernetes.io", "Another tool's mark"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda c: c.pod["metadata"].pop("ownerReferences"), "A pod with no owner"),
        (lambda c: c.owner["metadata"].update(name="another"), "A pod with no owner"),
        (lambda c: c.pod["metadata"]["ownerReferences"][0].update(kind="Kafka"), "An unknown kind of owner"),
        (lambda c: c.owned_by("Job", backoffLimit=0), "A Job"),
        (lambda c: c.owned_by("Job", backoffLimitPerIndex=0), "A Job"),
        (lambda c: c.owned_by("Job", podFailurePolicy={"rules": [{"action": "FailJob"}]}), "A Job"),
        (lambda c: c.degraded(), "An app that lacks a replica"),
        (lambda c: c.has_a_failing_third(), "An app that lacks a replica"),
        (lambda c: c.has_idle_volume("a"), "A volume with no pod"),
        (lambda c: c.stopping(), "A pod that is stopping"),
        (lambda c: c.sibling["status"].update(conditions=[{"type": "PodScheduled"}]), "A last Ready replica"),
        (lambda c: c.sibling.update(status={"phase": "Pending"}), "A last Ready replica"),
        (lambda c: c.outdated(), "An unfinished update"),
        (lambda c: c.mounts(hostPath={"path": "/data"}), "A hostPath"),
        (lambda c: c.claims(local={"path": "/data"}), "A local volume"),
        (lambda c: c.claims(hostPath={"path": "/data"}), "A local volume"),
        (lambda c: c.claims(is_shared=True), "A shared volume"),
        (lambda c: c.mounts(persistentVolumeClaim={"claimName": "lost"}), "An unknown volume"),
        (lambda c: c.budgets(0), "A disruption budget"),
        (lambda c: c.budgets(0, selector={}), "A disruption budget"),
        (lambda c: c.budgets(1, 1), "A disruption budget"),
        (lambda c: c.alone(priority=2_000_000_000), "A system-critical pod"),
        (lambda c: c.sibling["status"].update(conditions=NOT_READY), "A last Ready replica"),
        (lambda c: c.sibling["metadata"].update(deletionTimestamp="2026"), "A last Ready replica"),
        (lambda c: c.pod["status"].update(conditions=NOT_READY), "A pod that is not Ready"),
        (lambda c: c.annotated("pod", f"{AUTOSCALER}/safe-to-evict", "false"), MARK),
        (lambda c: c.annotated("node", f"{AUTOSCALER}/scale-down-disabled", "true"), MARK),
        (lambda c: c.annotated("pod", "karpenter.sh/do-not-disrupt", "true"), MARK),
        (lambda c: c.annotated("node", "karpenter.sh/do-not-disrupt", "true"), MARK),
        (lambda c: c.annotated("pod", "descheduler.alpha.kubernetes.io/prefer-no-eviction", ""), MARK),
        (lambda c: c.owner["spec"].update(template={"spec": {"nodeName": "a"}}), "A pod that would come back"),
        (lambda c: c.pod["spec"].update(tolerations=[{"operator": "Exists"}]), "A pod that would come back"),
        (lambda c: c.pod["spec"].update(schedulerName="volcano"), "Another scheduler"),
        (lambda c: c.pod["spec"].update(resourceClaims=[{"name": "gpu"}]), "A device claim"),
        (
            lambda c: c.pod["spec"].update(nodeSelector={"kubernetes.io/hostname": "a"}),
            "No other node would take a pod",
        ),
        (lambda c: c.node["spec"].update(unschedulable=True), "Cordoned by somebody else"),
        (lambda c: c.node["status"].update(conditions=NOT_READY), "Not Ready"),
    ],
)
def test_these_hold_a_node_whatever_may_move(change, cause):
    change(case := Case())
    assert case.causes(*EVERYTHING) == [cause]


@pytest.mark.parametrize(
    ("change", "choice"),
    [
        (lambda c: c.alone(), "single-replica"),
        (lambda c: c.owned_by("StatefulSet"), "statefulset"),
        (lambda c: c.owned_by("Job"), "job"),
        (lambda c: c.mounts(emptyDir={}), "empty-dir"),
        (lambda c: c.mounts(ephemeral={}), "empty-dir"),
        (lambda c: c.has_local_ephemeral_volume(), "empty-dir"),
    ],
)
def test_these_hold_a_node_unless_they_are_named(change, choice):
    change(case := Case())
    assert len(case.causes(*(each for each in EVERYTHING if each != choice))) == 1
    assert case.causes(choice) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda c: c.mounts(emptyDir={"medium": "Memory"}),
        lambda c: c.claims(csi={"driver": "disk"}),
        lambda c: c.claims("ReadWriteMany", is_shared=True),
        lambda c: c.has_idle_volume("a", "cp"),
        lambda c: (c.has_idle_volume("a"), c.more.pop(0)),
        lambda c: c.sibling.pop("status"),
        lambda c: c.budgets(1),
        lambda c: c.budgets(0, selector={"matchLabels": {"app": "other"}}),
        lambda c: c.annotated("pod", f"{AUTOSCALER}/safe-to-evict", "true"),
        lambda c: c.pod["spec"].update(priority=2_000_000_000),
        lambda c: (c.owned_by("DaemonSet"), c.mounts(hostPath={})),
        lambda c: (c.annotated("pod", "kubernetes.io/config.mirror", "0a"), c.mounts(hostPath={})),
        lambda c: (c.pod["status"].update(phase="Succeeded"), c.mounts(hostPath={})),
    ],
)
def test_these_hold_no_node(change):
    change(case := Case())
    assert case.causes() == []


NAMES = ["w1", "w2", "w3", "w4"]
FOUR = [*map(node, NAMES), *app("web", NAMES, 2000)]


@pytest.mark.parametrize(("spare", "freed"), [(0, 3), (1, 2), (2, 1), (3, 0), (9, 0)])
def test_spare_nodes_stay(spare, freed):
    plan = plan_of(FOUR, spare_nodes=spare)
    assert len(plan.freed) == freed
    assert Counter(holds[0].cause for holds in plan.kept.values())["Kept as headroom"] == 3 - freed


def test_the_headroom_is_the_largest_node_and_each_set_of_taints_has_its_own():
    taint, own = [{"key": "gpu", "effect": "NoSchedule"}], {"tolerations": [{"key": "gpu", "operator": "Exists"}]}
    items = [node("big", 64000, 262144), *map(node, NAMES), *app("web", NAMES, 3500), *app("lone", ["big"])]
    items += [*(node(name, 96000, taints=taint) for name in "xyz"), *app("train", list("xyz"), **own)]
    kept = plan_of(items, spare_nodes=1).kept
    assert sum(name in kept for name in "xyz") == 2
    assert sum(name in kept for name in NAMES) == 2


def test_pods_that_only_some_nodes_suit_keep_headroom_among_those():
    fast = [node(name, labels={"disk": "ssd"}) for name in ("s1", "s2", "s3")]
    items = [*fast, *map(node, NAMES), *app("db", ["s1", "s2", "s3"], nodeSelector={"disk": "ssd"})]
    plan = plan_of([*items, *app("web", NAMES * 2, 100)], spare_nodes=1)
    assert [name[0] for name in plan.kept] == ["s", "s"]


def test_a_volume_with_no_pod_keeps_one_of_the_workers_that_reach_it():
    case, closed = Case(), [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}]
    case.has_idle_volume("w1", "w2", "cp")
    plan = plan_of([*FOUR, node("cp", taints=closed), *case.more, *app("more", ["w3", "w4"], 10)])
    assert len({"w1", "w2"} & {*plan.freed}) == 1


def test_a_jobs_earlier_evictions_do_not_hold_its_last_pod():
    case = Case()
    case.owned_by("Job", backoffLimit=2)
    case.owner["status"] = {"failed": 1}
    found = snapshot([case.owner, case.pod, case.sibling])
    assert Holds(found, ["job"]).of(found["Pod"][0])
    assert Holds(found, ["job"], is_for_one_eviction=True).of(found["Pod"][0]) == []


def test_a_plan_that_puts_an_app_on_one_node_says_so():
    cluster = Cluster(snapshot(FOUR))
    assert ["default/web" in each for each in about_moves(cluster, plan_of(FOUR).moves)] == [True]
    assert list(about_moves(cluster, plan_of(FOUR, spare_nodes=1).moves)) == []


def test_nodes_that_were_freed_count_towards_the_limit():
    assert len(plan_of(FOUR, max_nodes=1).emptying) == 1
    plan = plan_of([*FOUR, marked("w5")], max_nodes=1)
    assert (plan.freed, plan.emptying, plan.kept["w1"][0].cause) == (["w5"], [], "Past the limit")


def test_a_cluster_that_is_as_a_run_left_it_is_left_alone():
    state = planner([*FOUR, marked("w5")])[0].state
    assert plan_of([*FOUR, marked("w5", settled=state)]).emptying == []
    assert plan_of([*FOUR, marked("w5", settled=state)], spare_nodes=1).emptying
    assert plan_of([*FOUR, *app("new", NAMES, 10), marked("w5", settled=state)]).emptying


def test_an_approved_plan_that_was_begun_is_finished_and_not_widened():
    items = [*FOUR, marked("w5", "emptying"), *app("more", ["w5", "w5"], 10)]
    plan = plan_of(items, approved_digest="old")
    assert (plan.emptying, plan.digest) == (["w5"], "sha256:old")
    assert "Not in the earlier plan" in [holds[0].cause for holds in plan.kept.values()]


def test_a_half_emptied_node_that_is_now_held_is_reopened():
    assert plan_of([*FOUR, marked("w5", "emptying"), *app("lone", ["w5"])]).reopening == ["w5"]


def test_the_digest_follows_the_pods_that_move():
    assert plan_of(FOUR).digest == plan_of(FOUR[::-1]).digest != plan_of([*FOUR, *app("new", NAMES, 1)]).digest


def test_a_cordon_is_ours_only_while_nobody_else_has_set_it():
    def owned_by(manager):
        found = marked("w")
        found["metadata"]["managedFields"] = [{"manager": manager, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}]
        return found

    assert mark_of(owned_by("stowage-consolidate"))
    assert not mark_of(owned_by("kubectl"))
    assert not mark_of(marked("w") | {"spec": {}})


def test_limits_far_above_the_memory_that_stays_are_a_warning():
    container = {"name": "app", "resources": {"requests": {"memory": "1Gi"}, "limits": {"memory": "32Gi"}}}
    cluster = Cluster(snapshot([*map(node, NAMES), *app("web", NAMES, containers=[container])]))
    assert ["2.0 times" in each for each in about_requests(cluster, NAMES[:2])] == [True]
    assert list(about_requests(cluster, NAMES[:1])) == []


@pytest.mark.parametrize("seed", range(40))
def test_any_plan_empties_whole_nodes_moves_no_pod_twice_and_keeps_its_headroom(seed):
    draw, spare = random.Random(seed), seed % 3
    sizes = {f"n{at}": draw.choice([4000, 8000, 16000]) for at in range(draw.randint(2, 12))}
    items, load = [node(name, cpu) for name, cpu in sizes.items()], Counter()
    for name, size in sizes.items():
        for at in range(draw.randint(0, 4)):
            cpu = draw.randrange(100, size // 4)
            items, load[name] = items + app(f"{name}-{at}", [name], cpu, 64), load[name] + cpu
    plan = plan_of(items, spare_nodes=spare, may_move=EVERYTHING)
    pods = {f"default/{each['metadata']['name']}": each["spec"]["nodeName"] for each in items if each["kind"] == "Pod"}
    assert sorted(move.pod for move in plan.moves) == sorted(pod for pod, home in pods.items() if home in plan.freed)
    assert all(move.target in plan.kept for move in plan.moves)
    assert sorted([*plan.freed, *plan.kept]) == sorted(sizes)
    if plan.freed:
        assert sum(sorted((sizes[name] for name in plan.kept), reverse=True)[spare:]) >= load.total()
