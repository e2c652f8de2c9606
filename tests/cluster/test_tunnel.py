"""Workers that join a container cluster through WireGuard."""

import contextlib
import functools
import hashlib
import json

import pytest
from support import images, observe, runner
from support.built import new_image
from support.far_away import connects, far_away, network_of
from support.hosts import address
from support.kube import PACK, apart, deployment, eventually, inside, pod_spec, service, sh
from support.local import Local, docker_state, fetch, pods_reach_each_other
from support.mirror import Mirror

cluster = Local("test-tunnel")
kube = cluster.kube
CP, GATEWAY, KEY = cluster.node("cp-1"), cluster.node("tunnel"), "/var/lib/stowage/tunnel.key"


@pytest.fixture
def far():
    with far_away("test-far") as found:
        try:
            yield found
        finally:
            cluster.attempt("destroy")


def node_address(name):
    return next(
        each["address"] for each in kube.get("node", name)["status"]["addresses"] if each["type"] == "InternalIP"
    )


@contextlib.contextmanager
def a_pod_on_each(count):
    """Yields their names, by node."""
    spec = pod_spec(
        affinity=apart("net"), tolerations=[{"key": "node-role.kubernetes.io/control-plane", "operator": "Exists"}]
    )
    spec["containers"][0]["command"][2] = f"echo started; {spec['containers'][0]['command'][2]}"
    with kube.having(deployment("net", count, spec), service("net", "net", "LoadBalancer")):
        yield {each["spec"]["nodeName"]: each["metadata"]["name"] for each in kube.ready("net", count)}


def everything_passes(pods):
    pods_reach_each_other(kube, "net", len(pods), "net")
    addresses = {each["metadata"]["name"]: each["status"]["podIP"] for each in kube.pods("net")}
    for name in pods.values():
        assert kube("logs", name) == "started\n"
        own = kube("exec", name, "--", "sh", "-c", "seq 300000 | tee /tmp/www/big")
        assert len(own) > 10**6
        for other in addresses.keys() - {name}:
            got = kube("exec", other, "--", "sh", "-c", f"wget -qO- -T20 http://{addresses[name]}:8080/big | sha256sum")
            assert got.split()[0] == hashlib.sha256(own.encode()).hexdigest()
            for size in (1400, 5000):  # Too large for a worker's pod, and for any.
                ping = ("ping", "-c1", "-W2", f"-s{size}", addresses[name])
                assert eventually(functools.partial(kube, "exec", other, "--", *ping), 10)


def tunnels():
    return {row["node"]: row for row in cluster.play("status").report["tunnels"]}


def a_clash_is_refused_before_any_change(far, worker):
    inside(worker, "ip", "route", "add", "10.244.7.0/24", "dev", "eth0")
    before = docker_state(), network_of(worker), observe.on_node(worker)
    error = runner.refused("site", far.inventory(cluster, [worker])).error
    assert f"{worker}: its network on eth0, 10.244.7.0/24, overlaps the cluster's kube_pods_subnet" in error
    assert (docker_state(), network_of(worker), observe.on_node(worker)) == before
    inside(worker, "ip", "route", "delete", "10.244.7.0/24")


def there_is_no_way_without_the_tunnel(far, worker):
    assert connects(CP, address(CP), 6443) and connects(far.nat, address(worker), 22)
    assert not connects(worker, address(CP), 6443)
    assert "no route" in runner.refused("site", far.inventory(cluster, [worker], node_tunnel=False)).error


def test_a_machine_behind_a_nat_joins_and_leaves(far):
    worker = far.add(1)
    far.shut_in(worker)
    a_clash_is_refused_before_any_change(far, worker)
    bare, inventory = network_of(worker), far.inventory(cluster, [worker])
    cluster.play("site", worker_count=0)
    there_is_no_way_without_the_tunnel(far, worker)

    run = runner.play("site", inventory, options="-vvv --diff")
    keys = [inside(each, "cat", KEY).strip() for each in (worker, GATEWAY)]
    assert len(set(keys)) == 2 and not any(key in run.events + json.dumps(run.report) for key in keys)
    assert not json.loads(sh("docker", "inspect", GATEWAY))[0]["HostConfig"]["PortBindings"]
    with a_pod_on_each(2) as pods:
        everything_passes(pods)
    assert tunnels()[worker]["seconds_ago"] < 180

    runner.play("remove_node", inventory, stowage_node=worker)
    assert list(kube.versions()) == [CP]
    assert list(cluster.addresses()) == [CP]
    assert network_of(worker) == bare
    assert not inside(worker, "sh", "-c", f"ls {KEY}; pgrep wireguard", check=False)


def a_blocked_port_is_refused(far, worker):
    inside(worker, "iptables", "-I", "INPUT", "-i", "eth0", "-p", "udp", "-j", "DROP")
    before = observe.on_node(worker)
    error = runner.refused("site", far.inventory(cluster, [worker], [cluster.node("worker-1")])).error
    assert f"no answer from {worker} at {far.public}:51820/udp" in error
    assert eventually(lambda: observe.on_node(worker) == before, 10)
    inside(worker, "iptables", "-D", "INPUT", "1")


