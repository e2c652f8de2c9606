"""Routes, admission rules and the uninstall, on a cluster that plain kubeadm set up."""

import contextlib
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from support.admission import POLICIES, add_api_server_flags, namespace, pod_rules, scheduler_for
from support.foreign import config_text, foreign, with_config
from support.kube import MANIFEST, deployment, eventually, inside, pod, pod_spec, put
from support.observe import unchanged
from support.release import released_play
from support.runner import attempt, play, refused

PACKED = [{"schedulerName": "packed", "preset": "pack"}]
ROUTE = {"schedulerName": "packed", "namespaces": ["default"]}
ROUTED = {"scheduler_profiles": PACKED, "scheduler_routes": [ROUTE]}
DEFAULT = "default-scheduler"


@pytest.fixture(scope="module")
def built():
    """Its API server gets the flags that the refusal prints."""
    with foreign("1.34.3", 1) as found:
        before = found.snapshot()
        error = refused("scheduler", found.inventory, **ROUTED).error
        assert found.snapshot() == before
        add_api_server_flags(found.nodes[0], *re.findall(r"^  (--\S+)$", error, re.M))
        found.kube.apply(namespace("other"))
        found.wait_for_nodes()
        yield found


@pytest.fixture
def cluster(cluster):
    cluster.kube("delete", POLICIES, "--all")
    inside(cluster.nodes[0], "rm", "-f", "/run/stowage-scheduler.lock")
    return cluster


def state_of(cluster):
    """The control plane's files, whatever has our name, and the API's objects but for pods."""
    ours = "find /etc /run /var/lib /opt /usr/local -maxdepth 3 -iname '*stowage*'; find /etc/kubernetes -type d"
    objects = cluster.kube("get", f"configmaps,leases,namespaces,{POLICIES}", "--all-namespaces", "--output=name")
    return cluster.snapshot(), [inside(node, "sh", "-c", ours) for node in cluster.nodes], objects


def test_one_namespace_is_routed_and_the_uninstall_leaves_all_as_it_was(cluster):
    kube, before = cluster.kube, state_of(cluster)
    check = play("scheduler", cluster.inventory, options="--check --diff", **ROUTED)
    assert "+++ MutatingAdmissionPolicyBinding" in check.output and state_of(cluster) == before
    play("scheduler", cluster.inventory, scheduler_plan_digest=check.report["plan"]["digest"], **ROUTED)
    assert [scheduler_for(kube, name) for name in ("default", "other", "kube-system")] == ["packed", DEFAULT, DEFAULT]

    with kube.having(deployment("web", 2, pod_spec(tolerations=[{"operator": "Exists"}]))):
        kube.placed("web", 2)
        assert play("status", cluster.inventory).report["routes"] == [{**ROUTE, "pods": 2}]
        with kube.having(deployment("named", 0, pod_spec("packed"))):
            error = refused("scheduler", cluster.inventory, scheduler_uninstall=True).error
            assert "1 object would be left naming it: Deployment default/named" in error
        assert "Uninstalled" in play("scheduler", cluster.inventory, scheduler_uninstall=True).summary
        assert scheduler_for(kube, "default") == DEFAULT and kube.serves(DEFAULT)
    assert state_of(cluster) == before


@pytest.mark.long
def test_dry_runs_change_nothing_and_a_restore_takes_a_route_back_with_its_profile(cluster):
    kube, before = cluster.kube, cluster.snapshot()[:2]
    waiting = {"schedulerName": "packed", "namespaceSelector": {"matchLabels": {"team": "a"}}}
    run = play("scheduler", cluster.inventory, scheduler_profiles=PACKED, scheduler_routes=[ROUTE, waiting])
    assert "it has no namespace yet" in run.summary and len(kube.get(POLICIES)) == 4
    with kube.having(namespace("team", team="a")):
        assert eventually(lambda: scheduler_for(kube, "team")) == "packed"
    absent = [{"schedulerName": "packed", "state": "absent"}]
    with unchanged(cluster.nodes, kube):
        for asked in ({"scheduler_uninstall": True}, {"scheduler_restore": True}, {"scheduler_profiles": absent}):
            assert "Would remove the route" in play("scheduler", cluster.inventory, options="--check", **asked).summary
    play("scheduler", cluster.inventory, scheduler_restore=True)
    assert (cluster.snapshot()[:2], kube.get(POLICIES), scheduler_for(kube, "default")) == (before, [], DEFAULT)


