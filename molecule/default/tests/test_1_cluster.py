"""The cluster itself."""

import json
import stat
from pathlib import Path

import pytest
import yaml
from support import runner
from support.kube import apart, deployment, inside, pod_spec, service, sh
from support.local import dns_restarts, docker_state, pods_reach_each_other


def test_pods_services_and_dns_work_across_nodes_and_after_kube_proxy_restarts(kube):
    before = dns_restarts(kube)
    kube("rollout", "restart", "--namespace=kube-system", "daemonset/kube-proxy")
    kube("rollout", "status", "--namespace=kube-system", "daemonset/kube-proxy", "--timeout=120s")
    assert list(kube.versions().values()) == ["v1.34.3"] * 4
    with kube.having(deployment("net", 3, pod_spec(affinity=apart("net"))), service("net", "net")):
        pods_reach_each_other(kube, "net", 3, "net")
    assert dns_restarts(kube) == before


def test_coredns_came_up_at_its_first_try(first_dns_restarts):
    assert first_dns_restarts == [0, 0]


def test_a_second_run_changes_and_restarts_nothing(cluster):
    before = cluster.processes()
    run = cluster.play("site", options="-vvv")
    assert (run.changed, run.report["changed"]) == (0, False)
    assert cluster.processes() == before
    assert run.artifacts["stowage"] == run.report
    assert run.report["format_version"] == 1
    assert (
        yaml.safe_load((cluster.folder / "kubeconfig").read_text())["users"][0]["user"]["client-key-data"][:80]
        not in run.events
    )
    assert (
        json.loads(sh(run.report["kubectl"], "version", "--client", "-ojson"))["clientVersion"]["gitVersion"]
        == "v1.34.3"
    )
    assert run.report["kubeconfig"] in run.summary


def test_the_credentials_are_private_and_current_and_no_token_is_left(cluster, kube):
    assert stat.S_IMODE(cluster.folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((cluster.folder / "kubeconfig").stat().st_mode) == 0o600
    own = [cluster.folder / "kubectl", "--kubeconfig", runner.home() / "kubeconfig"]
    assert sh(*own, "config", "current-context").strip() == "stowage-molecule-default"
    assert "https://127.0.0.1:" in sh(*own, "cluster-info")
    tokens = kube.get("secrets", "-n", "kube-system", "--field-selector=type=bootstrap.kubernetes.io/token")
    assert not [token for token in tokens if "description" in token["data"]]


def test_nodes_cannot_change_the_hosts_kernel_settings(cluster):
    for setting in ("kernel/panic", "kernel/panic_on_oops", "vm/overcommit_memory", "kernel/keys/root_maxkeys"):
        assert (
            inside(cluster.node("cp-1"), "stat", "--file-system", "--format=%T", f"/proc/sys/{setting}").strip()
            == "tmpfs"
        )
    swappiness = Path("/proc/sys/vm/swappiness").read_text().strip()  # Written back as it is, should the shield fail.
    assert "Read-only" in inside(
        cluster.node("cp-1"), "sh", "-c", f"(echo {swappiness} >/proc/sys/vm/swappiness) 2>&1", check=False
    )


def test_packets_for_unused_pod_and_service_addresses_are_stopped_in_the_node(cluster):
    send = (
        "import socket, sys\ntry: socket.socket(type=2).sendto(b'', (sys.argv[1], 9))\nexcept OSError as e: "
        "print(e.errno)"
    )
    rules = inside(cluster.node("worker-1"), "nft", "list", "table", "ip", "stowage_fence")
    assert "ip daddr { 10.96.0.0/16, 10.244.0.0/16 } drop" in rules  # Known before anything is sent.
    for address in ("10.244.200.1", "10.96.200.1"):
        assert inside(cluster.node("worker-1"), "python3", "-c", send, address).strip() in ("1", "113")


TYPO = [{"schedulerName": "x", "plugins": {"score": {"enabled": [{"name": "NodeResourceFit"}]}}}]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"env": {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}}, "Start Docker"),
        ({"kube_version": "1.34.99"}, "It has: 1.25.3"),
        ({"kube_version": "latest"}, "not a Kubernetes version"),
        ({"cluster_name": "My_Cluster"}, "no DNS label"),
        ({"kube_pods_subnet": "10.96.0.0/12"}, "overlaps kube_service_addresses"),
        ({"scheduler_profiles": TYPO}, "NodeResourcesFit"),
        ({"worker_count": -1}, "at least 0"),
        ({"container_mounts": ["/etc/hostnam:/x"]}, "Did you mean /etc/hostname"),
        ({"cluster_name": "molecule-default", "kube_version": "1.33.4"}, "use upgrade.yml"),
        ({"cluster_name": "molecule-default", "worker_count": 2}, "never removes a node"),
        ({"cluster_name": "molecule-default", "container_env": {"A": "b"}}, "needs a new container"),
    ],
)
def test_bad_input_is_named_before_anything_changes(variables, cause):
    before = docker_state()
    assert cause in runner.refused("site", **{"cluster_name": "molecule-bad", **variables}).error
    assert docker_state() == before


def test_a_name_or_a_port_that_is_taken_is_named(cluster):
    image = json.loads(sh("docker", "inspect", cluster.node("cp-1")))[0]["Image"]
    theirs = sh("docker", "create", "--name=molecule-bad-worker-2", image).strip()
    try:
        assert "molecule-bad-worker-2 is taken" in runner.refused("site", cluster_name="molecule-bad").error
        runner.play("destroy", cluster_name="molecule-bad")
        assert theirs in sh("docker", "ps", "--all", "--quiet", "--no-trunc")
    finally:
        sh("docker", "rm", theirs)
    port = int(sh("docker", "port", cluster.node("cp-1"), "6443").rpartition(":")[2])
    assert f"{port} is in use" in runner.refused("site", cluster_name="molecule-bad", container_api_port=port).error


def test_an_inventory_that_lists_no_cluster_never_means_the_local_one(tmp_path):
    (tmp_path / "empty.ini").write_text("[kube_control_plane]\n")
    (tmp_path / "other.ini").write_text("[masters]\ncp1\n")
    assert "yields no hosts" in runner.refused("destroy", tmp_path / "empty.ini").error
    assert "yields no hosts" in runner.refused("destroy", options=f"-i {tmp_path}/misspelt.ini").error
    assert "no hosts in a group kube_control_plane" in runner.refused("scheduler", tmp_path / "other.ini").error
    assert "explicit name" in runner.refused("site", tmp_path / "other.ini", control_plane_group="masters").error
    assert "Did you mean molecule-default" in runner.refused("status", cluster_name="molecule-defualt").error


def test_kube_proxys_nft_lists_protocols_by_name(kube):
    """In nftables mode it compares what nft lists with its Services, and deletes what differs."""
    nft = (
        "exec",
        "--namespace=kube-system",
        kube.get("pods", "-A", "--selector=k8s-app=kube-proxy")[0]["metadata"]["name"],
        "--",
        "nft",
    )
    kube(*nft, "add table ip trial; add set ip trial known { type inet_proto; elements = { 6, 17, 132 }; }")
    listed = kube(*nft, "list set ip trial known")
    kube(*nft, "delete table ip trial")
    assert "{ tcp, udp, sctp }" in listed


def test_nodes_share_one_copy_of_the_images(cluster):
    used = inside(cluster.node("worker-1"), "du", "--summarize", "--block-size=1M", "/var/lib/containerd")
    assert int(used.split()[0]) < 30
