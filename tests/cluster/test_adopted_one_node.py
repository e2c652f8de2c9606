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
from support.hosts import address
from support.kube import CONFIG, MANIFEST, PACK, deployment, eventually, inside, pod, pod_spec, put, rival, sh
from support.runner import attempt, play, playbook_of, refused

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
    (tmp_path / "desired.yaml").write_text(DEAD_EXTENDER)
    return str(tmp_path / "desired.yaml")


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


@pytest.mark.long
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
    (tmp_path / "desired.yaml").write_text(config_text(extenders=[extender]))
    error = refused("scheduler", cluster.inventory, scheduler_config_file=str(tmp_path / "desired.yaml")).error
    assert "its own kube-scheduler rejects the configuration" in error
    assert "/absent.crt" in error
    assert (cluster.snapshot(), cluster.pids()) == (before, pids)


@pytest.mark.long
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


@pytest.mark.long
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


@pytest.mark.long
def test_a_scheduler_that_is_down_for_another_reason_stops_the_run(cluster):
    node = cluster.nodes[0]
    cluster.by_hand(node, lambda container, _: container["command"].append("--no-such-flag"), wait=False)
    before = cluster.snapshot()
    eventually(lambda: "unknown flag" in refused("scheduler", cluster.inventory).error, 60)
    assert cluster.snapshot() == before


@pytest.mark.long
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


@pytest.mark.long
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


@pytest.mark.long
def test_hosts_that_kubeadm_did_not_set_up_get_a_plain_explanation(cluster):
    (other,) = cluster.machines.start(images.with_containerd(), 9)
    assert "Host9 was not set up by kubeadm" in refused("scheduler", cluster.inventory_of([other])).error
    inside(other, "mkdir", "/var/lib/kubelet")
    assert "managed control plane" in refused("scheduler", cluster.inventory_of([other])).error
    sh("docker", "rm", "--force", "--volumes", other)


def test_a_rollback_keeps_what_a_colleague_changed_meanwhile(cluster, dead_extender):
    node, text = cluster.nodes[0], config_text({"schedulerName": "mine"})
    cluster.by_hand(node, with_config(CONFIG), {CONFIG: text})
    flag = ("    - kube-scheduler\n", "    - kube-scheduler\n    - --v=1\n")
    manifest = inside(node, "cat", MANIFEST).replace(*flag)

    def edit():
        put(node, CONFIG, f"{inside(node, 'cat', CONFIG)}parallelism: 8\n")
        put(node, MANIFEST, inside(node, "cat", MANIFEST).replace(*flag))

    options = {"scheduler_config_file": dead_extender, "scheduler_probe_timeout": 8}
    run = refused("scheduler", cluster.inventory, hooks={"Proving ": edit}, **options)
    assert inside(node, "cat", CONFIG) == f"{text}parallelism: 8\n"
    assert inside(node, "cat", MANIFEST) == manifest
    assert run.report["rolled_back"] == ["Host1"]
    assert "somebody else's edit" in run.summary
    assert cluster.kube.serves("mine")


@pytest.mark.long
def test_a_rollback_leaves_a_file_in_which_a_colleague_has_edited_our_own_lines(cluster, dead_extender):
    node = cluster.nodes[0]
    cluster.by_hand(node, with_config(CONFIG), {CONFIG: config_text()})
    hooks = {"Proving ": lambda: inside(node, "sed", "-i", "s,127.0.0.1:1/,127.0.0.1:2/,", CONFIG)}
    options = {"scheduler_config_file": dead_extender, "scheduler_probe_timeout": 5}
    run = refused("scheduler", cluster.inventory, hooks=hooks, **options)
    assert "127.0.0.1:2/" in inside(node, "cat", CONFIG)
    assert run.report["rolled_back"] == []
    assert "scheduler_restore=true" in run.error
    assert "no run has proved or taken back" in refused("status", cluster.inventory).error
    assert "edited since" in play("scheduler", cluster.inventory, scheduler_restore=True).summary
    assert inside(node, "cat", CONFIG) == config_text()


@pytest.mark.parametrize("name", ["nowhere", "default-scheduler"])
def test_a_profile_that_can_place_nothing_is_taken_back(cluster, name):
    term = {"matchExpressions": [{"key": "no-such-pool", "operator": "Exists"}]}
    affinity = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
    profile = {"schedulerName": name, "pluginConfig": [{"name": "NodeAffinity", "args": {"addedAffinity": affinity}}]}
    before = cluster.snapshot()
    assert f"{name} can place no pod" in refused("scheduler", cluster.inventory, scheduler_profiles=[profile]).error
    assert cluster.snapshot() == before


