"""A model cluster that carries out a rollout's operations, and checks what must hold in one."""

import copy

from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.files import decoded, digest
from cluster_facts import DEFAULT_PATH, MANIFEST

from .cluster import Cluster

WANTED = ["default-scheduler", "packed"]


class Rollout(Cluster):
    playbook, variables = "scheduler", {"scheduler_profiles": [{"schedulerName": "packed", "preset": "pack"}]}

    def __init__(self, seed=""):
        super().__init__(seed)
        self.original, self.first_leader = self.state(), self.leader

    def transaction_validate_config(self, host, expected, flags, content):
        if expected != {path: digest(self[host].disk.get(path)) for path in expected}:
            raise StowageError("a file was changed by somebody else during this run")
        return True

    def rollout_users(self, host, profiles):
        return {}

    def transaction_apply(self, host, me, change):
        assert self.first_leader not in self.hosts_of("transaction.apply")[:-1], "the leader did not go last"
        self.transaction_validate_config(host, change["expected"], change["flags"], change["content"])
        journal = self.pending(host) or self[host].journals.setdefault(change["id"], {"before": {}})
        journal |= {"committed": False, "run": me["id"], "proof_before": self.proof}
        journal |= {"change": change["id"], "writes": [*journal.get("writes", []), self[host].writes(change["files"])]}
        journal["before"] = {path: self[host].saved(path) for path in change["files"]} | journal["before"]
        self._write(host, {path: decoded(text) for path, text in change["files"].items()})
        assert self[host].process()["profiles"] == change["profiles"]

    def transaction_undo(self, host, me):
        undone = self.hosts_of("transaction.undo")
        in_reverse = [each for each in reversed(self.hosts_of("transaction.apply")) if each in undone]
        assert [each for each in undone if each in in_reverse] == in_reverse, "the rollback is not in reverse"
        if self.pending(host):
            self._roll_back(host)
        elif any(journal["run"] == me["id"] for journal in self[host].journals.values()):
            raise StowageError("another run has proved and kept this change meanwhile")
        return {"kept": [], "conflicts": []}

    def transaction_settle(self, host, me, proved):
        if proved and self.pending(host):
            self.pending(host)["committed"] = True
        self.lock_unlock(host, me)

    def rollout_persist(self, host, me, record, old, new):
        assert self.hosts_of("rollout.prove"), "nothing was proved"
        assert self.configuration == old
        self.record, self.configuration = record, new

    def rollout_retract(self, host, me, record, old, new):
        if self.proof == me["id"]:
            assert self.configuration == new
            self.record, self.configuration = record, old

    def rollout_leader_log(self, host, lease):
        return {"holder": f"{self.leader}_0a1b", "log": "its last words" if host == self.leader else ""}

    def _write(self, host, files):
        self[host].disk = {path: content for path, content in (self[host].disk | files).items() if content is not None}
        if MANIFEST in files and host == self.leader:
            self.leader = self.pick(self.machines.keys() - {host})

    def _roll_back(self, host):
        journal = self.pending(host)
        self._write(host, {path: saved and decoded(saved["content"]) for path, saved in journal["before"].items()})
        self[host].journals = {name: each for name, each in self[host].journals.items() if each is not journal}

    def let_guards_act(self):
        """The lock expires. Each guard keeps a change that has been proved since, and undoes any other."""
        self.holder = None
        for host in filter(self.pending, self.machines):
            if self.pending(host)["proof_before"] == self.proof:
                self._roll_back(host)
            else:
                self.pending(host)["committed"] = True
            self.check()

    def pause(self, random):
        if random.random() < 0.5:
            self.let_guards_act()

    def begin_run(self):
        super().begin_run()
        self.first_leader = self.leader

    def check(self):
        super().check()
        # The hosts of one task work side by side.
        restarts = [act.task for act in self.acts if act.operation in ("transaction.apply", "transaction.undo")]
        assert len(restarts) == len(set(restarts)), "two schedulers are down at once"

    @property
    def is_rolled_out(self):
        return self.served() == [WANTED] * 3 and DEFAULT_PATH in self.configuration

    def end_run(self, run):
        super().end_run(run)
        if run.check_mode:
            return
        later = copy.deepcopy(self)
        later.let_guards_act()
        if run.succeeded:
            assert self.is_rolled_out and later.is_rolled_out
        elif self.proof:  # It was killed after the proof, or could not take that back.
            assert later.is_rolled_out
            assert not run.report or run.index("rollout.retract")
        else:
            assert later.state() == self.original
        if run.report and not run.succeeded:
            back = {host for host, machine in self.machines.items() if machine.disk == self.original[0][host]}
            changed = set(self.hosts_of("transaction.apply"))
            assert (back & changed) - run.lost <= set(run.report["rolled_back"]) <= back
            if len(run.faults) == 1:
                assert back >= self.machines.keys() - run.lost, "a node that answers was left to its guard"
