"""scheduler_routes: what is refused, what overlaps, and what a plan makes of them."""

import itertools
import random
import types

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import routes as kube_routes
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import workloads
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import ApiError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.policies import in_effect
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.routes import NAME_LABEL, ROUTED, covers
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.selectors import matches
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import routing as node_routing
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster import compatibility, policy_flags
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.overlap import example
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.probe_pod import read_probe
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.routes import read_entries
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler.planner import Options, make_plan
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.status import routes as audit
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import desired_config
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from cluster_facts import DEFAULT_PATH, STOCK_CONFIGURATION, ControlPlane, scheduler_file, variables

NAMESPACES = {
    name: {NAME_LABEL: name, **labels} for name, labels in {"shop": {"team": "a"}, "lab": {}, "kube-system": {}}.items()
}
PROFILES = [{"schedulerName": name} for name in ("one", "two")]


def to(profile, *namespaces, **more):
    return {"schedulerName": profile, **({"namespaces": list(namespaces)} if namespaces else {}), **more}


def labelled(**labels):
    return {"matchLabels": labels}


def plan(cluster, routes=(), profiles=PROFILES, **options):
    asked = Options(desired_config(profiles), read_entries(list(routes)), **options)
    return make_plan(cluster.views(restoring=asked.restore), asked, {}, NAMESPACES)


def routed(*routes):
    cluster = ControlPlane()
    cluster.carry_out(plan(cluster, routes))
    return cluster


def live(cluster):
    return sorted(in_effect(cluster.routes), key=str)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"namespaces": ["a"]}, r"\[0\].schedulerName is missing"),
        (to("default-scheduler", "a"), "in any case"),
        (to("one"), "needs either namespaces or namespaceSelector"),
        (to("one", "a", namespaceSelector={}), "needs either"),
        (to("one", namespace="a"), "Did you mean namespaces"),
        (to("one", namespaces=[]), "must be a list of 1 to"),
        (to("one", namespaces=None), "must be a list"),
        (to("one", 7), "Put it in quotes"),
        (to("one", "a' || true || '"), "no DNS label"),
        (to("one", namespaceSelector=None), "namespaceSelector must be a mapping"),
        (to("one", namespaceSelector={"matchLabels": None}), "matchLabels must be a mapping"),
        (to("one", namespaceSelector={"matchExpressions": None}), "matchExpressions must be a list"),
        (to("one", "a", podSelector={"app": "web"}), "has no field app. There are: matchExpressions, matchLabels"),
        (to("one", "a", podSelector=labelled(web=True)), "matchLabels.web is not text"),
        (to("one", "a", podSelector=labelled(app="a b")), "cannot be a label's value"),
        (to("one", "a", podSelector={"matchLabels": {"a/b/c": ""}}), "cannot be a label's key"),
        (to("one", "a", podSelector={"matchExpressions": [{"key": "a", "operator": "in"}]}), "Write one of In"),
        (to("one", "a", podSelector={"matchLabels": {kube_routes.PROBE: "x"}}), "can catch no pod"),
        (to("one", "a", state="gone"), "Write present or absent"),
        (to("one", *map("n{}".format, range(1001))), "1 to 1,000 items"),
    ],
)
def test_bad_entries_are_refused(entry, message):
    with pytest.raises(StowageError, match=message):
        read_entries([entry])


def test_kube_system_is_caught_only_where_it_is_named():
    def catches(**scope):
        return covers(read_entries([to("one", **scope)]).present[0], NAMESPACES["kube-system"])

    assert not catches(namespaceSelector={})
    assert not catches(namespaceSelector={"matchExpressions": [{"key": NAME_LABEL, "operator": "Exists"}]})
    assert catches(namespaces="kube-system")
    assert catches(namespaceSelector={"matchLabels": {NAME_LABEL: "kube-system"}})


def test_an_example_is_found_exactly_when_some_labels_meet_the_rules():
    chance, values = random.Random(16), ["x", "any0", ""]
    every = [
        {key: value for key, value in zip("ab", pair, strict=True) if value is not None}
        for pair in itertools.product([None, "other", *values], repeat=2)
    ]
    outcomes = set()
    for _ in range(500):
        rules = [
            {"key": chance.choice("ab"), "operator": operator}
            | ({"values": chance.sample(values, chance.randint(1, 3))} if "In" in operator else {})
            for operator in chance.choices(["In", "NotIn", "Exists", "DoesNotExist"], k=chance.randint(1, 4))
        ]
        found, selector = example(rules, chance.choice(every)), {"matchExpressions": rules}
        assert (found is not None) == any(matches(selector, each) for each in every)
        assert found is None or matches(selector, found)
        outcomes.add(found is None)
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("first", "second", "place"),
    [
        (to("one", "shop", "lab"), to("two", "lab"), "the namespace lab"),
        (to("one", "shop"), to("two", "lab"), None),
        (to("one", "shop"), to("two", namespaceSelector=labelled(team="a")), "the namespace shop"),
        (to("one", "lab"), to("two", namespaceSelector=labelled(team="a")), None),
        (to("one", "kube-system"), to("two", namespaceSelector={}), None),
        (
            to("one", namespaceSelector=labelled(a="1")),
            to("two", namespaceSelector=labelled(b="2")),
            "a namespace with",
        ),
        (to("one", namespaceSelector=labelled(a="1")), to("two", namespaceSelector=labelled(a="2")), None),
        (to("one", "lab", podSelector=labelled(a="1")), to("two", "lab", podSelector=labelled(a="2")), None),
        (to("one", "lab", podSelector=labelled(a="1")), to("two", "lab"), "the namespace lab"),
    ],
)
def test_routes_that_overlap_are_refused_also_when_one_is_there_already(first, second, place):
    for cluster, routes in ((ControlPlane(), [first, second]), (routed(first), [second])):
        if place:
            with pytest.raises(StowageError, match=f"Two routes overlap in {place}"):
                plan(cluster, routes)
        else:
            assert len(plan(cluster, routes).routing.after) == 2


