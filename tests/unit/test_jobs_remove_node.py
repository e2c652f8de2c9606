"""The removal of an SSH host, whole, with each node operation broken in turn."""

import copy

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from fakes.cluster import Cluster
from fakes.run import WAYS, Run, break_each_call, dry_run

BALANCER = {"host": "api.example", "addresses": ["192.0.2.100"]}


class Removal(Cluster):
    playbook = "remove_node"

    def __init__(self, kind, seed=""):
        super().__init__(seed)
        self.leaving = self.pick(name for name in self.nodes if name.startswith(kind))
        self.variables = {"stowage_node": self.leaving}
        self.others = copy.deepcopy(self._others())

    def _others(self):
        return {name: (node, name in self.etcd) for name, node in self.nodes.items() if name != self.leaving}

    def perform(self, task, operation, arguments):
        if task.host in self.machines and task.host not in self.etcd:
            if operation == "nodes.overview":
                raise StowageError("etcd does not answer")
            assert operation in ("removal.removal_facts", "reset.reset"), "its API server has no etcd any more"
        return super().perform(task, operation, arguments)

    def removal_removal_facts(self, host):
        node = self.nodes[host]
        server = BALANCER if node.is_joined else {"host": "", "addresses": []}
        return self.identify(host) | {"addresses": [node.address], "server": server}

    def removal_dependents(self, host, name, endpoint, control_plane):
        election = self.survey(host)["cluster"]["election"] if name in control_plane else None
        return {"pods": [], "host_paths": [], "volumes": [], "endpoint": BALANCER, "election": election}

    def nodes_remove_etcd_member(self, host, me, member):
        self.etcd.pop(member.removeprefix("id-"), None)
        assert 2 * sum(self.etcd.values()) > len(self.etcd), "etcd has lost its quorum"

    def reset_reset(self, host):
        node = self.nodes[host]
        assert node.is_cordoned and not node.has_pods, "the node is not drained"
        assert host not in self.etcd, "its etcd member is still there"
        was_joined, node.is_joined = node.is_joined, False
        return was_joined

    def removal_delete_node(self, host, me, name, control_plane):
        assert not self.nodes[name].has_pods and name not in self.etcd
        self.nodes[name].is_registered = False
        return True

    def check(self):
        assert self._others() == self.others, "another node was touched"

    def cannot_release(self, run):
        """Only the host that took it tries."""
        operator = self.hosts_of("lock.lock")[0]
        return operator in run.lost or run.calls[max(run.faults, default=0)].operation == "lock.unlock"

    def end_run(self, run):
        super().end_run(run)
        if run.report and not run.check_mode:
            node = self.nodes[self.leaving]
            assert run.report.get("removed") == (self.leaving if run.succeeded else None)
            if run.succeeded:
                assert not node.is_registered and self.leaving not in self.etcd
                assert not node.is_joined or (run.faults and "was not reset" in run.report["warnings"][0])


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", ["w", "cp"])
def test_a_removal_stops_safely_at_any_operation_and_the_next_one_finishes(kind, way):
    break_each_call(Removal(kind, way), way)


def test_a_member_that_the_quorum_needs_is_not_even_drained():
    cluster = Removal("cp")
    cluster.etcd[cluster.pick(cluster.etcd.keys() - {cluster.leaving})] = False
    assert "quorum" in Run(cluster).errors
    assert not cluster.nodes[cluster.leaving].is_cordoned


def test_the_quorum_is_checked_again_after_the_drain():
    class Ailing(Removal):
        def nodes_drain(self, host, **arguments):
            super().nodes_drain(host, **arguments)
            self.etcd[self.pick(self.etcd.keys() - {self.leaving, host})] = False

    cluster = Ailing("cp")
    assert "quorum" in Run(cluster).errors
    assert cluster.leaving in cluster.etcd


@pytest.mark.parametrize("kind", ["w", "cp"])
def test_check_mode_changes_nothing(kind):
    cluster = Removal(kind)
    assert dry_run(cluster)["removed"] == cluster.leaving


def test_only_the_approved_removal_runs():
    digest, other = dry_run(Removal("w"))["plan_digest"], Removal("cp")
    assert "not the one that was approved" in Run(other, remove_node_plan_digest=digest).errors
    assert not other.hosts_of("nodes.drain")
    assert Run(Removal("w"), remove_node_plan_digest=digest).succeeded
