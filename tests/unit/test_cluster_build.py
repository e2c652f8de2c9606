"""Decisions about building a cluster and removing a node."""

from __future__ import annotations

import base64
import dataclasses
import json
import tomllib
from typing import Any

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.images import proxy_environment
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.settings import resolve, resolve_version
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.remove_node import plan as removal
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site import kubeadm_config, node_files, preflight
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.node_options import read_options
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.node_setup import (
    Cluster,
    node_setup,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.plan import find_lead
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.preflight import Host
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from cluster_facts import DEFAULT_PATH, SETTINGS, host, variables

NEW, OLD = Version(1, 34, 3), Version(1, 30, 3)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("STOWAGE_OFFLINE", raising=False)


def joined(**changes: Any) -> dict[str, Any]:
    record = {"state": "member", "name": "cp1", "address": "192.0.2.1", "control_plane": True}
    return {"joined": True, "authority": "ca", "record": {**record, "cluster": SETTINGS.to_data(), **changes}}


def test_a_cluster_keeps_what_it_was_created_with(monkeypatch: pytest.MonkeyPatch) -> None:
    stored = dataclasses.replace(SETTINGS, kube_pods_subnet="10.8.0.0/16", loadbalancer_apiserver="lb.example:6443")
    monkeypatch.setenv("STOWAGE_OFFLINE", "1")
    same = {
        "kube_pods_subnet": "10.8.0.0/255.255.0.0",
        "loadbalancer_apiserver": {"address": "lb.example"},
        "kube_image_repo": "registry.example/",
    }
    assert [resolve("prod", variables(**given), None, stored.to_data()) for given in ({}, same)] == [stored] * 2
    with pytest.raises(StowageError, match=r"created with kube_pods_subnet=10\.8\.0\.0/16"):
        resolve("prod", variables(kube_pods_subnet="10.244.0.0/16"), None, stored.to_data())


def test_defaults_follow_the_provider() -> None:
    sources = [resolve("c", variables(), engine, {}).kube_source for engine in ("x86_64", "aarch64", None)]
    assert sources == ["built", "upstream", "upstream"]
    assert (SETTINGS.endpoint, SETTINGS.dns_address) == ("10.96.255.255:6443", "10.96.0.10")


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("kube_pods_subnet", each) for each in ("10.96.5.0/24", "10.1.0.1/16", "10.1.0.0/25", "fd00::/48", "")),
        ("kube_pods_subnet", "127.0.0.0/16"),
        ("kube_service_addresses", "172.0.0.0/11"),
        ("kube_service_addresses", "10.1.0.0/29"),
        ("kube_image_repo", "https://registry.example"),
        ("kube_image_repo", "me:hunter2@registry.example"),
        ("loadbalancer_apiserver", {"address": None}),
        ("loadbalancer_apiserver", {"address": "lb:6443"}),
        ("loadbalancer_apiserver", {"address": "lb", "port": 65536}),
        ("loadbalancer_apiserver", {"address": "lb", "prot": 8443}),
    ],
)
def test_a_bad_setting_is_named(name: str, value: Any) -> None:
    with pytest.raises(StowageError, match=name) as caught:
        resolve("c", variables(**{name: value}), None, {})
    assert "hunter2" not in str(caught.value)


def test_site_never_changes_a_running_version() -> None:
    assert [resolve_version(SETTINGS, variables(kube_version=given), OLD) for given in (None, "v1.30.3")] == [OLD, OLD]
    for given, words in (("1.30.4", r"upgrade\.yml"), (1.3, "all three numbers"), ("1.24.9", "too old")):
        with pytest.raises(StowageError, match=words):
            resolve_version(SETTINGS, variables(kube_version=given), OLD)