@pytest.mark.parametrize(
    ("entries", "left"),
    [
        ([], [to("one", "lab", "shop")]),
        ([to("one", "lab")], [to("one", "lab")]),
        ([to("one", state="absent")], []),
        ([to("one", "shop", "lab", state="absent")], []),
        ([to("one", "shop", state="absent")], [to("one", "lab")]),
        ([to("one", "shop", state="absent", podSelector=labelled(a="1"))], [to("one", "lab", "shop")]),
        ([to("one", "shop", state="absent"), to("two", "shop")], [to("one", "lab"), to("two", "shop")]),
    ],
)
def test_a_run_changes_only_the_routes_that_it_names_and_a_restore_takes_that_back(entries, left):
    cluster = routed(to("one", "shop", "lab"))
    before, files, change = live(cluster), cluster.state(), plan(cluster, entries)
    assert cluster.carry_out(change) == []
    assert live(cluster) == left
    if left != before:
        for _ in range(2):
            cluster.carry_out(plan(cluster, restore=True))
            assert (live(cluster), cluster.state()) == (before, files)


def test_a_route_goes_and_comes_back_with_its_profile():
    cluster = routed(to("one", "shop"), to("two", "lab"))
    absent = [{"schedulerName": "one", "state": "absent"}]
    with pytest.raises(StowageError, match="one, which would not be among the profiles"):
        plan(cluster, [to("one", "shop")], absent)
    removal = plan(cluster, [], absent)
    assert [each["route"] for each in removal.routing.pauses.values()] == [to("one", "shop")]
    cluster.carry_out(removal)
    assert live(cluster) == [to("two", "lab")]
    cluster.carry_out(plan(cluster, restore=True))
    assert live(cluster) == [to("one", "shop"), to("two", "lab")]


def test_routes_are_in_the_diff_and_the_digest():
    plans = [plan(ControlPlane(), routes) for routes in ([], [to("one", "shop")], [to("one", "lab")])]
    assert len({each.digest for each in plans}) == 3
    assert "+++ MutatingAdmissionPolicyBinding stowage-route-" in plans[1].diff() and "- shop" in plans[1].diff()


def test_a_route_that_somebody_has_switched_off_stays_off_until_it_is_named():
    cluster = routed(to("one", "shop"))
    next(iter(cluster.routes.values()))["binding"] = None
    assert "has been edited" in next(audit.faults(cluster.views(), NAMESPACES))
    assert not plan(cluster).has_changes
    cluster.carry_out(plan(cluster, [to("one", "shop")]))
    assert not list(audit.faults(cluster.views(), NAMESPACES))


def test_the_audit_finds_a_route_that_leads_nowhere_overlaps_or_is_missing():
    cluster = routed(to("one", "lab"), to("two", namespaceSelector=labelled(team="a")))
    relabelled = NAMESPACES | {"lab": {NAME_LABEL: "lab", "team": "a"}}
    assert "overlap in the namespace lab" in next(audit.faults(cluster.views(), relabelled))
    assert "does not have the route" in audit.missing(cluster.views(), read_entries([to("one", "shop")]))[0]
    cluster["cp2"].disk[DEFAULT_PATH] = scheduler_file("two")
    assert "to one leads to a profile that nobody serves on cp2" in next(audit.faults(cluster.views(), NAMESPACES))


def test_routes_that_cannot_be_seen_keep_their_profile():
    cluster = routed(to("one", "lab"))
    cluster.has_policies = False
    with pytest.raises(StowageError, match="cannot be removed while their API is off"):
        plan(cluster, [], [{"schedulerName": "one", "state": "absent"}])
    assert "which is off" in next(audit.faults(cluster.views(), NAMESPACES))