@pytest.mark.long
def test_a_route_that_does_not_work_is_rolled_back_with_its_profile(cluster):
    kube, before = cluster.kube, cluster.snapshot()
    patch = "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: 'theirs'}]"
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}
    policy = {
        "reinvocationPolicy": "IfNeeded",
        "matchConstraints": {"resourceRules": [pods]},
        "matchConditions": [{"name": "there", "expression": "request.namespace == 'default'"}],
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }
    head = {"apiVersion": "admissionregistration.k8s.io/v1beta1", "metadata": {"name": "theirs"}}
    binding = {**head, "kind": "MutatingAdmissionPolicyBinding", "spec": {"policyName": "theirs"}}
    with kube.having({**head, "kind": "MutatingAdmissionPolicy", "spec": policy}, binding):
        run = refused("scheduler", cluster.inventory, scheduler_probe_timeout=8, **ROUTED)
        assert "the scheduler theirs, and not packed" in run.error and run.report["rolled_back"] == ["Host1"]
        assert (cluster.snapshot(), len(kube.get(POLICIES))) == (before, 2)


@pytest.mark.long
def test_an_uninstall_that_fails_or_is_killed_loses_nothing_and_keeps_what_is_the_operators(cluster):
    kube, node, path = cluster.kube, cluster.nodes[0], "/etc/sched/mine.yaml"
    text, flag = (
        config_text({"schedulerName": "mine"}),
        ("    - kube-scheduler\n", "    - kube-scheduler\n    - --v=1\n"),
    )
    cluster.by_hand(node, with_config(path), {path: text})
    manifest, configuration = inside(node, "cat", MANIFEST), kube.cluster_configuration()
    play("scheduler", cluster.inventory, **ROUTED)
    installed = cluster.snapshot()

    with contextlib.ExitStack() as stack:
        hooks = {"restarting kube-scheduler": lambda: stack.enter_context(pod_rules(kube, closed="false"))}
        assert "closed" in refused("scheduler", cluster.inventory, hooks=hooks, scheduler_uninstall=True).error
    assert (cluster.snapshot(), scheduler_for(kube, "default")) == (installed, "packed")

    put(node, MANIFEST, inside(node, "cat", MANIFEST).replace(*flag))
    eventually(lambda: "--v=1" in inside(node, "pgrep", "-a", "kube-scheduler"))
    cluster.wait_for_schedulers()
    kube.set_cluster_configuration(f"# Theirs.\n{kube.cluster_configuration()}")
    assert (
        attempt("scheduler", cluster.inventory, kill_at="restarting kube-", scheduler_uninstall=True).status
        == "canceled"
    )
    assert scheduler_for(kube, "default") == DEFAULT
    play("scheduler", cluster.inventory, scheduler_uninstall=True)
    assert (inside(node, "cat", path), inside(node, "cat", MANIFEST)) == (text, manifest.replace(*flag))
    assert (kube.cluster_configuration(), kube.get(POLICIES)) == (f"# Theirs.\n{configuration}", [])
    assert kube.serves("mine") and not inside(node, "ls", "-d", "/var/lib/stowage", check=False)


