"""A model of three control-plane nodes and two workers, with the operations that several jobs use.

The method `nodes_drain` stands for the operation `nodes.drain`, and takes the host before the real arguments.
An operation raises StowageError where the real one would, and asserts what no job may ever ask of it.
"""

import dataclasses
import random
from typing import NamedTuple

from ansible_collections.stowage.kubeadm.plugins.module_utils._base.files import encoded
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.cluster_configuration import location_in
from cluster_facts import MANIFEST, ControlPlane, certificate

from .run import SEED

_NO_SUCH_PROCESS = 2**22 + 1


@dataclasses.dataclass
class Node:
    address: str
    kubelet: str = "1.34.3"
    #: Whether the host has a kubelet's credentials, and whether the cluster has its Node.
    is_joined: bool = True
    is_registered: bool = True
    has_pods: bool = True
    is_cordoned: bool = False
    #: Our mark, which says whether it was cordoned before. None if it has none.
    was_cordoned: bool | None = None


class Act(NamedTuple):
    task: str
    host: str
    operation: str


class Cluster(ControlPlane):
    """A subclass names a playbook and its variables, and adds that job's operations and invariants."""

    playbook, variables = "", {}

    def __init__(self, seed=""):
        super().__init__(3)
        self.seed = f"{SEED} {seed}"
        names = [*self.machines, "w1", "w2"]
        self.nodes = {name: Node(f"192.0.2.{number}") for number, name in enumerate(names, 1)}
        self.leader = self.pick(self.machines)
        #: Whether each member is healthy.
        self.etcd = dict.fromkeys(self.machines, True)
        self.etcd_version, self.runtime = "3.6.5", "containerd://1.7.24"
        self.holder = None
        #: The present run's operations.
        self.acts = []

    def pick(self, names):
        return random.Random(self.seed).choice(sorted(names))

    def begin_run(self):
        self.acts = []

    def perform(self, task, operation, arguments):
        self.acts.append(Act(task.id, task.host, operation))
        try:
            return getattr(self, operation.replace(".", "_"))(task.host, **arguments)
        finally:
            self.check()

    def hosts_of(self, operation):
        return [act.host for act in self.acts if act.operation == operation]

    def check(self):
        """What must hold after every operation."""
        if named := location_in(self.configuration)[0]:
            lacking = [name for name, machine in self.machines.items() if named.on_node not in machine.disk]
            assert not lacking, "kubeadm-config names a file that a node lacks"

    def end_run(self, run):
        """What must hold after every run."""
        if self.holder:
            assert not run.report or self.cannot_release(run), "the lock was not released"
            self.holder["pid"] = _NO_SUCH_PROCESS

    def cannot_release(self, run):
        """Any control-plane host can."""
        return run.lost >= self.machines.keys()

    def pause(self, random):
        """What may happen between two runs."""

    # The lock

    def is_held_by(self, me):
        return bool(me and self.holder) and self.holder["id"] == me["id"]

    def lock_lock(self, host, me, dead):
        if self.holder and self.holder["id"] not in (me["id"], dead):
            return self.holder | {"seconds_left": 45}
        self.holder = me
        return None

    def lock_unlock(self, host, me):
        if self.is_held_by(me):
            self.holder = None

    # The scheduler

    @property
    def proof(self):
        return self.record["proved_by"] if self.record else None

    def pending(self, host):
        return next((journal for journal in self[host].journals.values() if not journal["committed"]), None)

    def survey_files(self, host, paths):
        disk = self[host].disk
        return {path: {"content": encoded(disk[path]), "changed_at": 0} if path in disk else None for path in paths}

    def survey_survey(self, host, paths, backups):
        facts, pending = self.survey(host), self.pending(host)
        facts["cluster"]["lock"] = self.holder
        return facts | {
            "files": self.survey_files(host, [MANIFEST, *paths]),
            "process": facts["process"] and facts["process"] | {"started": 1},
            "proof_before": pending and pending["proof_before"],
            "backups": facts["backups"] if backups else {},
        }

    def survey_lock_and_survey(self, host, paths, backups, me, dead):
        if other := self.lock_lock(host, me, dead):
            return {"held_by": other}
        if (pending := self.pending(host)) and pending["proof_before"] != self.proof:
            pending["committed"] = True
        return self.survey_survey(host, paths, backups)

    def rollout_without_requests(self, host, profiles):
        return None

    def rollout_rehearse(self, host, own, profiles, old, new):
        pass

    def rollout_prove(self, host, me, own, profiles, timeout, lease):
        assert set(profiles) <= set(self[self.leader].process()["profiles"]), "the leader does not serve them yet"
        answer = {"how": "bound to w1", "bound": True, "no_room": False}
        return {"answers": dict.fromkeys(profiles, answer), "holder": f"{self.leader}_0a1b"}

    # Nodes

    def identify(self, host):
        is_joined = self.nodes[host].is_joined
        return {
            "record": None,
            "kubelet_certificate": certificate(f"system:node:{host}") if is_joined else None,
            "authority": certificate("ca") if is_joined else None,
            "hostname": host,
        }

    def etcd_members(self, host):
        return [
            {"id": f"id-{name}", "name": name, "addresses": [self.nodes[name].address], "votes": True, "healthy": is_up}
            | {"version": self.etcd_version}
            for name, is_up in self.etcd.items()
        ]

    def nodes_overview(self, host, settle):
        nodes = {
            name: {
                "ready": node.is_joined,
                "control_plane": name in self.machines,
                "addresses": [node.address, name],
                "kubelet": f"v{node.kubelet}",
                "runtime": self.runtime,
                "draining": node.was_cordoned is not None,
            }
            for name, node in self.nodes.items()
            if node.is_registered
        }
        found = {"nodes": nodes, "configuration": self.configuration, "etcd": self.etcd_members(host)}
        return found | {"at_risk": {}, "unready": {}, "dns_ready": True}

    def nodes_drain(self, host, me, nodes, seconds, evict, discard):
        for node in map(self.nodes.get, nodes):
            assert node.is_registered
            if node.was_cordoned is None:
                node.was_cordoned = node.is_cordoned
            node.is_cordoned = True
            node.has_pods &= not evict