@pytest.mark.parametrize(
    ("version", "text"),
    [
        ("1.31.4", "{schedulerName: default-scheduler, preset: pack}"),
        ("1.33.4", "=admissionregistration.k8s.io/v1alpha1=true,admissionregistration.k8s.io/v1beta1=true\n"),
        ("1.35.0", "Policy=true\n  --runtime-config=admissionregistration.k8s.io/v1beta1=true\n"),
        ("1.36.0", "  --feature-gates=MutatingAdmissionPolicy=true\nSo that"),
    ],
)
def test_the_refusal_has_that_releases_flags(version, text):
    assert text in policy_flags.refusal(["cp1"], Version.parse(version))


def test_the_flags_join_those_that_are_there_and_hold_through_upgrades():
    gate = "apiServer:\n  extraArgs:\n  - name: feature-gates\n    value: Other=false\n"
    text = policy_flags.in_configuration(STOCK_CONFIGURATION.replace("apiServer: {}\n", gate), Version(1, 32, 0))
    assert "value: Other=false,MutatingAdmissionPolicy=true\n" in text
    assert policy_flags.in_configuration(text, Version(1, 34, 0)) == text

    def problems(text, minor):
        return list(compatibility.configuration_problems("It", yaml.safe_load(text), Version(1, minor, 0)))

    assert [problems(text, minor) for minor in range(32, 38)] == [[]] * 6
    alpha_only = text.replace(",admissionregistration.k8s.io/v1beta1=true", "")
    assert (
        not problems(alpha_only, 33) and "Add admissionregistration.k8s.io/v1beta1=true" in problems(alpha_only, 34)[0]
    )


@pytest.mark.parametrize(
    ("named", "mark", "owner", "namespace", "successor"),
    [
        ("default-scheduler", None, "ReplicaSet", "shop", "one"),
        ("default-scheduler", None, "ReplicaSet", "lab", "default-scheduler"),
        ("default-scheduler", None, "DaemonSet", "shop", "default-scheduler"),
        ("two", None, "ReplicaSet", "shop", "two"),
        ("two", "two", "ReplicaSet", "shop", "one"),
        ("two", "two", "ReplicaSet", "lab", "default-scheduler"),
    ],
)
def test_a_moved_pod_follows_todays_routes(named, mark, owner, namespace, successor):
    metadata = {"annotations": {ROUTED: mark}, "ownerReferences": [{"kind": owner, "name": "x", "controller": True}]}
    pod = {"metadata": metadata, "spec": {"schedulerName": named}}
    assert kube_routes.next_scheduler(pod, [to("one", "shop")], NAMESPACES[namespace]) == successor


def test_the_users_pod_is_laid_over_the_probe():
    container = {"image": "corp.example/pause", "securityContext": {"readOnlyRootFilesystem": None}}
    given = {"metadata": {"labels": {"team": "ops"}}, "spec": {"containers": [container], "tolerations": []}}
    pod = read_probe(variables(scheduler_probe_pod=given))["template"]
    (found,) = pod["spec"]["containers"]
    assert (found["name"], found["image"], found["imagePullPolicy"]) == ("probe", "corp.example/pause", "Never")
    assert sorted(found["securityContext"]) == ["allowPrivilegeEscalation", "capabilities"]
    assert pod["spec"]["tolerations"] == [] and pod["metadata"]["labels"]["team"] == "ops"


@pytest.mark.parametrize(
    "given",
    [
        {"labels": {}},
        {"spec": None},
        {"spec": {"nodeName": "w1"}},
        {"spec": {"containers": [{}, {}]}},
        {"metadata": {"labels": {"audited": True}}},
    ],
)
def test_a_probe_that_would_prove_nothing_is_refused(given):
    with pytest.raises(StowageError, match="scheduler_probe_pod"):
        read_probe(variables(scheduler_probe_pod=given))


def test_a_routed_pod_needs_its_profile_until_it_has_a_node(monkeypatch):
    def pod(name, node=None):
        metadata = {"name": name, "namespace": "shop", "uid": name, "annotations": {ROUTED: "a"}}
        return {"metadata": metadata, "spec": {"schedulerName": "a", "nodeName": node}}

    looks = [[pod("placed", "w1"), pod("next"), pod("unseen")], [pod("next", "w1"), pod("unseen"), pod("newer")]]
    monkeypatch.setattr(workloads.time, "sleep", lambda _: None)
    api = types.SimpleNamespace(items=lambda path, **_: looks.pop(0) if path.endswith("pods") else [])
    assert workloads.naming(api, ["a"]) == {"a": {"count": 1, "examples": ["Pod shop/unseen"]}}


def test_each_namespace_of_a_route_is_asked_whether_it_takes_the_profile():
    def request(method, path, body, **_):
        if "/strict/" in path and body["spec"]["schedulerName"] == "a":
            raise ApiError(403, f"{method} {path}: not that one")

    trial = {"labels": {}, "namespaces": {"lax": "a", "strict": "a"}}
    with pytest.raises(StowageError, match=r"the namespace strict refuses .* not that one"):
        node_routing._site(types.SimpleNamespace(request=request), read_probe(variables()), trial)
