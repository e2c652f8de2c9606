"""Faults and odd layouts, on three control-plane nodes that plain kubeadm set up."""

import contextlib
import itertools
import json

import pytest
import yaml
from support.foreign import config_text, foreign, with_config
from support.hosts import each
from support.kube import CONFIG, MANIFEST, PACK, eventually, inside, pod, pod_spec, repeatedly, sh
from support.observe import unchanged
from support.runner import attempt, play, refused

BATCH = [{"schedulerName": "batch", "preset": "pack"}]
RESTARTING = "restarting kube-scheduler"
NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


@pytest.fixture(scope="module")
def built():
    with foreign("1.34.3", 3) as found:
        yield found


@contextlib.contextmanager
def pods_flowing(kube):
    """Create pods throughout, and then see that each was bound. Their node has no kubelet, so they cost little."""
    room = {"cpu": "100", "memory": "100Gi", "pods": "1000"}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "paper", "labels": {"paper": "yes"}}}
    spec = pod_spec(nodeSelector={"paper": "yes"}, tolerations=[{"operator": "Exists"}])
    numbers = itertools.count()

    def create():
        body = pod(f"flow-{next(numbers)}", spec)
        body["metadata"]["labels"] = {"app": "flow"}
        kube("create", "--filename=-", stdin=json.dumps(body))

    kube("create", "--filename=-", stdin=json.dumps({**node, "status": {"capacity": room, "allocatable": room}}))
    try:
        with repeatedly(create, 1) as results:
            yield
        assert len(results) > 10
        assert results == [None] * len(results)
        assert kube.placed("flow", len(results)) == {"paper": len(results)}
    finally:
        kube("delete", "--raw=/api/v1/namespaces/default/pods?labelSelector=app%3Dflow")
        kube("delete", "node/paper")


def test_what_was_approved_is_what_happens_and_can_be_taken_back(cluster):
    before, pids, leader = cluster.snapshot(), cluster.pids(), cluster.alias(cluster.kube.leader())
    plan = play("scheduler", cluster.inventory, options="--check --diff", env=NO_DOCKER)
    assert (cluster.snapshot(), cluster.pids()) == (before, pids)
    assert plan.report["plan"]["order"][-1] == leader
    for line in (
        f"+    - --config={CONFIG}",
        f"+++ Host2:{CONFIG}",
        f"+  - schedulerName: {PACK}",
        "+  - name: config",
    ):
        assert line in plan.output
    digest = plan.report["plan"]["digest"]
    other = refused("scheduler", cluster.inventory, scheduler_profiles=BATCH, scheduler_plan_digest=digest)
    assert "not the one that was approved" in other.error
    assert cluster.snapshot() == before

    second = []
    hooks = {RESTARTING: lambda: second.append(refused("scheduler", cluster.inventory, scheduler_profiles=BATCH))}
    with pods_flowing(cluster.kube):
        run = play(
            "scheduler", cluster.inventory, options="-vvv", env=NO_DOCKER, hooks=hooks, scheduler_plan_digest=digest
        )
    assert "Another run holds this cluster's lock: scheduler run by" in second[0].error
    assert set(run.report["proofs"]) == {"default-scheduler", PACK}
    assert "joined by hand needs" in run.summary
    assert "PRIVATE KEY" not in run.events
    assert "LS0tLS1CRUdJTi" not in run.events  # The start of a certificate or a key, in base64.
    for node in cluster.control_plane:
        assert yaml.safe_load(inside(node, "cat", CONFIG))["enableProfiling"] is False  # As --profiling=false said.
        assert inside(node, "sh", "-c", "stat -c %a /var/lib/stowage/scheduler-backups/*").split() == ["600"]
    assert not cluster.kube.get("pods", "--all-namespaces", "--selector=stowage.kubeadm/probe")
    rows = play("status", cluster.inventory).report["nodes"]
    assert [row["node"] for row in rows] == ["node1.example", "node2.example", "node3.example"]
    assert [row["profiles"] for row in rows] == [["default-scheduler", PACK]] * 3
    assert sum(row["leader"] for row in rows) == 1

    play("scheduler", cluster.inventory, scheduler_restore=True)
    assert cluster.snapshot()[:2] == before[:2]
    assert play("scheduler", cluster.inventory, scheduler_restore=True).changed == 0
    assert play("scheduler", cluster.inventory).changed == 0  # The default is not revived.


