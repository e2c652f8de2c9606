"""An upgrade of a cluster that Stowage built."""

from support import restore, runner
from support.kube import (
    PACK,
    budget,
    deployment,
    etcd_members,
    eventually,
    inside,
    pod,
    pod_spec,
    repeatedly,
    web_service,
)
from support.local import Local, fetch

cluster = Local("molecule-upgrade")
kube = cluster.kube
NEW = {"kube_version": "1.34.3"}


def it_refuses_first_and_check_mode_prints_the_plan():
    before, worker = cluster.processes(), cluster.node("worker-1")
    assert "would be a downgrade" in cluster.refused("upgrade", kube_version="1.32.3").error
    assert "skips a minor version" in cluster.refused("upgrade", kube_version="1.35.0").error
    with kube.having(pod("loner", pod_spec(volumes=[{"name": "scratch", "emptyDir": {}}]))):
        kube.placed("loner", 1)
        assert (
            "default/loner has no owner to replace it and keeps data in an emptyDir"
            in cluster.refused("upgrade", **NEW).error
        )
    inside(worker, "sed", "-i", "$a maxPods: 200", "/var/lib/kubelet/config.yaml")
    assert f"{worker}: /var/lib/kubelet/config.yaml: maxPods (dropped)" in cluster.refused("upgrade", **NEW).error
    inside(worker, "sed", "-i", "/^maxPods/d", "/var/lib/kubelet/config.yaml")
    plan = cluster.play("upgrade", options="--check", **NEW)
    assert plan.report["batches"] == [[cluster.node(name)] for name in ("cp-1", "cp-2", "cp-3", "worker-1", "worker-2")]
    assert cluster.processes() == before


def stop_at_the_drain_of(node):
    """Its kubelet is then replaced by hand, which leaves it as a run that is killed right after that would."""
    with kube.having(deployment("stuck", 1, pod_spec(nodeName=node)), budget("stuck", 1)):
        kube.ready("stuck", 1)
        assert "The disruption budget stuck" in cluster.refused("upgrade", drain_timeout="45s", **NEW).error
    inside(node, "sh", "-c", "ln -sf /opt/stowage/1.34.3/bin/* /usr/local/bin/ && systemctl restart kubelet")
    eventually(lambda: kube.versions()[node] == "v1.34.3", 180)


def edits_since_the_last_run_are_refused(node):
    path, proxy = "/var/lib/kubelet/config.yaml", ("--namespace=kube-system", "daemonset/kube-proxy")
    inside(node, "sed", "-i", "$a maxPods: 200", path)
    eventually(lambda: kube("annotate", "--overwrite", *proxy, "example.org/owner=us"))
    edits = [
        "The add-on kube-proxy: daemonsets/kube-proxy: metadata.annotations.example.org/owner (dropped)",
        f"{node}: {path}: maxPods (dropped)",
    ]
    assert "\n  ".join(["edits:", *edits]) + "\nPut" in cluster.refused("upgrade", **NEW).error
    inside(node, "sed", "-i", "/^maxPods/d", path)
    kube("annotate", *proxy, "example.org/owner-")


def a_service_keeps_answering_through_an_upgrade_that_is_interrupted():
    kube.apply(*web_service())
    kube.ready("web", 2)
    kube("cordon", cluster.node("cp-3"))
    url = cluster.url("web")
    eventually(lambda: fetch(url))
    with repeatedly(lambda: fetch(url), 0.2) as answers:
        last = cluster.node("cp-3")
        killed = runner.attempt("upgrade", kill_at=f"Draining {cluster.node('cp-2')}", cluster_name=cluster.name, **NEW)
        assert killed.status == "canceled"
        edits_since_the_last_run_are_refused(last)  # kubeadm has not run there, and the add-ons are the old ones.
        stop_at_the_drain_of(last)
        edits_since_the_last_run_are_refused(last)  # Now both are new.
        run = cluster.play("upgrade", **NEW)
    failed = [answer for answer in answers if isinstance(answer, Exception)]
    print(f"{len(failed)} of {len(answers)} requests failed: {failed}")
    assert len(failed) <= len(answers) / 100
    assert set(kube.versions().values()) == {"v1.34.3"}
    assert [node["metadata"]["name"] for node in kube.get("nodes") if node["spec"].get("unschedulable")] == [
        cluster.node("cp-3")
    ]
    assert set(run.report["proofs"]) == {"default-scheduler", PACK}
    assert "may be lost" not in str(run.report["warnings"])
    snapshots = inside(cluster.node("cp-1"), "sh", "-c", "ls /var/lib/stowage/upgrade-backups/*/etcd.db").split()
    assert snapshots == [f"{run.report['backup']['folder']}/etcd.db"]
    return run.report["backup"]["folder"]


def the_profile_still_packs_and_nothing_is_left_to_do():
    with kube.having(deployment("packed", 6, pod_spec(PACK, "200m"))):
        assert len(kube.placed("packed", 6)) == 1
    assert cluster.play("upgrade", **NEW).changed == 0
    assert cluster.play("site").changed == 0
    cluster.play("status")
    error = cluster.attempt("upgrade", options="--check", kube_version="1.35.1").error
    is_v1 = "cgroup.controllers" not in inside(cluster.node("cp-1"), "ls", "/sys/fs/cgroup")
    assert ("uses cgroup v1" in error) == is_v1


def the_guides_restore_takes_three_control_plane_nodes_back(folder):
    kube("create", "configmap", "after")
    nodes, control_plane = sorted(kube.versions()), [cluster.node(f"cp-{number}") for number in (1, 2, 3)]

    def put_programs_back():
        for node in nodes:
            inside(node, "sh", "-c", "ln -sf /opt/stowage/1.33.4/bin/* /usr/local/bin/")

    restore.follow_guide(folder, {node: node for node in control_plane}, nodes, put_programs_back)
    eventually(lambda: "v1.33.4" in kube("get", "--raw=/version"), 240)
    assert "after" not in eventually(lambda: kube("get", "configmaps", "--output=name"))
    assert [etcd_members(node) for node in control_plane] == [control_plane] * 3
    eventually(lambda: cluster.play("status"), 240, 5)
    assert set(kube.versions().values()) == {"v1.33.4"}
    assert kube.serves(PACK)
    assert eventually(lambda: fetch(cluster.url("web")), 240)


def a_budget_that_blocks_a_drain_is_named():
    kube.apply(budget("web", 2))
    node = next(iter(kube.placed("web", 2)))
    assert (
        "The disruption budget web needs 2 healthy pods"
        in cluster.refused("remove_node", stowage_node=node, drain_timeout="5s").error
    )
    kube("delete", "poddisruptionbudget/web")
    cluster.play("remove_node", stowage_node=node)
    assert node not in cluster.addresses()


def test_an_upgrade_from_first_refusal_to_a_removal():
    """An upgrade cannot be undone, so what comes before and after it is one test."""
    it_refuses_first_and_check_mode_prints_the_plan()
    backup = a_service_keeps_answering_through_an_upgrade_that_is_interrupted()
    the_profile_still_packs_and_nothing_is_left_to_do()
    the_guides_restore_takes_three_control_plane_nodes_back(backup)
    a_budget_that_blocks_a_drain_is_named()