def test_node_options_as_people_write_them() -> None:
    taints = [
        "a=b:NoSchedule",
        "a=b:NoSchedule",
        "x.io/c=:NoExecute",
        {"key": "d", "value": True, "effect": "NoExecute"},
    ]
    taints.append({"key": "e", "value": None, "effect": "NoSchedule"})
    given = variables(
        node_labels={"ssd": True, "x.io/role": None, "rack": 7},
        node_taints=taints,
        container_cpus=1.1,
        container_memory="1.5Gi",
    )
    options = read_options("n", given)
    assert options.labels == {"ssd": "true", "x.io/role": "", "rack": "7"}
    assert [(each["key"], each.get("value")) for each in options.taints] == [
        ("a", "b"),
        ("x.io/c", None),
        ("d", "true"),
        ("e", None),
    ]
    assert (options.millicores, options.memory) == (1100, 3 * 2**29)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("node_labels", each) for each in ({"a b": ""}, {"/a": ""}, {"a/b/c": ""}, {"a": "b c"}, {"a": "x" * 64})),
        *(("node_taints", [each]) for each in ("a=b", ":NoSchedule", "a:noschedule", {"effect": "NoSchedule"})),
        ("node_taints", ["a=1:NoSchedule", "a=2:NoSchedule"]),
        *(("container_cpus", each) for each in ("0", "-1", "1,5", "4Gi")),
        *(("container_memory", each) for each in ("4g", "4GB", "512m", "4096", "127Mi")),
    ],
)
def test_a_bad_node_option_names_its_host(name: str, value: Any) -> None:
    with pytest.raises(StowageError, match=f"^n: {name}"):
        read_options("n", variables(**{name: value}))


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"joined": True, "listening": [6443]}, "Stowage did not build"),
        (joined(cluster={"cluster_name": "other"}), 'member of the cluster "other"'),
        (joined(control_plane=False), "joined as a worker"),
        ({**joined(), "joined": False}, "reset by hand"),
        ({**joined(), "given": {"ip": "192.0.2.9"}, "addresses": ["192.0.2.9"]}, "cannot be changed to 192.0.2.9"),
        ({"distribution": "fedora"}, "it runs fedora"),
        ({"distribution": "ubuntu", "release": "20.04"}, "older than 22.04"),
        ({"systemd": False}, "systemd"),
        ({"architecture": "armv7l"}, "armv7l"),
        ({"given": {"ip": "192.0.2.9"}}, "no address 192.0.2.9"),
        ({"address": "10.244.0.5"}, "lies in kube_pods_subnet"),
        ({"memory": 2**30}, "1024 MiB of memory"),
        ({"cpus": 1}, "one CPU"),
        ({"free_disk": 0}, "free in /var"),
        ({"listening": [2380]}, "port 2380"),
        ({"etcd_data": True}, "another etcd's data"),
        ({"given": {"container_cpus": 5}}, "more than the machine's 4"),
    ],
)
def test_an_unfit_host_is_named_with_its_one_reason(facts: dict[str, Any], words: str) -> None:
    (problem,) = preflight.problems([host(**facts)], SETTINGS, {})
    assert problem.startswith("cp1: ") and words in problem


def test_another_installers_cluster_is_refused_before_its_settings_are_read() -> None:
    theirs = [host(joined=True), host("w1", "192.0.2.2", False, joined=True), host("w2", "192.0.2.3", False)]
    with pytest.raises(StowageError, match="Stowage did not build") as caught:
        find_lead(theirs)
    assert [line.partition(":")[0] for line in str(caught.value).splitlines()] == ["cp1", "w1"]


def test_members_and_small_workers_are_fit() -> None:
    hosts = [
        host(**joined(), listening=[6443], etcd_data=True),
        host("192.0.2.2", "192.0.2.2", False, cpus=1, memory=2**30, listening=[6443], release="", hostname="W1"),
    ]
    assert preflight.problems(hosts, SETTINGS, {"cp1": {"addresses": ["192.0.2.1"]}}) == []
    assert hosts[1].name == "w1"


def test_every_clash_between_hosts_is_named_at_once() -> None:
    hosts = [host("A", "192.0.2.1"), host("a", "192.0.2.2"), host("b", "192.0.2.2"), host("c", "192.0.2.3")]
    small = dataclasses.replace(SETTINGS, kube_pods_subnet="10.8.0.0/23")
    name, address, taken, room = preflight.problems(hosts, small, {"gone": {"addresses": ["192.0.2.3"]}})
    assert (name, address) == ("A and a have the same name, a.", "a and b have the same address, 192.0.2.2.")
    assert "stowage_node=gone" in taken and "for 2 of the 4 nodes" in room


def test_two_clusters_of_one_name_are_told_apart() -> None:
    facts: dict[str, Any] = {**joined(name="cp2", address="192.0.2.2"), "authority": "another"}
    other = host("cp2", "192.0.2.2", **facts)
    assert preflight.problems([host(**joined()), other], SETTINGS, {}) == [
        "cp2: it is a member of another cluster than cp1."
    ]


