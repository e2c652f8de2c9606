"""The rollout, whole, with each node operation broken in turn."""

from unittest import mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.context import Task
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.job import Job
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.state import State
from fakes.rollout import Rollout
from fakes.run import FAILS, LOST, WAYS, FakeContext, Run, break_each_call, dry_run


@pytest.mark.parametrize("way", WAYS)
def test_a_rollout_stops_safely_at_any_operation_and_the_next_one_finishes(way):
    break_each_call(Rollout(way), way)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("operation", "cause"), [("rollout.prove", FAILS), ("rollout.persist", LOST)])
def test_so_does_its_rollback(operation, cause, way):
    break_each_call(Rollout(way), way, {Run(Rollout(way)).index(operation): cause})


def test_a_second_rollout_restarts_nothing():
    cluster = Rollout()
    assert Run(cluster).report["changed"]
    assert not Run(cluster).report["changed"]
    assert not cluster.hosts_of("transaction.apply")


def test_check_mode_changes_nothing():
    cluster = Rollout()
    assert dry_run(cluster)["plan"]["order"][-1] == cluster.leader


def test_an_unexpected_exception_is_among_the_reports_errors(tmp_path):
    job, run = Job(State, is_role=False), FakeContext(mock.Mock(variables={}), tmp_path, Task("1", "cp1"))
    job.step()(lambda run, state: {}["surprise"])
    with pytest.raises(KeyError):
        job.run(run, "<lambda>")
    assert run.report.errors == ["cp1: unexpected KeyError: 'surprise'"]
