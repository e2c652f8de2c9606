"""What stops the upgrade of a cluster that plain kubeadm built."""

import pytest
from support.foreign import config_text, foreign, with_config
from support.kube import inside
from support.runner import refused

pytestmark = pytest.mark.long
FILE = "/etc/sched/mine.yaml"
OPTIONS = {"kube_version": "1.31.4", "kube_source": "built"}


@pytest.fixture(scope="module")
def built():
    with foreign("1.30.3", 1) as found:
        yield found


def test_a_flag_that_was_added_by_hand_is_listed(cluster):
    cluster.by_hand(cluster.nodes[0], lambda container, spec: container["command"].append("--v=3"))
    before = cluster.snapshot()
    assert "kube-scheduler.yaml: the flag --v (dropped)" in refused("upgrade", cluster.inventory, **OPTIONS).error
    assert cluster.snapshot() == before


def test_a_file_that_the_new_scheduler_would_reject(cluster):
    gone = {"schedulerName": "mine", "plugins": {"filter": {"enabled": [{"name": "EBSLimits"}]}}}
    cluster.by_hand(cluster.nodes[0], with_config(FILE), {FILE: config_text(gone)})
    before = cluster.snapshot()
    assert "kube-scheduler 1.31.4 would reject" in refused("upgrade", cluster.inventory, **OPTIONS).error
    assert cluster.snapshot() == before


def test_a_fault_that_only_the_new_binary_can_find(cluster):
    node, authority = cluster.nodes[0], "/etc/sched/ca.crt"
    extender = {"urlPrefix": "https://127.0.0.1:1/", "enableHTTPS": True, "tlsConfig": {"caFile": authority}}
    files = {FILE: config_text(extenders=[extender]), authority: inside(node, "cat", "/etc/kubernetes/pki/ca.crt")}
    cluster.by_hand(node, with_config(FILE, folder=("/etc/sched", "/etc/sched")), files)
    inside(node, "rm", authority)  # The running scheduler has read it already.
    before = cluster.snapshot()
    error = refused("upgrade", cluster.inventory, **OPTIONS).error
    assert "the new kube-scheduler rejects" in error
    assert authority in error
    assert cluster.snapshot() == before
