"""Routes and the uninstall on a cluster that site.yml built."""

import pytest
from support.admission import POLICIES, scheduler_for
from support.built import NEW, OLD
from support.kube import CONFIG, MANIFEST, PACK, Kube, inside
from support.local import Local
from support.observe import unchanged

pytestmark = pytest.mark.long
ROUTES = [{"schedulerName": PACK, "namespaces": ["default"]}]


@pytest.fixture
def cluster():
    found = Local("test-routes")
    yield found
    found.play("destroy")


def test_a_running_cluster_gets_the_flags_keeps_its_routes_through_an_upgrade_and_is_uninstalled(cluster):
    kube, nodes = cluster.kube, [cluster.node("cp-1"), cluster.node("cp-2")]

    def schedulers():
        """As each node's own API server has it."""
        own = (Kube(*Kube.on(node).command, "--server=https://127.0.0.1:6443") for node in nodes)
        return [scheduler_for(each, "default") for each in own]

    cluster.play("site", control_plane_count=2, worker_count=1, kube_version=OLD)
    with unchanged(nodes, kube):
        assert "site.yml does both" in cluster.refused("scheduler", scheduler_routes=ROUTES).error
        summary = cluster.play("site", options="--check", scheduler_routes=ROUTES).summary
        assert "Would turn MutatingAdmissionPolicy on" in summary and "Would add the route" in summary
        assert "has no digest" in summary
        assert "without the digest" in cluster.refused("site", scheduler_routes=ROUTES, scheduler_plan_digest="0").error
    cluster.play("site", scheduler_routes=ROUTES)
    assert schedulers() == [PACK] * 2
    assert cluster.play("site", scheduler_routes=ROUTES).changed == 0

    cluster.play("upgrade", kube_version=NEW)
    assert schedulers() == [PACK] * 2
    assert "No faults" in cluster.play("status", scheduler_routes=ROUTES).summary

    cluster.play("scheduler", scheduler_uninstall=True)
    assert schedulers() == ["default-scheduler"] * 2 and kube.get(POLICIES) == []
    assert CONFIG not in kube.cluster_configuration() and kube.serves("default-scheduler")
    for node in nodes:
        assert "--config" not in inside(node, "cat", MANIFEST)
        assert not inside(node, "sh", "-c", f"ls -d {CONFIG} /var/lib/stowage/sched*", check=False)
    assert cluster.play("site", scheduler_profiles=[]).changed == 0
