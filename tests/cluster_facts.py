"""Nodes' surveys, as the modules would report them, for tests that need no cluster."""

from __future__ import annotations

import base64
import copy
import dataclasses
import datetime
import functools
from typing import Any

import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.files import digest, encoded
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster import scheduler_file as shared_file
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.manifest import Manifest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.settings import Settings
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.view import View
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler import restore
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.scheduler.plan import Plan
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.node_options import read_options
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.preflight import Host
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.target import Node
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.variables import Variables
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding

NOW = datetime.datetime(2030, 1, 1, tzinfo=datetime.UTC)
MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
DEFAULT_PATH = "/etc/kubernetes/kube-scheduler-config.yaml"
STOCK_MANIFEST = """\
apiVersion: v1
kind: Pod
metadata:
  creationTimestamp: null
  labels:
    component: kube-scheduler
    tier: control-plane
  name: kube-scheduler
  namespace: kube-system
spec:
  containers:
  - command:
    - kube-scheduler
    - --bind-address=127.0.0.1
    - --kubeconfig=/etc/kubernetes/scheduler.conf
    - --leader-elect=true
    image: registry.example/kube-scheduler:v1.34.3
    name: kube-scheduler
    volumeMounts:
    - mountPath: /etc/kubernetes/scheduler.conf
      name: kubeconfig
      readOnly: true
  hostNetwork: true
  volumes:
  - hostPath:
      path: /etc/kubernetes/scheduler.conf
      type: FileOrCreate
    name: kubeconfig
status: {}
"""
STOCK_CONFIGURATION = """\
apiServer: {}
apiVersion: kubeadm.k8s.io/v1beta4
clusterName: kubernetes
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
scheduler: {}
"""
SETTINGS = Settings("prod", "upstream", "registry.example", "10.244.0.0/16", "10.96.0.0/16", "builtin", False, "")


def variables(**given: Any) -> Variables:
    return Variables(given.get)


@functools.cache
def certificate(name: str, days: int = 365) -> str:
    """The same name gives the same certificate. It expires DAYS after NOW."""
    key, subject = Ed25519PrivateKey.generate(), x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    start, end = NOW - datetime.timedelta(3650), NOW + datetime.timedelta(days)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, start, end)
    return builder.sign(key, None).public_bytes(Encoding.PEM).decode()


def manifest_with(*flags: str, mounts: dict[str, str] | None = None) -> bytes:
    """MOUNTS maps a path in the pod to one on the node."""
    pod = yaml.safe_load(STOCK_MANIFEST)
    container = pod["spec"]["containers"][0]
    container["command"] += flags
    for number, (inside, outside) in enumerate((mounts or {}).items()):
        container["volumeMounts"].append({"mountPath": inside, "name": f"extra{number}"})
        pod["spec"]["volumes"].append({"hostPath": {"path": outside}, "name": f"extra{number}"})
    return yaml.safe_dump(pod).encode()


def scheduler_file(*names: str, **settings: Any) -> bytes:
    document = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": "/etc/kubernetes/scheduler.conf"},
        "profiles": [{"schedulerName": name} for name in ("default-scheduler", *names)],
    }
    return yaml.safe_dump(document | settings).encode()


def _encoded(content: bytes | None) -> dict[str, Any] | None:
    return None if content is None else {"content": base64.b64encode(content).decode()}


_manifest = functools.cache(Manifest)


@functools.cache
def _profiles(content: bytes | None) -> list[str]:
    return [profile["schedulerName"] for profile in yaml.safe_load(content or scheduler_file())["profiles"]]


@dataclasses.dataclass
class Machine:
    disk: dict[str, bytes] = dataclasses.field(default_factory=lambda: {MANIFEST: STOCK_MANIFEST.encode()})
    up: bool = True
    journals: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    #: In place of those that follow from the rest.
    facts: dict[str, Any] = dataclasses.field(default_factory=dict)

    def configure(self, path: str, content: bytes) -> None:
        self.disk |= {MANIFEST: manifest_with(f"--config={path}", mounts={path: path}), path: content}

    def saved(self, path: str) -> dict[str, Any] | None:
        return _encoded(self.disk.get(path))

    def writes(self, files: dict[str, str | None]) -> dict[str, Any]:
        return {path: {"found": encoded(self.disk.get(path)), "wrote": [text]} for path, text in files.items()}

    def process(self) -> dict[str, Any] | None:
        if not self.up:
            return None
        manifest = _manifest(self.disk[MANIFEST])
        profiles = [*_profiles(self.disk[manifest.location.on_node] if manifest.location else None)]
        return {"argv": [*manifest.flags], "healthy": True, "loaded": {}, "profiles": profiles, "version": "v1.34.3"}


