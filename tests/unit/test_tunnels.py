"""Who may join through a tunnel, with which address, and what status says of it."""

import dataclasses
import datetime
from ipaddress import IPv4Address, IPv4Network
from types import SimpleNamespace

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host.tunnel import callers, routed_ranges
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site import preflight, tunnel_steps, tunnels
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.node_options import Tunnel
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.status import tunnels as status
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.gateway import Gateway
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.network import Network
from cluster_facts import SETTINGS, host, variables

OWN = Network("stowage-c", IPv4Network("172.20.0.0/25"), {})


def far(name, port=51820, **facts):
    found = host(name, control_plane=False, **facts)
    return dataclasses.replace(found, options=dataclasses.replace(found.options, tunnel=Tunnel("203.0.113.9", port)))


def member(name, address, **more):
    return {"joined": True, "record": {"state": "member", "name": name, "address": address, **more}}


def peer(address, key="k"):
    return {"public_key": key, "behind": f"{address}/32", "endpoint": "203.0.113.9:51820"}


def test_a_machines_routes_are_read_without_default_routes_and_our_own():
    rows = [
        "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT",
        "eth0 00000000 0100000A 0003 0 0 0 00000000 0 0 0",
        "tun0 00000080 0100000A 0003 0 0 0 00000080 0 0 0",
        "docker0 000011AC 00000000 0001 0 0 0 0000FFFF 0 0 0",
        "stowage-wg 000014AC 00000000 0001 0 0 0 0000FFFF 0 0 0",
        "* 0000F40A 00000000 0201 0 0 1000 0000FFFF 0 0 0",
    ]
    assert routed_ranges("\n".join(rows)) == {"172.17.0.0/16": "its network on docker0"}


@pytest.mark.parametrize(
    ("theirs", "variable"),
    [("172.16.0.0/12", "container_subnet"), ("10.96.0.53/32", "kube_service_addresses"), ("10.244.9.0/24", "pods")],
)
def test_a_clash_names_the_variable(theirs, variable):
    networks = {"192.168.0.0/24": "its network on eth0", theirs: "its own"}
    (problem,) = tunnels.clashes("gpu", networks, tunnels.ranges_of(SETTINGS, OWN.subnet))
    assert variable in problem and theirs.removesuffix("/32") in problem


def test_addresses_are_kept_and_never_given_twice():
    hosts = [far("new"), far("old", **member("old", "172.20.0.124")), far("begun"), host("cp")]
    peers = {"begun": peer("172.20.0.122"), "unlisted": peer("172.20.0.125")}
    found = [each.address for each in tunnels.with_addresses(hosts, OWN, peers, {"172.20.0.123"})]
    assert found == ["172.20.0.121", "172.20.0.124", "172.20.0.122", hosts[3].address]


def test_a_machine_that_comes_back_does_not_take_its_successors_address():
    with pytest.raises(StowageError, match=r"172\.20\.0\.125, has gone to b"):
        tunnels.with_addresses([far("a", **member("a", "172.20.0.125"))], OWN, {"b": peer("172.20.0.125")}, ())


def test_the_ssh_client_counts_among_what_a_machine_needs():
    rows = [
        "sl local_address rem_address st tx_queue",
        "0: 00000000:0016 00000000:0000 0A 0",
        "1: 0500000A:0016 040312AC:D431 01 0",
        "2: 0500000A:C000 010200C0:01BB 01 0",
        "3: 0000000000000000FFFF00000500000A:0016 0000000000000000FFFF0000050312AC:D431 01 0",
        "4: B80D0120000000000000000001000000:0016 B80D0120000000000000000002000000:D431 01 0",
    ]
    assert callers("\n".join(rows)) == {"172.18.3.4", "172.18.3.5"}