def test_a_failing_node_takes_every_node_back(cluster, tmp_path):
    """The scheduler needs a CA file, which vanishes from the last node once the checks have passed."""
    authority = inside(cluster.nodes[0], "cat", "/etc/kubernetes/pki/ca.crt")
    files = {"/etc/sched/main.yaml": config_text(), "/etc/sched/ca.crt": authority}
    each(
        lambda node: cluster.by_hand(node, with_config("/conf/main.yaml", ("/etc/sched", "/conf")), files, False),
        cluster.nodes,
    )
    cluster.wait_for_schedulers()
    leader, before = eventually(cluster.kube.leader), cluster.snapshot()
    extender = {"urlPrefix": "https://127.0.0.1:1/", "enableHTTPS": True, "tlsConfig": {"caFile": "/conf/ca.crt"}}
    desired = tmp_path / "desired.yaml"
    desired.write_text(config_text({"schedulerName": "new"}, extenders=[extender]))
    hooks = {RESTARTING: lambda: inside(leader, "mv", "/etc/sched/ca.crt", "/root")}
    with pods_flowing(cluster.kube):
        run = refused("scheduler", cluster.inventory, hooks=hooks, scheduler_config_file=str(desired))
    inside(leader, "mv", "/root/ca.crt", "/etc/sched")
    assert f"{cluster.alias(leader)}: kube-scheduler keeps exiting" in run.error
    assert "/conf/ca.crt: no such file" in run.error
    assert sorted(run.report["rolled_back"]) == ["Host1", "Host2", "Host3"]
    assert cluster.snapshot() == before


@pytest.mark.long
def test_a_job_that_was_done_by_hand_is_finished(cluster):
    first, second, third = cluster.nodes
    mine = {"schedulerName": "mine", "percentageOfNodesToScore": 10}

    def verbose(container, spec):
        with_config("/etc/sched/a.yaml", two_arguments=True)(container, spec)
        container["command"].append("--v=1")
        container["env"] = [{"name": "GOGC", "value": "80"}]

    cluster.by_hand(first, verbose, {"/etc/sched/a.yaml": config_text(mine)}, False)
    differing = {"/etc/sched/b.yaml": config_text({**mine, "percentageOfNodesToScore": 20}, {"schedulerName": "old"})}
    cluster.by_hand(second, with_config("/conf/b.yaml", ("/etc/sched", "/conf")), differing)
    stored = yaml.safe_load(cluster.kube.cluster_configuration())
    volume = {"name": "logs", "hostPath": "/var/log", "mountPath": "/logs"}
    stored["scheduler"]["extraVolumes"], stored["fromTheFuture"] = [volume], {"on": "yes"}
    cluster.kube.set_cluster_configuration(yaml.safe_dump(stored))
    before = cluster.snapshot()

    audit = refused("status", cluster.inventory).error
    assert "The nodes disagree" in audit
    assert "`kubeadm upgrade` would drop the configuration" in audit
    conflict = refused("scheduler", cluster.inventory).error
    assert "percentageOfNodesToScore: 10" in conflict
    assert "percentageOfNodesToScore: 20" in conflict
    assert cluster.snapshot() == before

    theirs = {**stored, "clusterName": "renamed-meanwhile"}
    hooks = {RESTARTING: lambda: cluster.kube.set_cluster_configuration(yaml.safe_dump(theirs))}
    run = play("scheduler", cluster.inventory, hooks=hooks, scheduler_profiles=[mine])
    assert set(run.report["proofs"]) == {"default-scheduler", "mine", "old"}
    assert inside(first, "cat", "/etc/sched/a.yaml").startswith("# Ours.\n")
    assert "mine" in inside(third, "cat", CONFIG)
    manifest = inside(first, "cat", MANIFEST)
    assert manifest.startswith("# Edited by hand.\n")
    assert "- --config\n    - /etc/sched/a.yaml\n    - --v=1\n" in manifest
    assert "GOGC" in manifest
    after = yaml.safe_load(cluster.kube.cluster_configuration())
    assert (after["clusterName"], after["fromTheFuture"]) == ("renamed-meanwhile", {"on": "yes"})
    assert after["scheduler"]["extraArgs"] == [
        {"name": "profiling", "value": "false"},
        {"name": "config", "value": CONFIG},
    ]
    assert after["scheduler"]["extraVolumes"][0] == volume
    play("status", cluster.inventory)


