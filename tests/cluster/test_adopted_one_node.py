"""Faults on a single control-plane node that plain kubeadm set up, where nothing else can take over."""

import datetime
import json

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from support import images
from support.foreign import config_text, foreign, with_config
from support.kube import CONFIG, PACK, deployment, eventually, inside, pod, pod_spec, put
from support.runner import attempt, play, refused

BATCH = [{"schedulerName": "batch", "preset": "pack"}]
RESTARTING = "restarting kube-scheduler"
# The scheduler starts with this and stays healthy, but every pod fails.
DEAD_EXTENDER = config_text(extenders=[{"urlPrefix": "http://127.0.0.1:1/", "filterVerb": "filter"}])


@pytest.fixture(scope="module")
def built():
    with foreign("1.30.3", 1) as found:
        yield found


@pytest.fixture
def dead_extender(tmp_path):
    (tmp_path / "wish.yaml").write_text(DEAD_EXTENDER)
    return str(tmp_path / "wish.yaml")


def test_a_scheduler_that_stays_up_but_serves_nothing_is_taken_back(cluster, dead_extender):
    before = cluster.snapshot()
    run = refused("scheduler", cluster.inventory, scheduler_config_file=dead_extender, scheduler_probe_timeout=8)
    assert "had not served default-scheduler (SchedulerError" in run.error
    assert "kube-scheduler logged:" in run.error
    assert "The previous configuration is back on Host1" in run.error
    assert cluster.snapshot() == before
    assert not cluster.kube.get("pods", "--all-namespaces", "--selector=stowage.kubeadm/probe")
    assert cluster.kube.serves("default-scheduler")


def test_the_only_scheduler_does_not_stay_broken_when_the_controller_goes_away(cluster, dead_extender):
    before, node = cluster.snapshot(), cluster.nodes[0]
    run = attempt(
        "scheduler",
        cluster.inventory,
        kill_at="Proving ",
        scheduler_config_file=dead_extender,
        scheduler_probe_timeout=3,
    )
    assert run.status == "canceled"
    inside(node, "loginctl", "terminate-user", "ops", check=False)
    assert "extenders" in inside(node, "cat", CONFIG)
    # To a run on another machine the lock is alive until it expires.
    patch = json.dumps({"metadata": {"annotations": {"stowage.kubeadm/holder": json.dumps({"who": "a colleague"})}}})
    cluster.kube("patch", "--namespace=kube-system", "lease/stowage-lock", "--type=merge", "--patch", patch)
    assert "Another run holds this cluster's lock" in refused("scheduler", cluster.inventory).error
    eventually(lambda: cluster.snapshot() == before, 180, 2)
    assert cluster.kube.serves("default-scheduler")
    assert "batch" in play("scheduler", cluster.inventory, scheduler_profiles=BATCH).report["proofs"]


def test_a_refused_configmap_patch_takes_the_node_back(cluster):
    group, before = "admissionregistration.k8s.io/v1", cluster.snapshot()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["configmaps"]}
    checks = [{"expression": "object.metadata.name != 'kubeadm-config'", "message": "frozen"}]
    frozen = [
        {"apiVersion": group, "kind": kind, "metadata": {"name": "frozen"}, "spec": spec}
        for kind, spec in (
            ("ValidatingAdmissionPolicy", {"matchConstraints": {"resourceRules": [rule]}, "validations": checks}),
            ("ValidatingAdmissionPolicyBinding", {"policyName": "frozen", "validationActions": ["Deny"]}),
        )
    ]
    try:
        run = refused("scheduler", cluster.inventory, hooks={RESTARTING: lambda: cluster.kube.apply(*frozen)})
        assert "frozen" in run.error
        assert run.report["rolled_back"] == ["Host1"]
        assert cluster.snapshot() == before
        pids = cluster.pids()
        assert "frozen" in refused("scheduler", cluster.inventory).error  # Now the dry run finds it.
        assert cluster.pids() == pids
    finally:
        cluster.kube("delete", "validatingadmissionpolicybinding/frozen", "validatingadmissionpolicy/frozen")
        eventually(
            lambda: cluster.kube(
                "annotate", "--overwrite", "--namespace=kube-system", "configmap/kubeadm-config", "thawed=yes"
            )
        )


def test_what_only_the_nodes_own_scheduler_can_know_is_refused_before_any_change(cluster, tmp_path):
    before, pids = cluster.snapshot(), cluster.pids()
    extender = {"urlPrefix": "https://127.0.0.1:1/", "enableHTTPS": True, "tlsConfig": {"caFile": "/absent.crt"}}
    (tmp_path / "wish.yaml").write_text(config_text(extenders=[extender]))
    error = refused("scheduler", cluster.inventory, scheduler_config_file=str(tmp_path / "wish.yaml")).error
    assert "its own kube-scheduler rejects the configuration" in error
    assert "/absent.crt" in error
    assert (cluster.snapshot(), cluster.pids()) == (before, pids)


def test_a_profile_in_use_is_removed_only_by_force_and_status_finds_its_pods(cluster):
    kube = cluster.kube
    strict = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "strict"}}
    strict["metadata"]["labels"] = {"pod-security.kubernetes.io/enforce": "restricted"}
    kube.apply(strict)
    play("scheduler", cluster.inventory, scheduler_profiles=BATCH, scheduler_probe_namespace="strict")
    assert yaml.safe_load(kube.cluster_configuration())["scheduler"]["extraArgs"] == {
        "config": CONFIG,
        "profiling": "false",
    }
    absent = [{"schedulerName": "batch", "state": "absent"}]
    with kube.having(deployment("idle", 0, pod_spec("batch"))):
        assert "Deployment default/idle" in refused("scheduler", cluster.inventory, scheduler_profiles=absent).error
        play("scheduler", cluster.inventory, scheduler_profiles=absent, scheduler_force=True)
    with kube.having(pod("stranded", pod_spec("batch"))):
        error = refused("status", cluster.inventory).error
        assert "Nobody serves the scheduler name batch" in error
        assert "Pod default/stranded" in error
        play("status", cluster.inventory, status_other_schedulers=["batch"])