def test_outside_workers_all_have_a_tunnel_or_none_has():
    local, direct = {"cp": {"addresses": ["172.20.0.3", "cp"]}}, {"d": {"addresses": ["192.0.2.7", "d"]}}
    assert not list(tunnels.mixtures([far("a")], OWN, ["b"], local))
    assert not list(tunnels.mixtures([host("d")], OWN, [], direct))
    for hosts, peers, nodes in (([far("a"), host("d")], [], {}), ([far("a")], [], direct), ([host("d")], ["a"], {})):
        (problem,) = tunnels.mixtures(hosts, OWN, peers, nodes)
        assert "pods of d could not reach those of a" in problem


def test_tunnels_stay_clear_of_nodes_and_load_balancers_and_run_out_with_an_error():
    addresses = [OWN.gateway, *OWN.tunnel_addresses]
    assert len(set(addresses)) == len(addresses) == 15
    assert all(IPv4Address(each) > OWN.service_addresses.broadcast_address + 16 for each in addresses)
    with pytest.raises(StowageError, match="no room for the tunnel of w14"):
        tunnels.with_addresses([far(f"w{number}") for number in range(15)], OWN, {}, ())


@pytest.mark.parametrize(
    ("hosts", "own", "words"),
    [
        ([far("a")], None, "control plane is in containers"),
        ([far("a", given={"ip": "192.0.2.1"})], OWN, "Leave out `ip`"),
        ([far("a"), far("b")], OWN, "a and b are both reached at 203.0.113.9:51820"),
        ([far("a", **member("a", "192.0.2.1"))], OWN, "set up without node_tunnel"),
        ([host("a", **member("a", "172.20.0.125", tunnel_port=51820))], OWN, "set up with node_tunnel"),
    ],
)
def test_a_misuse_is_named(hosts, own, words):
    (problem,) = tunnels.misuses(hosts, own)
    assert words in problem


def test_the_port_is_tried_only_while_the_tunnel_does_not_have_it():
    joined = member("a", "172.20.0.125", tunnel_port=51820)
    hosts = [far("a"), far("a", **joined), far("a", 4000, **joined), far("a", addresses=["203.0.113.9"])]
    found = [preflight.echo(each, SETTINGS) for each in hosts]
    assert found == [("0.0.0.0", 51820), None, ("0.0.0.0", 4000), ("203.0.113.9", 51820)]


def read(**given):
    own, node = variables(node_tunnel="yes", **given), SimpleNamespace(container=False)
    run = SimpleNamespace(host="gpu", vars=own, vars_of=lambda _: own, target=SimpleNamespace(node=lambda _: node))
    return tunnel_steps.read_tunnel(run, "gpu")


def test_it_is_dialled_where_ssh_goes_unless_told_otherwise():
    assert read(ansible_host="203.0.113.9").endpoint == "203.0.113.9:51820"
    assert (
        read(ansible_host="10.0.0.1", node_tunnel_address="192.0.2.1", node_tunnel_port="7").endpoint == "192.0.2.1:7"
    )


@pytest.mark.parametrize(
    "given",
    [
        {"ansible_host": "127.0.0.1"},
        {"node_tunnel_address": "a..b"},
        {"ansible_host": "192.0.2.1", "node_tunnel_port": 0},
    ],
)
def test_an_endpoint_that_cannot_work_is_refused(given):
    with pytest.raises(StowageError, match="node_tunnel_"):
        read(**given)


def test_status_warns_of_each_tunnel_with_no_recent_handshake():
    peers = {name: peer("172.20.0.125", name) for name in ("fresh", "never", "old")}
    found = Gateway("c-tunnel", True, {"peers": peers}, {"handshakes": {"fresh": 870, "never": 0, "old": 800}})
    rows = status.rows(found, datetime.datetime.fromtimestamp(1000, datetime.UTC))
    assert [row["seconds_ago"] for row in rows] == [130, None, 200]
    assert rows[0]["last_handshake"] == "1970-01-01T00:14:30Z"
    assert [warning.split()[3] for warning in status.warnings(found, rows)] == ["never", "old"]
