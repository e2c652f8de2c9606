"""Dry runs, removals and the audit, on a container cluster."""

import contextlib

import pytest
import yaml
from support import runner
from support.built import NEW, OLD, OnContainers
from support.dry_run import PLAYBOOKS, requests
from support.kube import PACK, budget, deployment, etcd_members, inside, pod, pod_spec, rival, service, sh
from support.local import docker_state
from support.observe import unchanged

FREE = {"ANSIBLE_STRATEGY": "free"}


@pytest.fixture(scope="module")
def built():
    found = OnContainers()
    yield found
    found.play("destroy")


@pytest.fixture
def cluster(built):
    return built.ensure()


@contextlib.contextmanager
def kubelet_stopped(cluster, node):
    inside(node, "systemctl", "stop", "kubelet")
    try:
        # The controller manager would take 50 s to say so.
        unknown = '{"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}'
        cluster.kube("patch", "node", node, "--subresource=status", "--patch", unknown)
        yield
    finally:
        if node in cluster.nodes:
            inside(node, "systemctl", "start", "kubelet")
            cluster.kube("wait", "--for=condition=Ready", f"node/{node}", "--timeout=90s")


def test_no_dry_run_changes_anything(cluster, tmp_path):
    wanted = [(playbook, *each) for playbook in PLAYBOOKS for each in requests(playbook, cluster, tmp_path)]
    with cluster.kube.having(service("dry", "dry", "NodePort")), unchanged(cluster.nodes, cluster.kube) as compare:
        for playbook, variables, said in wanted:
            assert said in cluster.play(playbook, options="--check --diff", **variables).summary
            compare()


def test_a_dry_run_leaves_a_stopped_node_stopped(cluster):
    *running, worker = cluster.nodes
    sh("docker", "stop", worker)
    try:
        before = docker_state(), cluster.labelled("ps")
        assert "Would start 1 container" in cluster.play("start", options="--check").summary
        assert f"Would start {worker}" in cluster.play("site", options="--check").summary
        assert (docker_state(), cluster.labelled("ps"), cluster.nodes) == (*before, running)
    finally:
        cluster.play("start")


def test_a_refusal_stands_when_errors_are_ignored(cluster, tmp_path):
    removal = ("all", {"stowage_node": cluster.nodes[-1]}, ["remove_node"], {"ignore_errors": True})
    with cluster.kube.having(pod("loner", pod_spec())):
        cluster.kube.ready("loner", 1)
        with unchanged(cluster.nodes, cluster.kube):
            run = cluster.play(runner.playbook_of(tmp_path, ("all:localhost", {}, ["target"]), removal))
    assert "A drain would lose data" in run.error


def test_a_role_goes_on_with_the_cluster_that_target_found(cluster, tmp_path):
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/all.yml").write_text("cluster_name: test-usual\n")
    plays = [("all:localhost", {"cluster_name": cluster.name}, ["target"]), ("all", {}, ["destroy"])]
    run = runner.play(runner.playbook_of(tmp_path, *plays), options="--check")
    assert (run.report["cluster"]["name"], "Would remove 4 containers" in run.summary) == (cluster.name, True)
    plays[1] = ("all", {"cluster_name": "test-usual"}, ["destroy"])
    assert "but its variables name" in runner.refused(runner.playbook_of(tmp_path, *plays), options="--check").error


def test_a_plays_own_check_mode_is_a_dry_run_too(cluster, tmp_path):
    variables = {"node_labels": {"dry": "yes"}, "stowage_node": cluster.nodes[-1], "kube_version": OLD}
    plays = [("all:localhost", {}, ["target"])]
    plays += [("all", variables, [role], {"check_mode": True}) for role in ("cluster", "remove_node", "destroy")]
    plays += [("all", {"kube_version": NEW}, ["upgrade"], {"check_mode": True})]
    with unchanged(cluster.nodes, cluster.kube):
        output = cluster.play(runner.playbook_of(tmp_path, *plays)).output
    for said in ("dry=yes", "Would drain", "Would remove", "Would upgrade"):
        assert said in output


def test_the_lookup_publishes_nothing_in_a_dry_run(cluster, tmp_path):
    task = {"debug": {"msg": "{{ lookup('stowage.kubeadm.service_url', 'default/dry') }}"}}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}]))
    with cluster.kube.having(service("dry", "dry", "NodePort")), unchanged(cluster.nodes, cluster.kube):
        cluster.play(tmp_path / "play.yml", options="--check", services_access="loopback")


@pytest.mark.long
def test_a_dry_run_of_site_names_what_a_real_run_then_changes(cluster):
    worker = cluster.nodes[-1]
    wanted = {"node_labels": {"tier": "gold"}, "node_taints": ["slow=yes:PreferNoSchedule"]}
    wanted["registry_mirrors"] = {"docker.io": ["http://127.0.0.1:5000"]}
    path = "/etc/containerd/certs.d/docker.io/hosts.toml"
    assert cluster.play("site", options="--check", env=FREE).changed == 0
    plan = cluster.play("site", options="--check", worker_count=2, **wanted)
    lines = "\n".join(line for line in plan.report["summary"] if line.startswith(f"{worker}:"))
    for said in (f"write {path}", "set the label tier=gold", "set the taint slow=yes:PreferNoSchedule"):
        assert said in lines
    assert f"Would create {cluster.name}-worker-" in plan.summary
    try:
        cluster.play("site", env=FREE, **wanted)
        assert cluster.play("site", options="--check", **wanted).changed == 0
        back = cluster.play("site", options="--check")
        for said in (f"remove {path}", "remove the label tier", "remove the taint slow:PreferNoSchedule"):
            assert said in back.summary
        assert back.report["changed"]
    finally:
        cluster.play("site")


