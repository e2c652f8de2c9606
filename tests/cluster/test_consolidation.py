"""Freeing nodes on a container cluster of four workers."""

import contextlib
import json

import pytest
from support.admission import namespace, scheduler_for
from support.kube import PACK, apart, budget, deployment, eventually, inside, pod, pod_spec, repeatedly, service, sh
from support.local import Local, fetch
from support.observe import unchanged

SECRET = "hunter2-s3cret"
KINDS = "nodes,pods,replicasets,statefulsets,jobs,services,namespaces,pdb,pvc,pv,csinodes"


@pytest.fixture(scope="module")
def built():
    found = Local("test-consolidation")
    try:
        found.play("site", worker_count=4, scheduler_routes=[{"schedulerName": PACK, "namespaces": ["later"]}])
        found.workers = [found.node(f"worker-{number}") for number in range(1, 5)]
        yield found
    finally:
        found.play("destroy")


@pytest.fixture
def cluster(built):
    yield built
    built.kube("uncordon", *built.workers)


def cordoned(kube):
    return [node["metadata"]["name"] for node in kube.get("nodes") if node["spec"].get("unschedulable")]


def homes(kube):
    pods = (each for each in kube.get("pods") if "deletionTimestamp" not in each["metadata"])
    return {each["metadata"]["name"]: each["spec"].get("nodeName") for each in pods}


def server(cpu="10m", **more):
    """It serves on for a moment after it is told to stop, as a pod behind a Service must."""
    spec = pod_spec(cpu=cpu, terminationGracePeriodSeconds=2, **more)
    spec["containers"][0]["env"] = [{"name": "KEY", "value": SECRET}]
    return spec


@contextlib.contextmanager
def one_on_each(cluster, spec):
    """A Deployment with one replica on each worker, and no rule that keeps it so."""
    kube = cluster.kube
    with kube.having(deployment("web", 0, spec)):
        for number, worker in enumerate(cluster.workers, 1):
            kube("cordon", *cluster.workers)
            kube("uncordon", worker)
            kube("scale", "deployment/web", f"--replicas={number}")
            assert kube.placed("web", number)[worker] == 1
        kube("uncordon", *cluster.workers)
        kube.ready("web", 4)
        yield


def test_four_workers_become_two_while_a_service_answers_every_request(cluster, tmp_path):
    kube, (*_, last) = cluster.kube, cluster.workers
    others = [deployment("apart", 2, server(affinity=apart("apart"))), pod("loner", pod_spec(nodeName=last))]
    with one_on_each(cluster, server()), kube.having(*others, budget("web", 3), service("web", "web", "NodePort")):
        kube.ready("apart", 2)
        kube.ready("loner", 1)
        before, url = homes(kube), cluster.url("web")
        (tmp_path / "dump.yaml").write_text(kube("get", KINDS, "--all-namespaces", "--output=yaml"))
        with unchanged([cluster.node("cp-1"), *cluster.workers], kube):
            check = cluster.play("consolidate", options="--check -vvv")
            assert "not the one that was approved" in cluster.refused("consolidate", consolidate_plan_digest="0").error
        from_file = cluster.play("preview", stowage_snapshot=str(tmp_path / "dump.yaml"), preview_profiles=[])
        plan = check.report["consolidation"]
        assert from_file.report["consolidation"]["digest"] == plan["digest"]
        assert SECRET not in check.events + from_file.events

        eventually(lambda: fetch(url))
        with repeatedly(lambda: fetch(url), 0.05) as answers:
            run = cluster.play("consolidate", consolidate_plan_digest=plan["digest"])
        assert [each for each in answers if isinstance(each, Exception)] == []
        assert len(answers) > 100
        freed, after = run.report["consolidation"]["freed"], homes(kube)
        assert freed == plan["freed"] == cordoned(kube) and len(freed) == 2
        assert set(after.values()) == set(cluster.workers) - set(freed) and len(after) == len(before)
        assert {name for name in before if name not in after} == {name for name in before if before[name] in freed}
        assert "default/loner has no owner" in json.dumps(run.report["consolidation"]["kept"])
        assert all(f"{name} (" in run.output for name in freed)

        with unchanged([cluster.node("cp-1"), *cluster.workers], kube):
            again = cluster.play("consolidate")
            staying = next(name for name in cluster.workers if name not in (*freed, last))
            refusal = cluster.refused("remove_node", stowage_node=staying)
        assert (again.changed, again.report["consolidation"]["freed"]) == (0, freed)
        assert "would stay Pending:\n  default/apart-" in refusal.error
        assert [name for name in refusal.report["moving"] if name.startswith("default/web-")]

    kube("cordon", last)
    kube("uncordon", freed[0])
    kube("cordon", freed[0])  # It still has our annotation, but the cordon is no longer ours.
    assert cluster.play("consolidate", consolidate_release=True).report["released"] == [freed[1]]
    assert cordoned(kube) == sorted([freed[0], last])


