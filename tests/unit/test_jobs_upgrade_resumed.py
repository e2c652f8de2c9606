"""An upgrade that has stopped, what people do meanwhile, and the run that goes on with it."""

import copy
import json
import re

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance.upgrade import BACKUPS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.upgrade.node import UpgradeNode
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from cluster_facts import MANIFEST
from fakes.cluster import Cluster
from fakes.run import FAILS, KILLED, Run
from fakes.upgrade import NEW, OLD, Upgrade, kubeadm_manifest, release  # noqa: F401

ETCD = "/etc/kubernetes/manifests/etcd.yaml"


def stopped(kind=Upgrade, at="nodes.drain", nth=0, way=FAILS, **variables):
    calls = [number for number, call in enumerate(Run(kind(), **variables).calls) if call.operation == at]
    cluster = kind()
    assert not Run(cluster, {calls[nth]: way}, **variables).succeeded
    return cluster


def add_a_flag(machine):
    machine.disk[MANIFEST] = machine.disk[MANIFEST].replace(b"- kube-scheduler\n", b"- kube-scheduler\n    - --v=4\n")


@pytest.mark.parametrize("has_had_kubeadm", [False, True])
def test_an_edit_between_two_runs_is_named_and_lost_only_with_leave(has_had_kubeadm):
    cluster = stopped()
    host = next(host for host in cluster.machines if (host in cluster.kubeadm_ran) == has_had_kubeadm)
    add_a_flag(cluster[host])
    for check_mode in (True, False):
        assert f"{host}: {MANIFEST}: the flag --v (dropped)" in Run(cluster, check_mode=check_mode).errors
        assert b"--v=4" in cluster[host].disk[MANIFEST]
    run = Run(cluster, upgrade_discard_edits=True)
    assert run.succeeded and "the flag --v" in str(run.report["warnings"])


def test_an_edit_during_the_run_stops_it_before_kubeadm():
    class Busy(Upgrade):
        edited = None

        def nodes_drain(self, host, **arguments):
            super().nodes_drain(host, **arguments)
            self.edited = self.edited or next(name for name in self.machines if name not in self.kubeadm_ran)
            add_a_flag(self[self.edited])

    cluster = Busy()
    assert f"{MANIFEST} changed during this run" in Run(cluster).errors
    assert b"--v=4" in cluster[cluster.edited].disk[MANIFEST]


class WithAddon(Upgrade):
    """The last control-plane node gives the add-on the new version."""

    note = None

    def regenerate_print_addon(self, host, addon, fetched, **_):
        return json.dumps({"apiVersion": "v1", "kind": "Service", "metadata": {"name": addon}, "v": fetched or OLD})

    def addons_try_replacing(self, host, objects):
        live = {"v": NEW if self.machines.keys() <= self.kubeadm_ran else OLD, "note": self.note}
        return {path: {"live": body | live, "fresh": body, "error": ""} for path, body in objects.items()}


@pytest.mark.parametrize("nth", [0, 2])
def test_an_add_on_is_compared_with_what_the_old_kubeadm_or_the_new_one_wrote(nth):
    cluster = stopped(WithAddon, nth=nth)
    assert Run(cluster, check_mode=True).succeeded
    cluster.note = "mine"
    assert "The add-on coredns: services/coredns: note (dropped)\n" in Run(cluster).errors


def test_a_run_that_lacks_the_first_ones_patches_is_refused(tmp_path):
    (folder := tmp_path / "patches").mkdir()
    (folder / "kube-apiserver.yaml").write_text("metadata: {annotations: {a: b}}")
    cluster = stopped(way=KILLED, kubeadm_patches_dir=str(folder))
    assert "kube-apiserver.yaml, a patch that the last run had" in Run(cluster).errors
    assert not cluster.hosts_of("upgrade.run_kubeadm")
    (folder / "kube-apiserver.yaml").write_text("metadata: {annotations: {a: c}}")
    run = Run(cluster, kubeadm_patches_dir=str(folder))
    assert run.succeeded and "The patches have changed" in str(run.report["warnings"])


def test_a_nodes_own_older_patch_does_not_stand_in_for_the_first_runs(tmp_path):
    (folder := tmp_path / "patches").mkdir()
    (folder / "etcd.yaml").write_text("metadata: {annotations: {a: b}}")
    cluster = stopped(kubeadm_patches_dir=str(folder))
    cluster.facts = {host: {"patches": {"etcd.yaml": "{}"}} for host in cluster.nodes}
    assert "etcd.yaml, a patch that the last run had" in Run(cluster).errors