@pytest.mark.long
def test_an_incomplete_or_unfit_control_plane_is_named_before_any_change(cluster):
    before, pids, last = cluster.snapshot(), cluster.pids(), cluster.nodes[2]
    assert (
        "leaves out the control-plane node node3.example"
        in refused("scheduler", cluster.inventory_of(cluster.nodes[:2])).error
    )
    assert "Host3" in refused("scheduler", cluster.inventory, options="--limit Host1,Host2").error
    closed = cluster.inventory_of(cluster.nodes, per_host={last: {"ansible_port": 1}})
    assert "Host3 is unreachable" in refused("scheduler", closed).error

    inside(last, "systemctl", "stop", "kubelet")
    inside(last, "cp", MANIFEST, f"{MANIFEST}.bak")
    try:
        error = refused("scheduler", cluster.inventory).error
    finally:
        inside(last, "rm", f"{MANIFEST}.bak")
        inside(last, "systemctl", "start", "kubelet")
        cluster.wait_for_nodes()
    assert "Host3 (node node3.example): its kubelet is inactive" in error
    assert f"{MANIFEST}.bak is a second scheduler manifest" in error
    assert "did not build" in refused("site", cluster.inventory, cluster_name="mine", kube_version="1.34.3").error
    assert "did not set up" in refused("destroy", cluster.inventory, cluster_name="mine", stowage_confirm="mine").error
    assert (cluster.snapshot(), cluster.pids()) == (before, pids)


def test_the_node_that_is_the_control_plane_endpoint_is_not_removed(cluster):
    with unchanged(cluster.nodes, cluster.kube):
        error = refused("remove_node", cluster.inventory, options="--check", stowage_node="Host1").error
        assert "controlPlaneEndpoint" in error
        play("remove_node", cluster.inventory, options="--check", stowage_node="Host2")


def in_order(cluster):
    """The nodes as a rollout takes them."""
    return sorted(cluster.nodes, key=eventually(cluster.kube.leader).__eq__)


@contextlib.contextmanager
def small_disk(cluster, node):
    """The node's own files get a disk of their own: the real one is the test machine's."""
    mount = (
        "mount -t tmpfs -o size=2m none /mnt; for path in /etc/kubernetes /var/lib/stowage; do mkdir -p $path; "
        "cp -a $path /mnt; mount --bind /mnt/${path##*/} $path; done; systemctl restart kubelet"
    )
    inside(node, "sh", "-ec", mount)
    try:
        yield lambda: inside(node, "sh", "-c", "cat /dev/zero >/mnt/filler", check=False)
    finally:
        unmount = "umount -l /etc/kubernetes /var/lib/stowage; cp -a /mnt/kubernetes /etc; umount -l /mnt"
        inside(node, "sh", "-ec", f"{unmount}; systemctl restart kubelet")
        cluster.wait_for_nodes()


@pytest.mark.long
def test_disks_that_fill_up_halfway_leave_every_node_as_it_was(cluster):
    """One node has been changed by then and has no room to go back. Another has none to begin."""
    first, second, last = in_order(cluster)
    with small_disk(cluster, first) as fill_first, small_disk(cluster, last) as fill_last:
        cluster.wait_for_nodes()
        before = cluster.snapshot()
        hooks = {f"{cluster.alias(second)}: {RESTARTING}": lambda: (fill_last(), fill_first())}
        with pods_flowing(cluster.kube):
            run = refused("scheduler", cluster.inventory, hooks=hooks, scheduler_profiles=BATCH)
        assert f"{cluster.alias(last)}: " in run.error
        assert "No space left" in run.error
        assert cluster.snapshot() == before
        for node in (first, last):
            inside(node, "rm", "/mnt/filler")
        assert "batch" in play("scheduler", cluster.inventory, scheduler_profiles=BATCH).report["proofs"]