def test_the_next_run_finishes_one_that_was_killed(cluster):
    kube = cluster.kube
    with one_on_each(cluster, server()):
        before = homes(kube)
        assert cluster.attempt("consolidate", kill_at="(2 of 2)").status == "canceled"
        begun = cordoned(kube)
        assert len(begun) == 2
        run = cluster.play("consolidate")
        assert run.report["consolidation"]["freed"] == cordoned(kube) == begun
        kube.ready("web", 4)
        assert not set(homes(kube).values()) & set(begun)
        assert len(before.keys() & homes(kube).keys()) == 2


def test_a_replacement_that_never_turns_ready_stops_the_run_after_one_pod(cluster):
    spec = server()
    spec["containers"][0]["envFrom"] = [{"configMapRef": {"name": "key"}}]
    key = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "key"}}
    with cluster.kube.having(key), one_on_each(cluster, spec):
        before = homes(cluster.kube)
        cluster.kube("delete", "configmap/key")
        run = cluster.refused("consolidate", drain_timeout=5)
        assert "has no Ready replacement" in run.error and "Uncordoned again" in run.error
        assert len(before.keys() & homes(cluster.kube).keys()) == 3
        assert cordoned(cluster.kube) == run.report["consolidation"]["freed"] == []


@pytest.mark.long
def test_a_budget_that_closes_meanwhile_is_kept(cluster):
    kube = cluster.kube
    with one_on_each(cluster, server()), kube.having(budget("web", 3)):
        before = homes(kube)
        run = cluster.refused(
            "consolidate", hooks={"Rehearsing": lambda: kube.apply(budget("web", 4))}, drain_timeout=5
        )
        assert "disruption budget web" in run.error and "Uncordoned again" in run.error
        assert (homes(kube), cordoned(kube)) == (before, [])


@pytest.mark.long
def test_a_deployment_that_grows_meanwhile_gets_its_nodes_back(cluster):
    kube = cluster.kube
    with one_on_each(cluster, server()), kube.having(deployment("grows", 0, pod_spec(affinity=apart("grows")))):
        hooks = {"(2 of 2)": lambda: kube("scale", "deployment/grows", "--replicas=4")}
        run = cluster.refused("consolidate", hooks=hooks)
        assert "stayed Pending" in run.error and "Still Pending" not in run.error
        assert (len(kube.placed("grows", 4)), cordoned(kube), run.report["consolidation"]["freed"]) == (4, [], [])
        kube.ready("web", 4)


@pytest.mark.long
def test_a_deployment_that_shrinks_meanwhile_keeps_a_ready_replica(cluster):
    kube = cluster.kube
    with one_on_each(cluster, server()), kube.having(service("web", "web", "NodePort")):
        url = cluster.url("web")
        eventually(lambda: fetch(url))
        with repeatedly(lambda: fetch(url), 0.05) as answers:
            run = cluster.attempt(
                "consolidate", hooks={"(1 of 2)": lambda: kube("scale", "deploy/web", "--replicas=1")}
            )
        assert [each for each in answers if isinstance(each, Exception)] == []
        # Which replica the controller keeps decides whether the plan can go on.
        assert run.status == "successful" or "only replica" in run.error
        assert run.report["consolidation"]["freed"] == cordoned(kube)
        assert not set(homes(kube).values()) & set(cordoned(kube))


@pytest.mark.long
def test_a_node_that_is_lost_halfway_brings_all_the_others_back(cluster):
    kube, lost = cluster.kube, []

    def lose():
        lost.append(next(name for name in cluster.workers if name not in cordoned(kube)))
        sh("docker", "pause", lost[0])
        unknown = '{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}'
        kube("patch", "node", lost[0], "--subresource=status", "--patch", unknown)  # Sooner than the controller would.

    with one_on_each(cluster, server()):
        try:
            run = cluster.refused("consolidate", hooks={"(2 of 2)": lose})
        finally:
            for name in lost:
                sh("docker", "unpause", name)
                inside(name, "systemctl", "restart", "kubelet")
                kube("wait", "--for=condition=Ready", f"node/{name}", "--timeout=90s")
        assert f"the node {lost[0]} is no longer Ready" in run.error
        assert cordoned(kube) == run.report["consolidation"]["freed"] == []


def test_a_new_cluster_has_its_route_ready_for_a_namespace_that_comes_later(cluster):
    cluster.kube.apply(namespace("later"))
    assert eventually(lambda: scheduler_for(cluster.kube, "later")) == PACK
    assert scheduler_for(cluster.kube, "default") == "default-scheduler"


def test_the_rollout_warns_of_pods_that_request_nothing(cluster):
    spec = pod_spec("most-allocated-scheduler")
    del spec["containers"][0]["resources"]
    with cluster.kube.having(pod("free", spec)):
        assert (
            "1 pod requests no CPU and no memory: default/free" in cluster.play("scheduler", options="--check").summary
        )