@pytest.mark.parametrize(
    ("patch", "keeps_it"),
    [
        ("spec: {containers: [{name: kube-scheduler, image: mine}]}", True),
        ("[{op: replace, path: /spec/containers/0/image, value: mine}]", True),
        ("spec: {containers: [{name: sidecar, image: mine}]}", False),
    ],
)
def test_the_stock_scheduler_reads_a_custom_ones_file_only_if_it_replaces_it(monkeypatch, tmp_path, patch, keeps_it):
    cluster = stopped()
    (folder := tmp_path / "patches").mkdir()
    (folder / "kube-scheduler.yaml").write_text(patch)
    monkeypatch.setattr(UpgradeNode, "has_custom_scheduler", True)
    monkeypatch.setattr(UpgradeNode, "versions", property(lambda node: {Version.parse(NEW)}))
    run = Run(cluster, upgrade_discard_edits=True, kubeadm_patches_dir=str(folder))
    assert run.succeeded and bool(cluster.hosts_of("upgrade.ask_new_scheduler")) != keeps_it
    assert ("keeps its own scheduler image" in str(run.report["warnings"])) == keeps_it


def test_what_an_earlier_release_noted_is_enough_to_go_on():
    cluster = stopped(nth=2)
    cluster.progress = {host: {"format_version": 1, "version": NEW} for host in cluster.nodes}
    run = Run(cluster)
    assert run.succeeded and not cluster.hosts_of("upgrade.back_up")
    assert cluster.snapshots == {run.report["backup"]["host"]: [run.report["backup"]["folder"].rpartition("/")[2]]}
    assert all(words in str(run.report["warnings"]) for words in ("no record of its files", "of either version"))


class BreaksDns(Upgrade):
    is_mended = False

    def has_dns(self):
        return self.is_mended or not self.machines.keys() <= self.kubeadm_ran

    def nodes_overview(self, *arguments, **options):
        return super().nodes_overview(*arguments, **options) | {"dns_ready": self.has_dns()}

    def nodes_wait_for_dns(self, host, me, seconds):
        if not self.has_dns():
            raise StowageError("CoreDNS is down")


def test_dns_that_the_upgrade_broke_fails_every_run_until_it_is_mended():
    cluster = stopped(BreaksDns, nth=3)
    assert "CoreDNS is down" in Run(cluster).errors
    assert "CoreDNS is down" in Run(cluster).errors
    for record in cluster.progress.values():  # As if the next run were the try of a later patch release.
        record["version"] = OLD
    cluster.nodes["w1"].kubelet = OLD
    assert "CoreDNS is down" in Run(cluster).errors
    cluster.is_mended = True
    assert Run(cluster).succeeded


class KubeletsFirst(Upgrade):
    """`apt upgrade` has run. kubeadm fails once, after the manifests and before kubeadm-config."""

    end_run, has_failed = Cluster.end_run, False

    def __init__(self):
        super().__init__()
        self.variables["kube_version"] = "1.34.4"
        for node in self.nodes.values():
            node.kubelet = "1.34.4"

    def kubeadm(self, host, version, first, options):
        self.kubeadm_ran.add(host)
        wanted = version if first or version in self.configuration else OLD
        self[host].disk[MANIFEST] = kubeadm_manifest(self.configuration, wanted)
        if not self.has_failed:
            self.has_failed = True
            raise StowageError("kubeadm failed")
        self.configuration = self.configuration.replace(OLD, wanted)

    def versions(self):
        return {re.search(rb"scheduler:v(\S+)", machine.disk[MANIFEST])[1] for machine in self.machines.values()}


@pytest.mark.parametrize("is_noted", [True, False])
def test_apply_runs_again_until_kubeadm_config_has_the_version(is_noted):
    cluster = KubeletsFirst()
    assert not Run(cluster).succeeded
    (first,) = cluster.kubeadm_ran
    if not is_noted:
        del cluster.progress[first]["kubeadm"]
    assert Run(cluster).succeeded and cluster.versions() == {b"1.34.4"}
    assert (first in cluster.hosts_of("upgrade.run_kubeadm")) == is_noted


def test_a_pod_that_kubeadm_leaves_at_the_old_version_fails_the_run():
    class Pinned(Upgrade):
        def kubeadm(self, host, *_):
            self.kubeadm_ran.add(host)

    assert f"at {OLD}. See whether a patch" in Run(Pinned()).errors


def test_a_kubelet_is_watched_on_its_host_only_where_the_node_shows_its_version_already():
    cluster = stopped(at="upgrade.replace_kubelet", way=KILLED)
    (host,) = cluster.kubeadm_ran
    assert Run(cluster).succeeded and cluster.hosts_of("readiness.wait_for_kubelet") == [host]


def etcd(tag, *flags):
    container = {"name": "etcd", "image": f"registry.k8s.io/etcd:{tag}", "command": ["etcd", *flags]}
    return json.dumps({"kind": "Pod", "spec": {"containers": [container]}})