def test_ports_are_tried_only_where_a_host_is_new() -> None:
    hosts = [host(**joined()), host("w1", control_plane=False), host("cp2")]

    def tried(by, among=hosts, settings=SETTINGS):
        return [f"{other.name}:{port}/{kind}" for other, port, kind in preflight.ports_to_reach(by, among, settings)]

    to_second = [*(f"cp2:{port}/tcp" for port in (6443, 10250, 2379, 2380)), "cp2:8472/udp"]
    assert tried(hosts[0]) == ["w1:10250/tcp", "w1:8472/udp", *to_second]
    assert tried(hosts[1]) == ["cp1:6443/tcp", "cp2:6443/tcp", "cp2:8472/udp"]
    assert tried(hosts[0], [hosts[0], host("cp2", **joined())]) == []
    own_network = dataclasses.replace(SETTINGS, kube_network_plugin="none")
    assert tried(hosts[1], settings=own_network) == ["cp1:6443/tcp", "cp2:6443/tcp"]


def set_up(node: Host, *others: Host, **given: Any) -> tuple[dict[str, Any], dict[str, tuple[str, int]]]:
    if given:
        node = dataclasses.replace(node, options=read_options(node.name, variables(**given)))
    setup = node_setup(node, Cluster(SETTINGS, NEW, {}, [node, *others], None, {}))
    return setup, {path: (base64.b64decode(f["content"]).decode(), f["mode"]) for path, f in setup["files"].items()}


def test_passwords_are_only_in_private_files() -> None:
    url = "http://me:hunter2@proxy.example"
    _, files = set_up(host(), https_proxy=url, registry_mirrors={"images.example": url})
    assert [mode for text, mode in files.values() if "hunter2" in text] == [0o600] * 3


def test_the_clusters_own_addresses_bypass_the_proxy() -> None:
    setup, _ = set_up(host(), http_proxy="http://p", no_proxy=" .corp ,,localhost")
    direct = setup["environment"]["NO_PROXY"].split(",")
    assert direct[:2] == [".corp", "localhost"] and len(set(direct)) == len(direct)
    assert {"10.244.0.0/16", "10.96.0.0/16", "10.96.255.255", ".cluster.local", "cp1", "192.0.2.1"} <= set(direct)
    assert proxy_environment({"no_proxy": "a", "http_proxy": ""}, ["b"]) == {}


def test_a_new_worker_changes_no_other_nodes_files() -> None:
    worker = host("w1", "192.0.2.2", False)
    assert set_up(host(), http_proxy="http://p") == set_up(host(), worker, http_proxy="http://p")