def it_admits_only_the_clusters_ranges(far, worker):
    """Each refusal has its control: the same connection works from somewhere else."""
    docker_host, own = inside(CP, "ip", "route", "show", "default").split()[2], node_address(worker)
    ping = ("sh", "-c", 'busybox ping -c1 -W2 "$1" >/dev/null && echo yes', "sh")
    assert inside(CP, *ping, docker_host) and not inside(worker, *ping, docker_host, check=False)
    # The gateway is told to send the machine's other address into the tunnel too.
    key = inside(worker, "wg", "show", "stowage-wg", "public-key").strip()
    inside(GATEWAY, "wg", "set", "stowage-wg", "peer", key, "allowed-ips", f"{own}/32,{address(worker)}/32")
    inside(GATEWAY, "ip", "route", "add", address(worker), "dev", "stowage-wg", "src", address(GATEWAY))
    assert connects(GATEWAY, own, 22) and not connects(GATEWAY, address(worker), 22)
    inside(GATEWAY, "ip", "route", "delete", address(worker))


def it_comes_back(far, first, second):
    def linked():
        return connects(first, node_address(second), 10250) and connects(CP, node_address(first), 10250)

    server = address(CP)
    cluster.play("stop")
    assert not connects(first, server, 6443)
    cluster.play("start")
    eventually(linked, 60)
    sh("docker", "restart", first)
    eventually(linked, 90)
    moved = far.renumber(11)
    eventually(linked, 60)
    eventually(
        lambda: all(f"{moved}:" in inside(each, "wg", "show", "stowage-wg", "endpoints") for each in (first, second)),
        30,
    )


def a_wrong_new_address_is_found_out_and_not_kept(far, worker):
    wrong = far.inventory(cluster, [worker], node_tunnel_address=str(far.subnet[9]))
    assert "node_tunnel_address" in runner.refused("site", wrong).error
    assert tunnels()[worker]["endpoint"] == f"{far.public}:{far.port_of(worker)}"
    eventually(lambda: connects(CP, node_address(worker), 10250), 30)


def a_firewall_that_we_cannot_open_is_named(inventory, worker):
    rules = 'table ip own { chain in { type filter hook input priority 0; iifname "stowage-wg" ct state new drop; }; }'
    inside(worker, "nft", rules)
    assert "firewall drops what comes in" in runner.refused("site", inventory).error
    inside(worker, "nft", "delete table ip own")


def a_lost_gateway_is_named_and_made_again(inventory, workers):
    sh("docker", "stop", GATEWAY)
    assert "every tunnel is down" in cluster.play("status").summary
    before = [node_address(each) for each in workers]
    sh("docker", "rm", GATEWAY)
    assert "have the gateway dial it" in runner.play("site", inventory, options="--check").summary
    runner.play("site", inventory)
    assert [tunnels()[each]["address"] for each in workers] == before


@pytest.mark.long
def test_two_machines_through_restarts_to_the_end(far, tmp_path):
    """The second is a bare Debian 12, which gets WireGuard from its packages."""
    first, second, local = far.add(1), far.add(2, images.bare("bookworm")), cluster.node("worker-1")
    mirror = Mirror.start(far.machines)
    mirror.add_debian("bookworm", "wireguard-go", "wireguard-tools")
    mirror.use_for_apt(second, "bookworm")
    a_blocked_port_is_refused(far, first)
    inventory = far.inventory(cluster, [first, second], [local])
    runner.play("site", inventory)
    assert runner.play("site", inventory).changed == 0
    with observe.unchanged([CP, local, first, second], kube):
        assert "No node's files" in runner.play("site", inventory, options="--check").summary
        assert "set up with node_tunnel" in runner.refused("site", inventory, node_tunnel=False).error
        runner.play("remove_node", inventory, options="--check", stowage_node=first)
        assert cluster.play("destroy", options="--check").report["outside_nodes"] == [first, second]

    with a_pod_on_each(4) as pods:
        everything_passes(pods)
        assert eventually(lambda: fetch(cluster.url("net")))
    it_admits_only_the_clusters_ranges(far, first)
    it_comes_back(far, first, second)
    a_wrong_new_address_is_found_out_and_not_kept(far, first)
    a_firewall_that_we_cannot_open_is_named(inventory, first)
    a_lost_gateway_is_named_and_made_again(inventory, [first, second])
    with a_pod_on_each(4) as pods:
        everything_passes(pods)

    image = new_image(tmp_path)
    assert f"got nothing: {first}, {second}" in cluster.play("load_image", stowage_image=image).summary
    assert runner.play("load_image", inventory, stowage_image=image).report["loaded"] == [first, second]
    runner.play("scheduler", inventory, scheduler_profiles=[{"schedulerName": "far", "preset": "pack"}])
    for profile in ("far", PACK):
        with kube.having(deployment("far", 1, pod_spec(profile, nodeSelector={"kubernetes.io/hostname": second}))):
            kube.ready("far", 1)

    runner.play("remove_node", inventory, stowage_node=first)
    assert list(tunnels()) == [second]
    assert connects(CP, node_address(second), 10250)
    gone = cluster.play("destroy")
    assert gone.report["outside_nodes"] == [second] and f"{second} ({far.public})" in gone.summary
    assert not cluster.labelled("ps", "--all")
    assert "outside_nodes" not in runner.play("destroy", inventory, stowage_confirm=cluster.name).report
    assert not [line for line in network_of(second) if "stowage" in line]
    assert not inside(second, "sh", "-c", f"ls {KEY}; pgrep 'wireguard|kubelet'", check=False)
