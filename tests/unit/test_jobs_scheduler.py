"""The rollout, whole, with each node operation broken in turn."""

import pytest
from fakes.rollout import Rollout
from fakes.run import FAILS, LOST, WAYS, Run, break_each_call, dry_run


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
