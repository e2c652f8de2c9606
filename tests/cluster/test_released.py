"""A container cluster that the last release made and changed, in the hands of the present code."""

import functools

import pytest
import yaml
from support.kube import CONFIG, MANIFEST, PACK, apart, deployment, inside, pod_spec, scheduler_pid, service
from support.local import Local, docker_state, pods_reach_each_other
from support.observe import unchanged
from support.release import released_play

pytestmark = pytest.mark.long
NAME = "test-released"
AGENT_HOME = "/usr/local/lib/stowage/stowage"


@pytest.fixture
def release(tmp_path):
    return functools.partial(released_play(tmp_path), cluster_name=NAME)


@pytest.fixture
def cluster(release):
    yield Local(NAME)
    release("destroy")  # The present code may be what failed.


def agent_files(node):
    return set(inside(node, "find", AGENT_HOME, "-type", "f", "-printf", "%P\n").split())


def agent_pid(node):
    assert inside(node, "systemctl", "is-active", "stowage-agent") == "active\n"
    return inside(node, "systemctl", "show", "--property=MainPID", "--value", "stowage-agent")


def test_it_is_audited_restored_grown_uninstalled_and_destroyed(cluster, release):
    kube, before = cluster.kube, docker_state()
    first, worker, added = nodes = [cluster.node(suffix) for suffix in ("cp-1", "worker-1", "worker-2")]

    def scheduler():
        spec = yaml.safe_load(inside(first, "cat", MANIFEST))["spec"]
        return inside(first, "cat", CONFIG), spec, kube.cluster_configuration()

    release("site", worker_count=1)
    original = scheduler()
    release("scheduler", scheduler_profiles=[{"schedulerName": "mine"}])
    assert kube.serves("mine")
    assert "_api.py" in agent_files(first), "The release's code did not build this cluster."

    with unchanged([first, worker], kube):
        assert "No faults" in cluster.play("status").summary

    changed_scheduler = scheduler_pid(first)
    cluster.play("scheduler", scheduler_restore=True)
    assert scheduler() == original
    assert scheduler_pid(first) not in ("", changed_scheduler)
    assert kube.serves(PACK)

    old_agents = {node: agent_pid(node) for node in (first, worker)}
    cluster.play("site", worker_count=2)
    assert sorted(kube.versions()) == nodes
    for node in nodes:
        assert agent_pid(node) != old_agents.get(node)
        assert agent_files(node) == agent_files(added)
    assert "_api.py" not in agent_files(added)
    assert scheduler() == original
    everywhere = pod_spec(affinity=apart("web"), tolerations=[{"operator": "Exists"}])
    kube.apply(deployment("web", 3, everywhere), service("web", "web"))
    pods_reach_each_other(kube, "web", 3, "web")

    cluster.play("scheduler", scheduler_uninstall=True)
    assert CONFIG not in inside(first, "cat", MANIFEST) + kube.cluster_configuration()
    assert not inside(first, "ls", CONFIG, check=False) and kube.serves("default-scheduler")

    cluster.play("destroy")
    assert docker_state() == before
    assert not cluster.folder.exists()