@pytest.mark.long
def test_a_rival_for_the_lease_stops_a_rollout_and_fails_the_audit_once_it_leads(cluster):
    """On the node's own network it has the node's host name, so the lease does not tell the two apart."""
    node, kube = cluster.nodes[0], cluster.kube
    server = {"KUBERNETES_SERVICE_HOST": address(node), "KUBERNETES_SERVICE_PORT": "6443"}
    lease = ("get", "--namespace=kube-system", "lease/kube-scheduler", "--output=jsonpath={.spec.holderIdentity}")
    assert kube.serves("default-scheduler")
    with kube.having(*rival("registry.k8s.io/kube-scheduler:v1.30.3", hostNetwork=True, env=server)):
        kube("rollout", "status", "--namespace=kube-system", "deployment/addon", "--timeout=90s")
        before, pids, holder = cluster.snapshot(), cluster.pids(), kube(*lease)
        assert "Pod kube-system/addon-" in refused("scheduler", cluster.inventory).error
        assert (cluster.snapshot(), cluster.pids()) == (before, pids)
        assert "Pod kube-system/addon-" in play("status", cluster.inventory).summary

        manifest = inside(node, "cat", MANIFEST)
        inside(node, "rm", MANIFEST)
        eventually(lambda: kube(*lease) not in (holder, ""))
        put(node, MANIFEST, manifest)
        cluster.wait_for_schedulers()
        run = refused("status", cluster.inventory)
        assert "holds the lease" in run.error
        assert "does not serve default-scheduler" in run.error
        assert [row["leader"] for row in run.report["nodes"]] == [False]
    assert kube.serves("default-scheduler")


def test_the_audit_fails_when_a_profile_of_the_inventory_is_missing(cluster):
    inventory = cluster.inventory_of(cluster.nodes, scheduler_profiles=BATCH)
    assert "does not have the profile batch" in refused("status", inventory).error


@pytest.mark.long
def test_each_play_audits_its_own_cluster(cluster, tmp_path):
    own = cluster.machines.connection(cluster.nodes[0])
    inventory = tmp_path / "two.yml"
    groups = {"live": {"hosts": {"one": own}}, "dead": {"hosts": {"two": {**own, "ansible_port": 1}}}}
    inventory.write_text(yaml.safe_dump(groups))
    plays = [(group, {"control_plane_group": group}, ["status"]) for group in groups]
    run = refused(playbook_of(tmp_path, *plays), inventory)
    assert "two is unreachable" in run.error
    assert run.output.count("No faults") == 1
    assert [row["host"] for row in run.report["nodes"]] == ["two"]

    # A dry run that ends early must not end the roles after it.
    plays[0] = ("live", {"control_plane_group": "live", "kube_version": "1.30.3", "kube_source": "built"}, ["upgrade"])
    assert "two is unreachable" in refused(playbook_of(tmp_path, *plays), inventory, options="--check").error


def test_a_dry_run_that_fails_gives_no_digest_and_shows_no_secret(cluster, tmp_path):
    extender = {"urlPrefix": "https://hunter2@127.0.0.1:1/?token=hunter2", "tlsConfig": {"caFile": "/absent.crt"}}
    (tmp_path / "desired.yaml").write_text(config_text(extenders=[{**extender, "enableHTTPS": True}]))
    for variables in ({"scheduler_config_file": str(tmp_path / "desired.yaml")}, {"scheduler_plan_digest": "0"}):
        run = refused("scheduler", cluster.inventory, options="--check --diff", **variables)
        assert "sha256:" not in run.output + json.dumps(run.report)
        assert "hunter2" not in run.events


@pytest.mark.long
def test_a_misspelt_variable_stops_the_run_or_warns(cluster):
    before = cluster.snapshot()
    for wrong, right in (("scheduler_profile", "scheduler_profiles"), ("scheduler_restor", "scheduler_restore")):
        assert f"Did you mean {right}?" in refused("scheduler", cluster.inventory, **{wrong: True}).error
    assert cluster.snapshot() == before
    inventory = cluster.inventory_of(cluster.nodes, scheduler_profile=BATCH)
    summary = play("scheduler", inventory, options="--check").summary
    assert "Did you mean scheduler_profiles?" in summary
    assert f"Would add the profile {PACK}" in summary


def test_no_operation_writes_to_another_machine_than_the_one_that_was_surveyed(cluster, tmp_path):
    """Between the plan and the change, the host's address comes to mean another machine."""
    (other,) = cluster.machines.start(images.with_containerd(), 8)
    where, before = tmp_path / "address", cluster.snapshot()
    where.write_text(address(cluster.nodes[0]))
    moving = {cluster.nodes[0]: {"ansible_host": f"{{{{ lookup('file', '{where}') }}}}"}}

    def move():
        eventually(lambda: cluster.kube("get", "--namespace=kube-system", "lease/stowage-lock"), interval=0.05)
        where.write_text(address(other))

    try:
        run = refused("scheduler", cluster.inventory_of(cluster.nodes, per_host=moving), hooks={"Surveying": move})
        assert "another machine" in run.error
        assert not inside(other, "sh", "-c", "ls -d /run/stowage* /var/lib/stowage", check=False)
    finally:
        sh("docker", "rm", "--force", "--volumes", other)
    eventually(lambda: cluster.snapshot() == before)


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
