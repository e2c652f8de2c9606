"""The model of a cluster that is to be upgraded."""

import functools
from unittest import mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance import progress
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance.upgrade import BACKUPS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import location_in
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.upstream import Upstream
from cluster_facts import DEFAULT_PATH, MANIFEST, STOCK_MANIFEST, manifest_with, scheduler_file

from .cluster import Cluster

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
        self.snapshots, self.facts, self.progress = {}, {}, {}
        self.addons = {"installed": ["coredns"], "config_maps": {"coredns": {}, "kube-proxy": {}}}
        self.new_etcd, self.kubeadm_options = "3.6.6-0", {}
        # The hosts that have come so far:
        self.fetched, self.backed_up, self.kubeadm_ran = set(), set(), set()

    def kubeadms_files(self, host):
        return {MANIFEST: self[host].disk[MANIFEST].decode()} if host in self.machines else {}

    def recording(self, host):
        """The real code keeps the host's record, in the model."""
        return mock.patch.multiple(
            progress,
            _RECORD=mock.Mock(unlink=lambda: self.progress.pop(host)),
            load_record=lambda _: self.progress.get(host),
            save_record=lambda _, record: self.progress.update({host: record}),
            kubeadms_files=lambda: self.kubeadms_files(host),
        )

    def progress_note(self, host, news):
        with self.recording(host):
            progress.note(news)

    def upgrade_upgrade_facts(self, host):
        return self.identify(host) | {
            "method": self.methods[host],
            "kubeadm": f"v{self.nodes[host].kubelet}",
            "architecture": "x86_64",
            "cgroup": 2,
            "runtime": {"endpoint": "unix:///run/cri.sock", "has_ctr": True, "has_crictl": False},
            "kubelet": {"flags": {}, "configuration": {}},
            "kubespray": False,
            "payloads": self.payloads[host],
            "progress": self.progress.get(host, {}),
            "snapshots": self.snapshots.get(host, []),
            "files": self.kubeadms_files(host),
            "patches": {},
            **self.facts.get(host, {}),
        }

    def addons_addon_facts(self, host):
        return self.addons

    def addons_try_replacing(self, host, objects):
        return {path: {"live": body, "fresh": body, "error": ""} for path, body in objects.items()}

    def regenerate_regenerate(self, host, config, patches, proxies):
        return {MANIFEST: kubeadm_manifest(config.partition("---\n")[2], OLD).decode()} if config else {}

    def regenerate_print_addon(self, host, addon, flags, config, patches, proxies, fetched):
        assert not fetched or host in self.fetched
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

    def upgrade_back_up(self, host, name, snapshot, news):
        self.backed_up.add(host)
        self.progress_note(host, news)
        if snapshot:
            self.snapshots.setdefault(host, []).append(name)
        return f"{BACKUPS}/{name}"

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
        with self.recording(host), progress.running_kubeadm(version):
            self.kubeadm(host, version, first, options)
        return self.kubeadms_files(host)

    def kubeadm(self, host, version, first, options):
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

    def readiness_wait_for_kubelet(self, host, node, seconds):
        assert node == host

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
        with self.recording(host):
            progress.forget(version)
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
            assert not self.progress
        elif run.report and "not changed" in run.report["state"] and run.faults:
            assert not self.kubeadm_ran and DEFAULT_PATH not in self.configuration
