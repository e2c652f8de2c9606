"""Building, growing, shrinking and resetting on SSH hosts."""

import json
import time

import yaml
from support import runner, ssh_lab
from support.hosts import address
from support.kube import CONFIG, PACK, Kube, apart, deployment, eventually, inside, pod_spec, put, service, sh
from support.local import pods_reach_each_other
from support.mirror import ARCHITECTURE, Mirror
from support.runner import play, refused
from support.ssh_lab import FAR, FAR_ADDRESS, MIRROR, NAME, add_hosts, inventory

kube = Kube.of(NAME)
ANYWHERE = [{"operator": "Exists"}]


def host(number):
    return f"{NAME}-{number}"


def network_works(nodes):
    with kube.having(
        deployment("net", nodes, pod_spec(affinity=apart("net"), tolerations=ANYWHERE)), service("net", "net")
    ):
        pods_reach_each_other(kube, "net", nodes, "net")


def the_cluster_works_across_subnets_and_has_its_settings():
    network_works(3)
    far = kube.get("node", FAR)
    assert {"type": "InternalIP", "address": FAR_ADDRESS} in far["status"]["addresses"]
    assert "bookworm" in kube.get("node", host(2))["status"]["nodeInfo"]["osImage"]
    assert far["metadata"]["labels"]["site"] == "far"
    taint = {"key": "far", "value": "yes", "effect": "PreferNoSchedule"}
    eventually(lambda: kube.get("node", FAR)["spec"]["taints"] == [taint], 30)
    assert far["status"]["capacity"]["pods"] == "77"
    assert "--event-ttl=2h" in inside(host(1), "cat", "/etc/kubernetes/manifests/kube-apiserver.yaml")
    assert kube.serves(PACK)
    own = yaml.safe_load((runner.home() / "kubeconfig").read_text())
    assert [context["name"] for context in own["contexts"]] == [f"stowage-{NAME}"]
    assert not own.get("current-context")


def the_pod_network_survives_a_reboot():
    sh("docker", "restart", host(2))
    eventually(lambda: ssh_lab.route_to_far(host(2)) is None)
    network_works(3)


def the_preflight_names_every_unfit_host_and_a_wrong_checksum_installs_nothing():
    fourth, fifth = add_hosts(4, 5)
    inside(fourth, "systemd-run", "--unit=squatter", "python3", "-m", "http.server", "10250")
    put(fifth, "/run/meminfo", "MemTotal: 500000 kB\n")
    inside(fifth, "mount", "--bind", "/run/meminfo", "/proc/meminfo")
    error = refused("site", inventory([1], [2, 3, 4, 5], {fifth: {"ip": address(fourth)}})).error
    for problem in (f"{fourth}: its port 10250 is in use", f"{fifth}: it has 488 MiB", "have the same address"):
        assert problem in error
    inside(fourth, "systemctl", "stop", "squatter")
    inside(fifth, "umount", "/proc/meminfo")
    assert f'it is a member of the cluster "{NAME}"' in refused("site", inventory([4], [2], cluster_name="other")).error
    assert "use upgrade.yml" in refused("site", inventory([1], [2, 3], kube_version="1.33.4")).error

    rules = f"ip saddr {address(fourth)} tcp dport 6443 drop\nip daddr {address(fourth)} udp dport 8472 drop"
    chains = "".join(f"chain {at} {{\ntype filter hook {at} priority 0\n{rules}\n}}\n" for at in ("input", "output"))
    # Without ICMP, only the new host's own answer shows that its UDP port is open.
    no_icmp = (
        f"chain icmp_in {{\ntype filter hook input priority 0\nip saddr {address(fifth)} ip protocol icmp drop\n}}"
    )
    inside(host(1), "nft", "-f", "-", stdin=f"table ip wall {{\n{chains}{no_icmp}\n}}\n")
    error = refused("site", inventory([1], [2, 3, 4, 5])).error
    assert f"{fourth} gets no answer from {host(1)} at {address(host(1))}:6443" in error
    assert f"{host(1)} gets no answer from {fourth} at {address(fourth)}:8472/udp" in error
    assert fifth not in error
    assert not any(":8472" in inside(node, "ss", "--udp", "--listening", "--numeric") for node in (fourth, fifth))
    inside(host(1), "nft", "delete", "table", "ip", "wall")

    folder = f"/var/www/bad/release/v1.34.3/bin/linux/{ARCHITECTURE}"
    put(MIRROR, f"{folder}/kubeadm", "not kubeadm")
    put(MIRROR, f"{folder}/kubeadm.sha256", "0" * 64)
    assert (
        "does not match its published checksum"
        in refused("site", inventory([1], [2, 3, 4], kube_download_url=f"{Mirror(MIRROR).url}/bad")).error
    )
    for node in (fourth, fifth):
        assert inside(node, "sh", "-c", "ls /opt /var/lib/stowage; command -v containerd", check=False) in (
            "",
            "/opt:\n",
        )


def no_node_joins_while_another_run_holds_the_lock():
    now = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime())
    lease = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "stowage-lock", "namespace": "kube-system"},
        "spec": {"holderIdentity": "an upgrade", "leaseDurationSeconds": 600, "renewTime": now},
    }
    with kube.having(lease):
        error = refused("site", inventory([1], [2, 3, 4])).error
    assert "Another run holds this cluster's lock: an upgrade" in error
    assert "No host was changed" in error
    assert not inside(host(4), "ls", "/var/lib/stowage", check=False)


