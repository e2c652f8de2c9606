"""What stops the upgrade of a cluster that plain kubeadm built."""

import pytest
from support.foreign import config_text, foreign, with_config
from support.runner import refused

pytestmark = pytest.mark.long
FILE = "/etc/sched/mine.yaml"
OPTIONS = {"kube_version": "1.31.4", "kube_source": "built"}


@pytest.fixture(scope="module")
def cluster():
    with foreign("1.30.3", 1) as found:
        yield found


def test_a_flag_that_was_added_by_hand_is_listed(cluster):
    cluster.by_hand(cluster.nodes[0], lambda container, spec: container["command"].append("--v=3"))
    before = cluster.snapshot()
    assert "kube-scheduler.yaml: the flag --v (dropped)" in refused("upgrade", cluster.inventory, **OPTIONS).error
    assert cluster.snapshot() == before
    cluster.back_to_stock()


def test_a_file_that_the_new_scheduler_would_reject(cluster):
    gone = {"schedulerName": "mine", "plugins": {"filter": {"enabled": [{"name": "EBSLimits"}]}}}
    cluster.by_hand(cluster.nodes[0], with_config(FILE), {FILE: config_text(gone)})
    before = cluster.snapshot()
    assert "kube-scheduler 1.31.4 would reject" in refused("upgrade", cluster.inventory, **OPTIONS).error
    # Our own rules are told to let it pass, so that only the new binary can know.
    error = refused("upgrade", cluster.inventory, scheduler_extra_plugins=["EBSLimits"], **OPTIONS).error
    assert "the new kube-scheduler rejects" in error
    assert "EBSLimits" in error
    assert cluster.snapshot() == before