def test_a_file_that_was_edited_by_hand_is_noticed_loaded_and_repaired(cluster):
    node = cluster.nodes[0]
    cluster.by_hand(node, with_config(CONFIG), {CONFIG: config_text({"schedulerName": "mine"})})
    play("scheduler", cluster.inventory, scheduler_profiles=[])
    inside(node, "sed", "-i", "1i # Only a comment.", CONFIG)
    play("status", cluster.inventory)
    inside(node, "tee", "--append", CONFIG, stdin="parallelism: 8\n")
    assert "runs an older file than the one on disk" in refused("status", cluster.inventory).error
    assert play("scheduler", cluster.inventory, scheduler_profiles=[]).report["plan"]["order"] == ["Host1"]
    play("status", cluster.inventory)

    typo = {"schedulerName": "mine", "plugins": {"score": {"enabled": [{"name": "NodeResourceFit"}]}}}
    cluster.by_hand(node, lambda *_: None, {CONFIG: config_text(typo)}, wait=False)
    eventually(lambda: "NodeResourceFit" in attempt("status", cluster.inventory).error)
    assert (
        "mine" in play("scheduler", cluster.inventory, scheduler_profiles=[{"schedulerName": "mine"}]).report["proofs"]
    )


def test_a_scheduler_that_is_down_for_another_reason_stops_the_run(cluster):
    node = cluster.nodes[0]
    cluster.by_hand(node, lambda container, _: container["command"].append("--no-such-flag"), wait=False)
    before = cluster.snapshot()
    eventually(lambda: "unknown flag" in refused("scheduler", cluster.inventory).error, 60)
    assert cluster.snapshot() == before


def test_kubesprays_layout_is_kept_and_its_users_are_told_what_to_paste(cluster):
    node, path = cluster.nodes[0], "/etc/kubernetes/kubescheduler-config.yaml"
    cluster.by_hand(node, with_config(path), {path: config_text(), "/etc/kubernetes/kubelet.env": ""})
    inventory = cluster.inventory_of(cluster.nodes, groups=("masters", "minions"), control_plane_group="masters")
    warning = next(line for line in play("scheduler", inventory).report["warnings"] if "Kubespray" in line)
    pasted = yaml.safe_load(warning.partition("\n")[2])["kube_scheduler_profiles"]
    assert pasted == yaml.safe_load(inside(node, "cat", path))["profiles"]
    assert pasted[1]["schedulerName"] == PACK
    assert "preset" not in pasted[1]
    inside(node, "test", "!", "-e", CONFIG)
    assert "Upgrade it with Kubespray" in refused("upgrade", inventory, kube_version="1.31.4").error


def test_status_fails_30_days_before_a_certificate_expires(cluster):
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name([]), datetime.datetime.now(datetime.UTC)
    node, path = cluster.nodes[0], "/etc/kubernetes/pki/front-proxy-client.crt"
    original = inside(node, "cat", path)
    try:
        for days, fails in ((31, False), (29, True)):
            builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now.replace(tzinfo=None))
            certificate = builder.not_valid_after(now + datetime.timedelta(days)).sign(key, hashes.SHA256())
            put(node, path, certificate.public_bytes(serialization.Encoding.PEM).decode())
            assert (path in attempt("status", cluster.inventory).error) == fails
    finally:
        put(node, path, original)


def test_hosts_that_kubeadm_did_not_set_up_get_a_plain_explanation(cluster):
    (other,) = cluster.machines.start(images.with_containerd(), 9)
    assert "Host9 was not set up by kubeadm" in refused("scheduler", cluster.inventory_of([other])).error
    inside(other, "mkdir", "/var/lib/kubelet")
    assert "managed control plane" in refused("scheduler", cluster.inventory_of([other])).error


@pytest.mark.long
def test_the_probe_copes_with_a_full_cluster(cluster):
    node, path = cluster.nodes[0], "/var/lib/kubelet/config.yaml"
    original = inside(node, "cat", path)
    put(node, path, f"{original}maxPods: 4\n")  # As many as the control plane has.
    inside(node, "systemctl", "restart", "kubelet")
    try:
        eventually(lambda: cluster.kube.get("nodes")[0]["status"]["allocatable"]["pods"] == "4")
        cluster.wait_for_nodes()
        proofs = play("scheduler", cluster.inventory, scheduler_profiles=[]).report["proofs"]
        assert "Too many pods" in proofs["default-scheduler"]
    finally:
        put(node, path, original)
        inside(node, "systemctl", "restart", "kubelet")
        cluster.wait_for_nodes()


@pytest.mark.long
def test_backups_are_bounded(cluster):
    for number in range(7):
        play("scheduler", cluster.inventory, scheduler_profiles=[{"schedulerName": f"p{number}"}])
    assert len(inside(cluster.nodes[0], "ls", "/var/lib/stowage/scheduler-backups").split()) == 5
    assert "p6" not in play("scheduler", cluster.inventory, scheduler_restore=True).report["proofs"]