def control_plane_nodes_are_added_with_the_scheduler_file():
    eventually(lambda: not kube.get("secrets", "-A", "--field-selector=type=bootstrap.kubernetes.io/token"))
    run = play("site", inventory([1, 4, 5], [2, 3]), options="-vvv")
    assert run.report["plan"]["order"] == []
    assert "certificateKey" not in run.events
    assert "tlsBootstrapToken" not in run.events
    for number in (4, 5):
        assert inside(host(number), "cat", CONFIG) == inside(host(1), "cat", CONFIG)
        scheduler = kube.get("pod", "--namespace=kube-system", f"kube-scheduler-{host(number)}")
        assert scheduler["status"]["containerStatuses"][0]["restartCount"] == 0


def the_built_in_endpoint_survives_the_loss_of_the_first_node():
    sh("docker", "pause", host(1))
    try:
        ask = ("kubectl", "--kubeconfig=/etc/kubernetes/kubelet.conf", "--request-timeout=3s", "get", "--raw=/readyz")
        for number in (2, 3):
            assert eventually(lambda number=number: inside(host(number), *ask), 60) == "ok"
    finally:
        sh("docker", "unpause", host(1))
    eventually(lambda: runner.attempt("status", inventory([1, 4, 5], [2, 3])).status == "successful", 180)


def the_first_control_plane_node_and_a_dead_worker_are_removed():
    play("remove_node", inventory([1, 4, 5], [2, 3]), stowage_node=host(1))
    assert (
        inside(
            host(1),
            "sh",
            "-c",
            "ls /etc/kubernetes/manifests /var/lib/etcd | grep -v :; pgrep -l 'kube|etcd'",
            check=False,
        ).strip()
        == ""
    )
    listed = inventory([4, 5], [2, 3])
    sh("docker", "kill", host(2))
    eventually(lambda: "NotReady" in kube("get", "node", host(2)))
    assert "was not reset" in play("remove_node", listed, stowage_node=host(2)).summary
    assert sorted(kube.versions()) == [host(3), host(4), host(5)]
    assert len(eventually(lambda: json.loads(inside(host(4), "ip", "-json", "route", "show", "dev", "stowage0")))) == 2
    network_works(3)
    assert kube.serves(PACK)
    play("remove_node", inventory([4, 5], [3]), stowage_node=host(5))
    assert "last control-plane node" in refused("remove_node", inventory([4], [3]), stowage_node=host(4)).error
    assert play("site", inventory([4], [3])).report["proofs"]


def destroy_resets_hosts_only_when_confirmed():
    assert f"stowage_confirm={NAME}" in refused("destroy", inventory([4], [3])).error
    play("destroy", inventory([4], [3]), stowage_confirm=NAME)
    left = (
        "ls -d /opt/stowage /var/lib/stowage /etc/stowage /etc/kubernetes/*.conf; pgrep -l kube; nft list ruleset "
        "| grep -iE 'stowage|kube'"
    )
    for number in (3, 4):
        assert inside(host(number), "sh", "-c", left, check=False) == ""
    assert NAME not in (runner.home() / "kubeconfig").read_text()
    assert not (runner.home() / "state/stowage" / NAME).exists()


def a_host_that_was_reset_takes_the_built_source_and_the_users_own_network_and_balancer(tmp_path):
    conflist = json.dumps(
        {
            "cniVersion": "0.3.1",
            "name": "own",
            "type": "ptp",
            "ipam": {"type": "host-local", "subnet": "10.244.0.0/24", "routes": [{"dst": "0.0.0.0/0"}]},
        }
    )
    spec = pod_spec(
        hostNetwork=True, tolerations=ANYWHERE, volumes=[{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}]
    )
    write = {
        "command": ["sh", "-c", 'echo "$0" >/cni/10-own.conf; sleep 9999', conflist],
        "volumeMounts": [{"name": "cni", "mountPath": "/cni"}],
    }
    spec["containers"] = [{"name": "cni", "image": "busybox:local", **write}]
    plugin = {**deployment("cni", 1, spec), "kind": "DaemonSet"}
    del plugin["spec"]["replicas"]
    (tmp_path / "cni.yaml").write_text(yaml.safe_dump(plugin))
    variables = {
        "kube_source": "built",
        "kube_network_plugin": "none",
        "kube_network_manifests": [str(tmp_path / "cni.yaml")],
    }
    variables |= {"cluster_name": "own", "loadbalancer_apiserver": {"address": address(host(1)), "port": 6443}}
    listed = ssh_lab.machines().inventory([host(1)], **variables)
    play("site", listed)
    own = Kube.of("own")
    assert yaml.safe_load(own.cluster_configuration())["controlPlaneEndpoint"] == f"{address(host(1))}:6443"
    assert "stowage0" not in inside(host(1), "ip", "link")
    assert play("site", listed).changed == 0


def test_a_clusters_whole_life(tmp_path):
    """Each stage needs the cluster that the one before has left, so they are one test."""
    the_cluster_works_across_subnets_and_has_its_settings()
    the_pod_network_survives_a_reboot()
    the_preflight_names_every_unfit_host_and_a_wrong_checksum_installs_nothing()
    no_node_joins_while_another_run_holds_the_lock()
    control_plane_nodes_are_added_with_the_scheduler_file()
    the_built_in_endpoint_survives_the_loss_of_the_first_node()
    the_first_control_plane_node_and_a_dead_worker_are_removed()
    destroy_resets_hosts_only_when_confirmed()
    a_host_that_was_reset_takes_the_built_source_and_the_users_own_network_and_balancer(tmp_path)