class TakenBack(Upgrade):
    """kubeadm upgrades etcd, fails at the API server, and takes only that back."""

    end_run, fails_early = Cluster.end_run, False

    def __init__(self):
        super().__init__()
        self.etcd_version, self.etcds = "3.5.32", dict.fromkeys(self.machines, etcd("3.5.32-0", "--old"))

    def kubeadms_files(self, host):
        return super().kubeadms_files(host) | ({ETCD: self.etcds[host]} if host in self.etcds else {})

    def regenerate_regenerate(self, host, **arguments):
        return super().regenerate_regenerate(host, **arguments) | {ETCD: etcd("3.5.32-0", "--old")}

    def kubeadm(self, host, *_):
        if self.fails_early:
            raise StowageError("its preflight failed")
        self.etcds[host] = etcd("3.6.6-0", "--new")
        raise StowageError("the API server was taken back")


def names_and_keeps(run, cluster, backup):
    kept = {f"{BACKUPS}/{record['first_backup']}" for record in cluster.progress.values()}
    line = f"before the first change, with the etcd snapshot on {backup['host']}: {backup['folder']}."
    return kept == {backup["folder"]} and line in str(run.report["summary"])


def test_the_etcd_that_a_failed_kubeadm_has_left_is_no_hand_edit():
    cluster = TakenBack()
    first = Run(cluster).report["backup"]
    assert Run(cluster, kube_version=OLD).succeeded  # It has nothing to do, and so nothing to forget.
    for version in (NEW, NEW, "1.35.1", "1.35.1"):
        run = Run(cluster, kube_version=version)
        assert "was taken back" in run.errors and names_and_keeps(run, cluster, first)
    (host,) = cluster.hosts_of("upgrade.run_kubeadm")
    cluster.etcds[host] = etcd("3.6.6-0", "--new", "--mine")
    assert f"{ETCD}: the flag --mine (dropped)\n" in Run(cluster).errors


def test_the_backup_to_keep_is_the_last_from_before_a_change():
    cluster = TakenBack()
    cluster.fails_early = True
    Run(cluster)
    cluster.fails_early = False
    run = Run(cluster)
    assert "before the first change" not in str(run.report["summary"])
    assert names_and_keeps(Run(cluster), cluster, run.report["backup"])


def test_a_try_that_was_finished_by_hand_says_nothing_of_the_next_upgrade():
    cluster = TakenBack()
    Run(cluster)
    for record in cluster.progress.values():
        record |= {"version": OLD, "first_backup": "20250101-from-1.33.4"}
    cluster.snapshots = {host: ["20250101-from-1.33.4"] for host in cluster.snapshots}
    run = Run(cluster, upgrade_discard_edits=True)
    assert "was taken back" in run.errors and "1.33.4" not in str([run.report["summary"], cluster.progress])


def test_the_snapshot_is_named_on_the_node_that_has_it():
    cluster = stopped(nth=1)
    ((was_first, (name,)),) = cluster.snapshots.items()
    holder = next(host for host in cluster.machines if host != was_first)
    cluster.snapshots = {was_first: ["20250101-from-1.33.4"], holder: [name]}
    assert Run(cluster).report["backup"] == {"host": holder, "folder": f"{BACKUPS}/{name}"}


def test_a_snapshot_from_half_way_is_not_taken_for_the_one_from_before():
    cluster = stopped(nth=1)
    ((host, (name,)),) = cluster.snapshots.items()
    del cluster.progress["w2"]  # It was replaced, so the next run backs up again.
    drain = Run(copy.deepcopy(cluster), upgrade_discard_edits=True).index("nodes.drain")
    run = Run(cluster, {drain: FAILS}, upgrade_discard_edits=True)
    first = {"host": host, "folder": f"{BACKUPS}/{name}"}
    assert run.report["backup"] != first and names_and_keeps(run, cluster, first)
    assert Run(cluster).report["backup"] == first


def test_nor_is_it_when_the_node_went_down_meanwhile():
    cluster = TakenBack()
    Run(cluster)
    (host,) = cluster.hosts_of("upgrade.run_kubeadm")
    cluster.progress[host]["files"] = {}
    run = Run(cluster, check_mode=True)
    assert run.succeeded and f"{host}: the last run left no record" in str(run.report["warnings"])


@pytest.mark.parametrize("came_after_a_try", [False, True])
def test_an_edit_of_an_etcd_that_kubeadm_has_not_reached_is_asked_about_again(came_after_a_try):
    cluster = TakenBack()
    cluster.fails_early = True
    if came_after_a_try:
        Run(cluster)
    cluster.etcds = dict.fromkeys(cluster.machines, etcd("3.5.32-0", "--old", "--mine"))
    assert "its preflight failed" in Run(cluster, upgrade_discard_edits=True).errors
    assert Run(cluster).errors.count("the flag --mine (dropped)") == 3