@pytest.mark.long
def test_a_hardened_cluster_takes_the_probe_that_the_operator_describes(cluster):
    rules = {
        "needs-a-team": "'team' in object.metadata.?labels.orValue({})",
        "needs-requests": "object.spec.containers.all(c, has(c.resources.requests))",
        "needs-our-registry": "object.spec.containers.all(c, c.image.startsWith('corp.invalid/'))",
    }
    container = {"image": "corp.invalid/probe:1", "resources": {"requests": {"cpu": "1m"}}}
    probe = {"metadata": {"labels": {"team": "ops"}}, "spec": {"containers": [container]}}
    with pod_rules(cluster.kube, **rules):
        before = cluster.snapshot(), cluster.pids()
        for options in ("--check", ""):
            error = refused("scheduler", cluster.inventory, options=options, **ROUTED).error
            assert "needs-a-team" in error and "scheduler_probe_pod" in error
        assert (cluster.snapshot(), cluster.pids()) == before
        routes = [ROUTE, {"schedulerName": "packed", "namespaces": ["to-come"]}]
        play("scheduler", cluster.inventory, scheduler_probe_pod=probe, **ROUTED | {"scheduler_routes": routes})
        assert "needs-a-team" in refused("scheduler", cluster.inventory, options="--check", **ROUTED).error


@pytest.mark.long
def test_no_route_is_made_to_a_profile_that_a_namespace_refuses(cluster):
    with pod_rules(cluster.kube, only="request.namespace != 'default' || object.spec.schedulerName != 'packed'"):
        assert "would stop its workloads" in refused("scheduler", cluster.inventory, **ROUTED).error


@pytest.mark.long
def test_under_always_pull_images_no_node_pulls_the_probes_image(cluster):
    kube, node = cluster.kube, cluster.nodes[0]
    add_api_server_flags(node, "--enable-admission-plugins=AlwaysPullImages")
    watch = ("get", "pods", "--namespace=kube-system", "--selector=stowage.kubeadm/probe", "--watch", "--output=json")
    with ThreadPoolExecutor() as pool:
        watching = pool.submit(kube, *watch, "--request-timeout=45s", check=False)
        assert "packed" in play("scheduler", cluster.inventory, scheduler_profiles=PACKED).report["proofs"]
    # A real probe is deleted too soon to tell. This copy of one stays.
    spec = json.JSONDecoder().raw_decode(watching.result())[0]["spec"]
    assert spec["containers"][0]["imagePullPolicy"] == "Always"
    with kube.having(pod("lingering", {**spec, "priority": None})):
        events = ("get", "events", "--field-selector=involvedObject.name=lingering", "--output=jsonpath={..reason}")
        eventually(lambda: {"FailedMount", "Pulling"} & set(kube(*events).split()))
        assert "Pulling" not in kube(*events)
    assert "stowage-probe" not in inside(node, "journalctl", "--unit=containerd", "--grep=PullImage", check=False)


@pytest.mark.long
@pytest.mark.parametrize("has_own_file", [False, True])
def test_what_the_first_release_did_is_uninstalled_after_its_first_backup_has_gone(cluster, tmp_path, has_own_file):
    node, path, released = cluster.nodes[0], "/etc/sched/mine.yaml", released_play(tmp_path)
    own = config_text({"schedulerName": "mine"})
    if has_own_file:
        cluster.by_hand(node, with_config(path), {path: own})
    before, manifest = state_of(cluster), inside(node, "cat", MANIFEST)
    released("scheduler", cluster.inventory)
    (first,) = inside(node, "ls", "/var/lib/stowage/scheduler-backups").split()
    for number in range(5):
        released("scheduler", cluster.inventory, scheduler_profiles=[{"schedulerName": f"p{number}"}])
    assert first not in inside(node, "ls", "/var/lib/stowage/scheduler-backups")
    play("scheduler", cluster.inventory, scheduler_uninstall=True)
    assert inside(node, "cat", MANIFEST) == manifest
    if has_own_file:  # Only the first backup knew that this setting came from the flag --profiling=false.
        found = inside(node, "cat", path)
        assert found.startswith("# Ours.")
        assert yaml.safe_load(found) == yaml.safe_load(own) | {"enableProfiling": False}
        put(node, path, own)
    assert state_of(cluster) == before
