"""The upgrade, whole, with each node operation broken in turn."""

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host.kubelet import KUBEADM_FLAGS, PROCESS
from cluster_facts import MANIFEST
from fakes.run import KILLED, WAYS, Run, break_each_call, dry_run
from fakes.upgrade import NEW, Upgrade, release  # noqa: F401


@pytest.mark.parametrize("way", WAYS)
def test_an_upgrade_stops_safely_at_any_operation_and_the_next_one_finishes(way):
    break_each_call(Upgrade(way), way)


def test_workers_go_in_batches_of_the_size_that_is_asked_for():
    run = Run(Upgrade(batch_size=2))
    assert run.succeeded
    assert list(map(len, run.report["batches"])) == [1, 1, 1, 2]


def test_check_mode_changes_nothing():
    assert len(dry_run(Upgrade())["batches"]) == 5


def refusal(cluster, **variables):
    """The errors of a real run, which must have written nothing but its lock."""
    run = Run(cluster, **variables)
    assert not run.succeeded and "not changed" in run.report["state"]
    assert not cluster.backed_up and not cluster.kubeadm_ran
    return run.errors


def kubelet_with(flags=None, configuration=None):
    return {"kubelet": {"flags": flags or {}, "configuration": configuration or {}}}


GONE = "PodDisruptionConditions"


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"cgroup": 1}, "w1 uses cgroup v1"),
        ({"cgroup": 1, **kubelet_with(configuration={"/c": "failCgroupV1: false"})}, "w1 uses cgroup v1"),
        (kubelet_with({"/etc/default/kubelet": "A=--pod-infra-container-image=x"}), "/etc/default/kubelet sets --pod-"),
        (kubelet_with({"/u.conf": f'Environment="A=--feature-gates=X=true,{GONE}=true"'}), "w1: /u.conf sets the"),
        (kubelet_with({PROCESS: f"kubelet --feature-gates {GONE}=1"}), "restart it"),
        (kubelet_with(configuration={"/d/1.conf": f'{{"featureGates": {{"{GONE}": true}}}}'}), "/d/1.conf sets the"),
        (kubelet_with(configuration={"/c": "featureGates:\n  SidecarContainers: false"}), "locked to true"),
        ({"patches": {"kubeletconfiguration.yaml": f"featureGates: {{{GONE}: true}}"}}, "The patch kubeletconf"),
        ({"method": "rpm"}, "dnf does not manage"),
    ],
)
def test_what_would_break_one_worker_stops_the_run(facts, words):
    cluster = Upgrade()
    cluster.facts["w1"] = facts
    assert words in refusal(cluster)


@pytest.mark.parametrize(
    "facts",
    [
        kubelet_with(dict.fromkeys((KUBEADM_FLAGS, PROCESS), "--pod-infra-container-image=x")),
        kubelet_with({PROCESS: "--pod-infra-container-image=x"}),
        kubelet_with(
            {"/etc/default/kubelet": f"# A=--feature-gates={GONE}=true\nB=--feature-gates=SidecarContainers=T"}
        ),
        {"runtime": {"endpoint": "unix:///run/crio/crio.sock", "has_ctr": False, "has_crictl": False}},
    ],
)
def test_what_kubeadm_copes_with_stops_nothing(facts):
    cluster = Upgrade()
    cluster.facts["w1"] = facts
    dry_run(cluster)


@pytest.mark.parametrize("no", ["false", "False", "no", "n"])
def test_cgroup_v1_that_the_kubelet_will_allow_gets_past_kubeadms_check(no):
    cluster = Upgrade()
    cluster.facts["w1"] = {"cgroup": 1, **kubelet_with(configuration={"/c": "failCgroupV1: false"})}
    cluster.addons["config_maps"]["kubelet-config"] = {"kubelet": f"failCgroupV1: {no}"}
    assert Run(cluster).succeeded
    assert [host for host, each in cluster.kubeadm_options.items() if each["ignored_checks"]] == ["w1"]


@pytest.mark.parametrize(
    ("added", "version", "words"),
    [
        (f"controllerManager: {{extraArgs: [{{name: feature-gates, value: {GONE}=true}}]}}", NEW, f"gate {GONE}"),
        ("featureGates: {WaitForAllControlPlaneComponents: true}", NEW, "kubeadm's feature gate"),
        ("etcd: {local: {imageTag: 3.7.0-0}}", NEW, "to 3.6.11-0"),
        ("etcd: {local: {imageTag: 3.7.0, extraArgs: [{name: experimental-a, value: b}]}}", NEW, "no experimental"),
    ],
)
def test_kubeadm_config_is_checked(added, version, words):
    cluster = Upgrade()
    cluster.configuration += f"{added}\n"
    assert words in refusal(cluster, kube_version=version)


def test_the_other_config_maps_and_containerd_are_checked():
    cluster = Upgrade()
    cluster.addons["installed"].append("kube-proxy")
    cluster.addons["config_maps"] |= {name: {"k": f"{GONE}: true"} for name in ("kube-proxy", "kubelet-config")}
    cluster.runtime = "containerd://1.5.9-0ubuntu3"
    errors = refusal(cluster)
    assert all(words in errors for words in ("/kube-proxy sets", "/kubelet-config sets", "w2 has containerd 1.5.9"))


def test_etcd_must_have_its_last_patch_before_the_next_minor():
    cluster = Upgrade()
    cluster.etcd_version = "3.5.24"
    assert "etcd.yaml to 3.5.32-0" in refusal(cluster, check_mode=True)
    cluster.etcd_version = "3.5.32"
    dry_run(cluster)