class ControlPlane:
    """Machines named cp1, cp2 and so on, which carry out plans as the nodes do."""

    def __init__(self, size: int = 3) -> None:
        self.machines = {f"cp{number + 1}": Machine() for number in range(size)}
        self.configuration, self.leader = STOCK_CONFIGURATION, "cp1"
        self.record: dict[str, Any] | None = None
        self.has_policies, self.routes = True, {}
        #: Without this, journals are as 650ba50 wrote them.
        self.notes_writes = True
        self._runs = 0

    def __getitem__(self, name: str) -> Machine:
        return self.machines[name]

    def state(self) -> tuple[dict[str, dict[str, bytes]], str]:
        return {name: dict(machine.disk) for name, machine in self.machines.items()}, self.configuration

    def served(self) -> list[list[str]]:
        return [(machine.process() or {})["profiles"] for machine in self.machines.values()]

    def survey(self, name: str) -> dict[str, Any]:
        machine = self[name]
        cluster = {
            "ready": dict.fromkeys(self.machines, True),
            "version": "v1.34.3",
            "configuration": self.configuration,
            "record": self.record,
            "leases": {"kube-scheduler": f"{self.leader}_0a1b"},
            "election": {
                "lease": ["kube-system", "kube-scheduler"],
                "enabled": True,
                "holder": self.leader and f"{self.leader}_0a1b",
                "leads": self.leader == name,
                "others": [],
            },
            "routing": {
                "is_on": self.has_policies,
                "is_served": self.has_policies,
                "routes": copy.deepcopy(self.routes),
            },
        }
        return {
            "kubeadm": True,
            "hostname": name,
            "authority": certificate("ca"),
            "certificates": {},
            "renewed": {},
            "kubelet_certificate": certificate(f"system:node:{name}"),
            "kubelet_state": "active",
            "kubespray": False,
            "files": {path: _encoded(machine.disk.get(path)) for path in (MANIFEST, DEFAULT_PATH, *machine.disk)},
            "other_manifests": [],
            "process": machine.process(),
            "log": "    its last words",
            "pending": next((change for change, journal in machine.journals.items() if not journal["committed"]), None),
            "proof_before": (self.record or {}).get("proved_by"),
            "backups": copy.deepcopy(machine.journals),
            "cluster": cluster,
            **machine.facts,
        }

    def views(self, restoring: bool = False) -> list[View]:
        """A file that is not there is known to be missing only if the survey would have asked for it."""
        views = [View(name, self.survey(name)) for name in self.machines]
        for path in (restore if restoring else shared_file).paths_needed(views):
            for view in views:
                view.facts["files"].setdefault(path, None)
        return views

    def carry_out(self, plan: Plan, killed_after: int | None = None) -> list[str]:
        """Return the hosts in the plan's order."""
        self._runs += 1
        run, order = f"run{self._runs}", [node.view.host for node in plan.order]
        for name in order[:killed_after]:
            machine, mine = self[name], plan.change(name, run, 90)
            assert mine["expected"] == {path: digest(machine.disk.get(path)) for path in mine["expected"]}
            journal = machine.journals.setdefault(mine["id"], {"change": mine["id"], "before": {}, "after": {}})
            journal.update(committed=False, restores=mine["restores"])
            if self.notes_writes:
                journal.setdefault("writes", []).append(machine.writes(mine["files"]))
            for path, text in mine["files"].items():
                journal["before"].setdefault(path, _encoded(machine.disk.pop(path, None)))
                if text is not None:
                    machine.disk[path] = base64.b64decode(text)
                journal["after"][path] = digest(machine.disk.get(path))
            machine.up, machine.facts = True, {}
        if killed_after is None and plan.has_work:
            self.record = plan.record(run, self.configuration, plan.new_configuration)
            self.configuration, self.routes = plan.new_configuration, plan.routing.after
            for journal in (journal for machine in self.machines.values() for journal in machine.journals.values()):
                journal["committed"] = True
        return order


def host(
    name: str = "cp1",
    address: str = "192.0.2.1",
    control_plane: bool = True,
    given: dict[str, Any] | None = None,
    **facts: Any,
) -> Host:
    """A bare machine that is fit, but for FACTS."""
    fit = {
        "record": None,
        "joined": False,
        "authority": None,
        "hostname": "machine",
        "default_address": address,
        "addresses": [address],
        "distribution": "debian",
        "release": "12",
        "systemd": True,
        "architecture": "x86_64",
        "cpus": 4,
        "memory": 8 * 2**30,
        "free_disk": 2**35,
        "is_container": False,
        "cgroup": 2,
        "containerd": "",
        "kubelet_flags": {},
        "listening": [22],
        "etcd_data": False,
        "nameservers": ["192.0.2.53"],
        "resolved": False,
        "python": "/usr/bin/python3",
        "missing": [],
    }
    node = Node(name, control_plane, not control_plane, False)
    return Host(node, read_options(name, variables(**given or {})), fit | facts)
