"""Whole jobs through ansible-playbook, against the models of tests/unit/test_jobs_*.py."""

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from fakes.over_ssh import serving
from fakes.rollout import Rollout
from support.project import BRACES, Project
from unit.test_jobs_consolidate import Freeing
from unit.test_jobs_remove_node import Removal
from unit.test_jobs_upgrade import NEW, Upgrade

pytestmark = pytest.mark.long


def job(project, cluster, *options, inventory=("-i", "hosts.ini")):
    with serving(project, cluster) as variables:
        run = project.play(f"stowage.kubeadm.{cluster.playbook}", *inventory, *options, variables=variables)
    assert run.stats == run.report
    assert run.code == (2 if run.report["failed"] else 0)
    assert "DEPRECATION" not in run.output or "ANSIBLE_JINJA2_NATIVE" in project.env
    return run


def test_a_rollout_reaches_containers_that_add_host_has_named(project):
    cluster = Rollout()
    run = job(project, cluster, inventory=())
    assert run.report["errors"] == []
    assert cluster.is_rolled_out and not cluster.holder
    assert cluster.hosts_of("transaction.apply") == run.report["plan"]["order"]
    assert all("ServerAliveCountMax=4" in line for line in (project.folder / "ssh.log").read_text().splitlines())


def test_a_dry_run_changes_nothing(project):
    cluster = Rollout()
    run = job(project, cluster, "--check", "--diff")
    assert run.report["check_mode"] and run.report["plan"]["digest"]
    assert "schedulerName: packed" in run.output
    assert cluster.state() == cluster.original


@pytest.mark.parametrize("native", [False, True], ids=["text", "native"])
def test_a_failed_proof_is_rolled_back_and_the_node_s_words_are_kept(tmp_path, native):
    class Unproved(Rollout):
        def rollout_prove(self, host, **_):
            raise StowageError(f"the probe says {BRACES}")

        def rollout_leader_log(self, host, lease):
            return super().rollout_leader_log(host, lease) | {"log": "{% broken"}

    cluster = Unproved()
    run = job(Project(tmp_path, native), cluster)
    assert cluster.state() == cluster.original and not cluster.holder
    assert cluster.hosts_of("transaction.undo") == cluster.hosts_of("transaction.apply")[::-1] != []
    for text in ("\n".join(run.report["errors"]), run.output.partition("Stowage stopped")[2]):
        assert f"the probe says {BRACES}" in text and "{% broken" in text


def test_a_host_that_is_lost_in_its_turn_fails_the_run_and_the_others_go_back(project):
    class Cut(Rollout):
        def transaction_apply(self, host, me, change):
            super().transaction_apply(host, me, change)
            if len(self.hosts_of("transaction.apply")) == 2:
                project.write(f"lost/{self.first_leader}", f"no route to {BRACES}")

    cluster = Cut()
    run = job(project, cluster)
    assert f"{cluster.first_leader} is unreachable" in run.report["errors"][0]
    assert f"no route to {BRACES}" in run.report["errors"][0]
    assert cluster.state() == cluster.original and not cluster.holder


def test_an_upgrade_goes_batch_by_batch(project):
    cluster = Upgrade(batch_size=2)
    run = job(project, cluster)
    assert run.report["errors"] == []
    assert list(map(len, run.report["batches"])) == [1, 1, 1, 2]
    assert {node.kubelet for node in cluster.nodes.values()} == {NEW}


def test_a_consolidation_frees_nodes_whose_names_look_like_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr("unit.test_jobs_consolidate.WORKERS", ["1", "2", "3", "4"])
    cluster = Freeing()
    run = job(Project(tmp_path, native=True), cluster)
    assert run.report["errors"] == []
    assert sorted(run.report["consolidation"]["freed"]) == sorted(cluster.marks) != []


def test_a_node_is_removed(project):
    cluster = Removal("w")
    assert job(project, cluster).report["removed"] == cluster.leaving
    assert not cluster.nodes[cluster.leaving].is_registered


def test_the_inventory_gives_text_from_a_container_as_it_is(project):
    project.write("stowage.yml", "plugin: stowage.kubeadm.containers")
    task = "debug: {msg: 'It has {{ stowage_kube_version }}'}"
    project.write("play.yml", f"- {{hosts: cp1, gather_facts: false, tasks: [{task}]}}")
    with serving(project, Rollout()) as variables:
        assert f"It has {BRACES}" in project.play("play.yml", "-i", "stowage.yml", variables=variables).output