@pytest.mark.long
def test_a_run_gives_up_on_a_node_that_freezes_halfway(cluster):
    frozen = next(node for node in in_order(cluster)[::-1] if node != cluster.nodes[0])  # The test asks the first.

    def freeze():
        eventually(lambda: inside(frozen, "sh", "-c", "ls /var/lib/stowage/scheduler-backups/*"), interval=0.1)
        sh("docker", "pause", frozen)

    try:
        hooks = {f"{cluster.alias(frozen)}: {RESTARTING}": freeze}
        run = refused("scheduler", cluster.inventory, hooks=hooks, give_up_after=300, scheduler_profiles=BATCH)
        assert f"{cluster.alias(frozen)} could not be confirmed" in run.error
        assert cluster.kube.serves("default-scheduler")
    finally:
        sh("docker", "unpause", frozen)
    cluster.wait_for_nodes()
    assert "batch" in play("scheduler", cluster.inventory, scheduler_profiles=BATCH).report["proofs"]
    play("status", cluster.inventory)


def cut_off(nodes):
    for node in nodes:
        inside(node, "pkill", "--signal=KILL", "--uid=ops", check=False)


@pytest.mark.long
def test_a_killed_run_is_finished_by_the_next(cluster):
    """One change, killed at each step in turn."""
    before = cluster.snapshot()
    steps = [
        "Take the lock",
        "Plan the rollout",
        "Have each node",
        RESTARTING,
        "changed: [Host",
        "Proving ",
        "Release the lock",
    ]
    show_all = {"ANSIBLE_DISPLAY_OK_HOSTS": "1", "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "1"}
    with pods_flowing(cluster.kube):
        for step in steps:
            run = attempt("scheduler", cluster.inventory, env=show_all, kill_at=step, scheduler_profiles=BATCH)
            assert run.status == "canceled", step
            assert run.report["failed"]
            cut_off(cluster.nodes)
        run = play("scheduler", cluster.inventory, scheduler_profiles=BATCH)
    assert set(run.report["proofs"]) == {"default-scheduler", "batch"}
    play("status", cluster.inventory)
    assert not cluster.kube.get("pods", "--all-namespaces", "--selector=stowage.kubeadm/probe")
    play("scheduler", cluster.inventory, scheduler_restore=True)
    assert cluster.snapshot()[:2] == before[:2]


@pytest.mark.long
def test_nodes_take_back_an_abandoned_change_one_at_a_time(cluster):
    before = cluster.snapshot()
    with repeatedly(lambda: cluster.pids().count(""), 0.2) as down:
        last = f"{cluster.alias(cluster.kube.leader())}: {RESTARTING}"
        assert attempt("scheduler", cluster.inventory, kill_at=last, scheduler_profiles=BATCH).status == "canceled"
        assert cluster.snapshot() != before
        eventually(lambda: cluster.snapshot() == before, 240, 3)
        cluster.wait_for_schedulers()
    assert max(down) == 1


@pytest.mark.long
def test_a_node_that_is_lost_in_mid_rollout_comes_back_as_it_was(cluster):
    before, leader = cluster.snapshot(), cluster.kube.leader()
    lost = next(node for node in cluster.nodes if node != leader)

    def lose():
        inside(lost, "systemctl", "stop", "ssh")
        cut_off([lost])

    second = next(node for node in cluster.nodes if node not in (leader, lost))
    extender = {"urlPrefix": "http://127.0.0.1:1/", "filterVerb": "filter"}
    desired = cluster.machines.folder / "desired.yaml"
    desired.write_text(config_text(extenders=[extender]))
    try:
        hooks = {f"{cluster.alias(second)}: {RESTARTING}": lose}
        run = refused(
            "scheduler", cluster.inventory, hooks=hooks, scheduler_config_file=str(desired), scheduler_probe_timeout=5
        )
    finally:
        inside(lost, "systemctl", "start", "ssh")
    assert f"{cluster.alias(lost)} could not be confirmed" in run.error
    eventually(lambda: cluster.snapshot() == before, 180, 3)