def test_the_controllers_proxy_does_not_reach_an_ssh_host(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("https_proxy", "http://127.0.0.1:3128")
    assert set_up(host())[0]["environment"] == {}


def test_a_container_leaves_the_kernel_alone_and_reports_its_given_size() -> None:
    node = host(is_container=True, nameservers=["127.0.0.11"], given={"container_cpus": 1, "container_memory": "2Gi"})
    setup, files = set_up(node)
    assert (setup["modules"], setup["sysctls"], setup["swap_off"]) == ([], {}, False)
    assert not [path for path in files if "sysctl" in path or "modules-load" in path]
    assert f"--system-reserved=cpu=3000m,memory={6 * 2**30}" in files["/etc/systemd/system/kubelet.service"][0]
    assert json.loads(files["/etc/stowage/agent.json"][0])["dns_upstream"] == "127.0.0.11"


def test_systemd_expands_nothing_in_the_users_words() -> None:
    (unit,) = node_files.kubelet_files(['--a=5% $HOME "b"\nUser=c']).values()
    assert r' "--a=5%% $$HOME \"b\"\nUser=c"' + "\n" in str(unit.content)
    environment = node_files.proxy_files({"http_proxy": 'a"$b\\'})["/etc/stowage/kubelet-proxy.env"]
    assert environment.content == 'http_proxy="a\\"\\$b\\\\"\n'


def test_containerds_files_are_toml() -> None:
    urls = ["https://b.example", "http://a.example:5000"]
    files = node_files.containerd_files("r/pause:1", True, {"images.example:5000": urls})
    config, mirrors = (tomllib.loads(str(file.content)) for file in files.values())
    assert (config["plugins"]["io.containerd.grpc.v1.cri"]["sandbox_image"], [*mirrors["host"]]) == ("r/pause:1", urls)
    for bad in ({"../a": urls}, {"a": "b.example"}, {"a": None}):
        with pytest.raises(StowageError, match="registry_mirrors"):
            node_files.containerd_files("", True, bad)


@pytest.mark.parametrize("given", [{"profiling": False}, [{"name": "profiling", "value": False}]])
def test_extra_arguments_take_the_versions_form_beside_the_schedulers_file(given: Any) -> None:
    extra = {"scheduler": {"extraArgs": given}, "apiServer": {"certSANs": ["a", "b"]}}
    untouched = json.dumps(extra)
    old, new = (kubeadm_config.cluster_configuration(SETTINGS, each, ["a"], extra, True) for each in (OLD, NEW))
    assert old["scheduler"]["extraArgs"] == {"profiling": "false", "config": DEFAULT_PATH}
    assert new["scheduler"]["extraArgs"] == [{"name": k, "value": v} for k, v in old["scheduler"]["extraArgs"].items()]
    assert (new["apiServer"]["certSANs"], json.dumps(extra)) == (["a", "b"], untouched)


def test_a_slow_clusters_leases_are_longer_unless_the_user_has_set_them(monkeypatch):
    def flags(extra, **options):
        found = kubeadm_config.cluster_configuration(SETTINGS, Version(1, 34, 3), [], extra, False, **options)
        arguments = (found.get(name, {}).get("extraArgs", []) for name in ("controllerManager", "scheduler"))
        return [[each["value"] for each in found] for found in arguments]

    assert flags({}) == [[], []]
    monkeypatch.setattr(kubeadm_config, "stretched", lambda seconds: 3 * seconds)
    assert flags({"scheduler": {"extraArgs": [{"name": "v", "value": "2"}]}}) == [["45s", "30s"], ["2", "45s", "30s"]]
    own = {"controllerManager": {"extraArgs": {"leader-elect-lease-duration": "20s"}}}
    assert flags(own, has_lease_timings=True) == [["20s"], []]


def test_the_api_server_ends_its_watches_unless_it_cannot_or_the_user_has_planned_its_shutdown():
    def flags(minor, **given):
        extra = {"apiServer": {"extraArgs": {name.replace("_", "-"): value for name, value in given.items()}}}
        found = kubeadm_config.cluster_configuration(SETTINGS, Version(1, minor, 0), [], extra if given else {}, False)
        return found["apiServer"].get("extraArgs")

    ours = "shutdown-watch-termination-grace-period"
    assert (flags(26), flags(27, v=2)) == (None, {"v": "2", ours: "10s"})
    assert flags(34) == [{"name": ours, "value": "10s"}]
    assert flags(34, shutdown_delay_duration="25s") == [{"name": "shutdown-delay-duration", "value": "25s"}]


def test_a_worker_is_not_given_the_key_to_the_certificates() -> None:
    worker, peer = (
        kubeadm_config.join_configuration(host(control_plane=kind), NEW, {}, False) for kind in (False, True)
    )
    invitation = {"token": "the-token", "key": "the-key"}
    assert "the-key" not in kubeadm_config.with_invitation(worker, invitation)
    assert (
        yaml.safe_load(kubeadm_config.with_invitation(peer, invitation))["controlPlane"]["certificateKey"] == "the-key"
    )
    assert "the-" not in json.dumps([worker, peer])
    assert [len(each["nodeRegistration"]["taints"]) for each in (worker, peer)] == [0, 1]


def etcd(states: str) -> list[dict[str, Any]]:
    """A member is + if it is healthy, - if it is not, and l if it is a learner."""
    return [
        {"name": f"cp{at}", "addresses": [f"192.0.2.{at}"], "healthy": state != "-", "votes": state != "l"}
        for at, state in enumerate(states)
    ]


@pytest.mark.parametrize("states", ["++", "+++", "-++", "+++-", "--+++", "l+"])
def test_the_first_member_may_go(states: str) -> None:
    members = etcd(states)
    removal.check_quorum("cp0", members[0], members)
    assert removal.etcd_member("cp0", [], members) is members[0]


@pytest.mark.parametrize("states", ["+", "+l", "++-", "++-l", "+++--"])
def test_the_first_member_must_stay(states: str) -> None:
    members = etcd(states)
    with pytest.raises(StowageError, match="quorum"):
        removal.check_quorum("cp0", members[0], members)


def test_a_member_that_never_started_is_found_by_its_address() -> None:
    members = etcd("+-")
    members[1]["name"] = ""
    assert removal.etcd_member("cp1", ["192.0.2.1"], members) is members[1]
    assert removal.etcd_member("w1", ["192.0.2.9"], members) is None


def test_losing_data_is_opt_in() -> None:
    found = {"pods": [], "host_paths": [], "volumes": []}
    assert removal.losses("w1", True, ["a/b has no owner"], found, True) == [
        "This is lost with w1:\n  a/b has no owner"
    ]
    with pytest.raises(StowageError, match=r"a/b has no owner\n.*drain_discard_data=true"):
        removal.losses("w1", True, ["a/b has no owner"], found, False)


def test_what_an_ssh_worker_does_not_use_is_not_read() -> None:
    options = read_options("n", variables(container_load_balancer="haproxy", kubeadm_init_configuration=7))
    assert options == read_options("n", variables())
