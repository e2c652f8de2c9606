"""The upgrade, whole, with each node operation broken in turn."""

import functools

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host.kubelet import KUBEADM_FLAGS, PROCESS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import location_in
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.upstream import Upstream
from cluster_facts import DEFAULT_PATH, MANIFEST, STOCK_MANIFEST, manifest_with, scheduler_file
from fakes.cluster import Cluster
from fakes.run import KILLED, WAYS, Run, break_each_call, dry_run

OLD, NEW = "1.34.3", "1.35.0"


@pytest.fixture(autouse=True)
def release(monkeypatch, tmp_path):
    """In place of the download."""
    (program := tmp_path / "program").touch()
    monkeypatch.setattr(Upstream, "payload", lambda self, *_: dict.fromkeys(self.names(True), program))


@functools.cache
def kubeadm_manifest(configuration, version):
    named = location_in(configuration)[0]
    manifest = manifest_with(f"--config={named.path}", mounts={named.path: named.on_node}) if named else None
    return (manifest or STOCK_MANIFEST.encode()).replace(OLD.encode(), version.encode())


class Upgrade(Cluster):
    """Its schedulers have a file that kubeadm-config does not name, and somebody has cordoned one node."""

    playbook = "upgrade"

    def __init__(self, seed="", batch_size=1):
        super().__init__(seed)
        self.variables = {"kube_version": NEW, "upgrade_batch_size": batch_size}
        for machine in self.machines.values():
            machine.configure(DEFAULT_PATH, scheduler_file("mine"))
        self.set_aside = self.pick(self.nodes)
        self.nodes[self.set_aside].is_cordoned = True
        self.methods = dict.fromkeys(self.nodes, "apt") | {"w1": "dnf", "w2": "binaries"}
        self.payloads = {host: [] for host in self.nodes}
        self.snapshots, self.facts, self.noted_addons = {}, {}, []
        self.addons = {"installed": ["coredns"], "config_maps": {"coredns": {}, "kube-proxy": {}}}
        self.new_etcd, self.kubeadm_options = "3.6.6-0", {}
        # The hosts that have come so far:
        self.fetched, self.backed_up, self.under_way, self.kubeadm_ran = set(), set(), set(), set()

    def upgrade_upgrade_facts(self, host):
        return self.identify(host) | {
            "method": self.methods[host],
            "kubeadm": f"v{self.nodes[host].kubelet}",
            "architecture": "x86_64",
            "cgroup": 2,
            "runtime": {"endpoint": "unix:///run/cri.sock", "has_ctr": True, "has_crictl": False},
            "kubelet": {"flags": {}, "configuration": {}},
            "skipped_addons": self.noted_addons if host in self.under_way else [],
            "kubespray": False,
            "payloads": self.payloads[host],
            "backed_up_for": NEW if host in self.under_way else None,
            "snapshot_in": self.snapshots.get(host),
            "files": {MANIFEST: self[host].disk[MANIFEST].decode()} if host in self.machines else {},
            "patches": {},
            **self.facts.get(host, {}),
        }

    def addons_addon_facts(self, host):
        return self.addons

    def addons_try_replacing(self, host, objects):
        return {path: {"live": body, "fresh": body, "error": ""} for path, body in objects.items()}

    def regenerate_regenerate(self, host, config, patches, proxies):
        return {MANIFEST: kubeadm_manifest(config.partition("---\n")[2], OLD).decode()} if config else {}

    def regenerate_print_addon(self, host, addon, flags, config, patches, proxies):
        return f"{{apiVersion: v1, kind: Service, metadata: {{name: {addon}}}}}"

    def payload_receive(self, host, version, files):
        self.payloads[host] += [f"{version}/{name}" for name in files]

    def upgrade_fetch(self, host, method, version, images):
        assert method != "binaries" or f"{version}/bin/kubeadm" in self.payloads[host]
        self.fetched.add(host)
        return [f"registry.example/etcd:{self.new_etcd}"]

    def upgrade_ask_new_scheduler(self, host, image, flags, mounts):
        assert host in self.fetched
        return True

    def upgrade_back_up(self, host, version, name, snapshot, skipped_addons):
        self.noted_addons = skipped_addons
        self.backed_up.add(host)
        self.under_way.add(host)
        if snapshot:
            self.snapshots[host] = f"/backups/{name}"
        return f"/backups/{name}"

    def _change(self):
        assert self.backed_up == self.nodes.keys() and self.snapshots, "a change came before the backups"

    def nodes_patch_configuration(self, host, me, old, new):
        self._change()
        assert self.configuration == old
        self.configuration = new

    def nodes_drain(self, host, **arguments):
        self._change()
        super().nodes_drain(host, **arguments)

    def upgrade_run_kubeadm(self, host, version, first, options, node):
        self._change()
        assert "addon/kube-proxy" in options["skipped_phases"], "an add-on that was removed comes back"
        self.kubeadm_options[host] = options
        assert host in self.fetched
        if first:  # A run that stopped on that node may repeat it there.
            assert host in self.machines and self.kubeadm_ran <= {host}, "`apply` is not the first"
            assert self.hosts_of("upgrade.run_kubeadm") == [host], "`apply` ran twice"
            self.configuration = self.configuration.replace(OLD, version)
        assert version in self.configuration, "`upgrade node` came before `apply`"
        if host in self.machines:
            self[host].disk[MANIFEST] = kubeadm_manifest(self.configuration, version)
        else:
            assert all(self.nodes[name].kubelet == version for name in self.machines), "a worker went first"
        self.kubeadm_ran.add(host)

    def upgrade_replace_kubelet(self, host, method, version):
        node = self.nodes[host]
        assert node.is_cordoned and not node.has_pods, "the node is not drained"
        assert host in self.kubeadm_ran and host in self.fetched and method == self.methods[host]
        node.kubelet = version

    def nodes_return_to_service(self, host, me, nodes, version, seconds, is_own):
        assert is_own == (nodes == [host])
        for node in map(self.nodes.get, nodes):
            assert node.kubelet == version
            if node.was_cordoned is not None:
                node.is_cordoned, node.was_cordoned = node.was_cordoned, None
            node.has_pods = not node.is_cordoned

    def nodes_wait_for_dns(self, host, me, seconds):
        pass

    def upgrade_tidy(self, host, method, version):
        self.under_way.discard(host)
        self.fetched.discard(host)
        self.payloads[host] = []

    def check(self):
        super().check()
        ours = {name for name, node in self.nodes.items() if node.was_cordoned is not None}
        most = 1 if ours & self.machines.keys() else self.variables["upgrade_batch_size"]
        assert len(ours) <= most, "more nodes are cordoned than a batch has"
        assert {name for name, node in self.nodes.items() if node.is_cordoned} == ours | {self.set_aside}

    def end_run(self, run):
        super().end_run(run)
        assert self.served() == [["default-scheduler", "mine"]] * 3
        if run.succeeded and not run.check_mode:
            assert {(node.kubelet, node.was_cordoned) for node in self.nodes.values()} == {(NEW, None)}
            assert all(NEW.encode() in machine.disk[MANIFEST] for machine in self.machines.values())
            assert not self.under_way
        elif run.report and "not changed" in run.report["state"] and run.faults:
            assert not self.kubeadm_ran and DEFAULT_PATH not in self.configuration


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