@pytest.mark.long
def test_a_plays_template_is_resolved_for_each_host(cluster, tmp_path):
    labels = {"node_labels": {"own": "{{ inventory_hostname }}"}}
    try:
        cluster.play(runner.playbook_of(tmp_path, ("all:localhost", {}, ["target"]), ("all", labels, ["cluster"])))
        assert [node["metadata"]["labels"]["own"] for node in cluster.kube.get("nodes")] == cluster.nodes
    finally:
        cluster.play("site")


@pytest.mark.long
def test_the_audit_warns_of_a_node_that_is_not_ready_and_of_pods_that_fit_nowhere(cluster):
    worker = cluster.nodes[-1]
    with cluster.kube.having(pod("huge", pod_spec(cpu="500"))), kubelet_stopped(cluster, worker):
        run = cluster.play("status")
    assert f"not Ready: {worker}" in run.summary
    assert "Unschedulable: Pod default/huge" in run.summary
    assert run.report["faults"] == []
    assert "No faults." not in run.report["summary"]


@pytest.mark.long
def test_nothing_that_restarts_a_scheduler_runs_beside_a_rival_for_its_lease(cluster):
    with cluster.kube.having(*rival(f"registry.k8s.io/kube-scheduler:v{OLD}", nodeName=cluster.nodes[0])):
        cluster.kube("rollout", "status", "--namespace=kube-system", "deployment/addon", "--timeout=90s")
        with unchanged(cluster.nodes, cluster.kube):
            for playbook, variables in (
                ("scheduler", {"scheduler_profiles": [{"schedulerName": "new"}]}),
                ("upgrade", {"kube_version": NEW}),
                ("remove_node", {"stowage_node": cluster.nodes[1]}),
            ):
                assert "Pod kube-system/addon-" in cluster.refused(playbook, options="--check", **variables).error


def test_a_worker_is_drained_and_removed_but_not_with_its_volume_unasked(cluster):
    kube, worker = cluster.kube, cluster.nodes[-1]
    claim = {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}
    claim["spec"] = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    with kube.having(claim, deployment("web", 1, pod_spec())):
        mounting = pod_spec(volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}])
        with kube.having(pod("writer", mounting)):
            kube.placed("writer", 1)
        assert kube.placed("web", 1) == {worker: 1}
        kube.ready("web", 1)
        with unchanged(cluster.nodes, kube):
            assert "default/data" in cluster.refused("remove_node", stowage_node=worker).error
        forced = {"stowage_node": worker, "drain_discard_data": True, "remove_node_force": True}
        with kube.having(budget("web", 1)):
            run = cluster.refused("remove_node", **forced, drain_timeout=3)
        assert "The disruption budget web" in run.error
        assert "removed" not in run.report
        assert worker in cluster.nodes
        run = cluster.play("remove_node", **forced)
        assert "default/data" in run.summary
        assert "these pods would stay Pending:\n  default/web-" in run.summary
        assert [each["spec"].get("nodeName") for each in kube.pods("web")] == [None]
    assert sorted(kube.versions()) == cluster.nodes
    assert worker not in sh("docker", "ps", "--all")


def test_a_node_that_is_not_ready_is_not_removed_without_saying_what_is_lost(cluster):
    kube, worker = cluster.kube, cluster.nodes[-1]
    with kube.having(pod("loner", pod_spec()), deployment("web", 1, pod_spec())):
        kube.ready("loner", 1)
        kube.ready("web", 1)
        with kubelet_stopped(cluster, worker):
            assert "default/loner has no owner" in cluster.refused("remove_node", stowage_node=worker).error
            assert worker in cluster.nodes
            plan = cluster.play("remove_node", options="--check", stowage_node=worker, drain_discard_data=True)
    for said in ("is not Ready", "default/loner", "default/web-"):
        assert said in plan.summary


def test_the_leading_control_plane_node_is_removed_with_its_etcd_member(cluster):
    leader = cluster.kube.leader()
    (staying,) = set(cluster.nodes[:2]) - {leader}
    cluster.play("remove_node", stowage_node=leader)
    assert cluster.kube.leader() == staying
    assert sorted(cluster.kube.versions()) == cluster.nodes
    assert leader not in sh("docker", "ps", "--all")
    assert etcd_members(staying) == [staying]
    assert cluster.kube.serves(PACK)


@pytest.mark.long
def test_destroy_leaves_nothing_behind(cluster):
    assert len(cluster.labelled("volume", "ls")) == 3
    cluster.play("destroy")
    listings = (("ps", "--all"), ("volume", "ls"), ("network", "ls"))
    assert [cluster.labelled(*listing) for listing in listings] == [[], [], []]
    assert not cluster.folder.exists()
    assert cluster.name not in (runner.home() / "kubeconfig").read_text()
    assert cluster.play("destroy").changed == 0