def test_an_etcd_that_the_table_did_not_foresee_stops_the_run_too():
    cluster = Upgrade()
    cluster.new_etcd = "3.7.0-0"
    assert "3.6.11 or later first" in refusal(cluster)


def test_a_run_that_goes_on_leaves_alone_what_the_first_was_told_to():
    at = Run(Upgrade(), upgrade_skip_addons=["coredns"]).index("upgrade.run_kubeadm")
    cluster = Upgrade()
    Run(cluster, {at: KILLED}, upgrade_skip_addons=["coredns"])
    run = Run(cluster)
    assert run.succeeded and "coredns is left at its old version" in str(run.report["warnings"])
    assert all("addon/coredns" in each["skipped_phases"] for each in cluster.kubeadm_options.values())


def test_manifests_are_compared_though_an_add_on_cannot_be():
    class Mute(Upgrade):
        def regenerate_print_addon(self, host, **_):
            raise StowageError("no answer")

    cluster = Mute()
    for machine in cluster.machines.values():
        machine.disk[MANIFEST] = machine.disk[MANIFEST].replace(b"- --leader-elect=true", b"- --v=4")
    errors = refusal(cluster)
    assert "Any edits to the add-on coredns" in errors and errors.count("the flag --v (dropped)") == 3


def test_a_variable_that_the_upgrade_does_not_use_does_not_block_it():
    theirs = {"kube_network_plugin": "calico", "cluster_name": "cluster.local", "worker_count": "many", "ip": {}}
    assert Run(Upgrade(), check_mode=True, **theirs).succeeded
    assert "cluster_timeout" in refusal(Upgrade(), cluster_timeout="soon")


@pytest.mark.parametrize("factor", [0.5, 101, "nan", "twice"])
def test_a_bad_timeout_factor_is_refused_and_reported(factor):
    run = Run(Upgrade(), stowage_timeout_factor=factor)
    assert "stowage_timeout_factor" in run.errors and not run.calls


def test_the_timeout_factor_reaches_kubeadm():
    usual, slow = Upgrade(), Upgrade()
    assert Run(usual).succeeded and Run(slow, stowage_timeout_factor="2.5").succeeded
    assert usual.kubeadm_options["cp1"]["timeouts"] == {}
    assert slow.kubeadm_options["cp1"]["timeouts"]["upgradeManifests"] == "750s"


def test_patches_are_read_as_they_were_saved(tmp_path):
    cluster, text = Upgrade(), "metadata: {annotations: {owner: Zoë}}"
    (tmp_path / "etcd.yaml").write_text(text, "utf-16")
    (tmp_path / ".DS_Store").write_bytes(b"\0\x80")
    assert Run(cluster, kubeadm_patches_dir=str(tmp_path)).succeeded
    assert cluster.kubeadm_options["cp1"]["patches"]["etcd.yaml"] == text
    (tmp_path / "etcd.yaml").write_text(text, "latin-1")
    assert "etcd.yaml is not UTF-8" in refusal(Upgrade(), kubeadm_patches_dir=str(tmp_path))


def test_only_the_approved_plan_runs_and_it_shows_what_the_drains_lose():
    class Risky(Upgrade):
        def nodes_overview(self, *arguments, **options):
            return super().nodes_overview(*arguments, **options) | {"at_risk": {"cp1": ["default/loner has no owner"]}}

    digest, risky = dry_run(Upgrade())["plan_digest"], Risky()
    refused = Run(risky, upgrade_plan_digest=digest, drain_discard_data=True)
    assert "not the one that was approved" in refused.errors and not risky.hosts_of("upgrade.fetch")
    assert "default/loner" in "".join(refused.report["warnings"])
    assert Run(Upgrade(), upgrade_plan_digest=digest).succeeded


FLAG_PATCHES = {
    "kube-apiserver+json.json": '[{"op": "add", "path": "/spec/containers/0/args/-",\n\t"value": "--cloud-config"}]',
    "kube-apiserver0.yaml": "a: 2024-13-01\n---\nspec: {containers: [{name: kube-apiserver, args: [--cloud-config]}]}",
}


@pytest.mark.parametrize("name", FLAG_PATCHES)
def test_a_removed_flag_is_found_in_a_patch(tmp_path, name):
    (tmp_path / name).write_text(FLAG_PATCHES[name])
    assert f"The patch {name} sets --cloud-config" in refusal(Upgrade(), kubeadm_patches_dir=str(tmp_path))


def test_a_patch_may_give_that_flag_to_another_program(tmp_path):
    (tmp_path / "kube-apiserver.yaml").write_text("spec: {containers: [{name: beside, args: [--cloud-config=a]}]}")
    (tmp_path / "kube-apiserver.yaml.old").write_text(FLAG_PATCHES["kube-apiserver0.yaml"])
    assert Run(Upgrade(), check_mode=True, kubeadm_patches_dir=str(tmp_path)).succeeded


def test_a_patch_gives_etcd_no_flag_that_it_has_lost(tmp_path):
    cluster = Upgrade()
    cluster.configuration += "etcd: {local: {imageTag: 3.7.0}}\n"
    (tmp_path / "etcd.yaml").write_text("spec: {containers: [{name: etcd, args: [--experimental-a=b]}]}")
    assert "The patch etcd.yaml gives etcd --experimental-a" in refusal(cluster, kubeadm_patches_dir=str(tmp_path))
