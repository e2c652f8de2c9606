"""What `site` checks of the version, before it changes a host or makes a container."""

import dataclasses
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import kubelet
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster import compatibility
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.settings import resolve_version
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs._shared.inputs import read_patches
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site import kubeadm_config, preflight, requirements
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker import network
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.variables import role_options
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from cluster_facts import SETTINGS, host, variables

NEW = Version(1, 35, 1)
BUILT = dataclasses.replace(SETTINGS, kube_source="built")
GONE = "PodDisruptionConditions"


def test_each_source_has_its_own_default_and_the_manual_names_both():
    built, upstream = (resolve_version(each, variables(), None) for each in (BUILT, SETTINGS))
    assert built == (1, 34, 3) and upstream >= (1, 35)
    assert all(str(each) in role_options("cluster")["kube_version"]["description"] for each in (built, upstream))


def test_built_refuses_a_version_that_its_etcd_cannot_serve():
    assert resolve_version(BUILT, variables(kube_version="1.35.1"), None) == NEW
    for version in ("1.36.0", "1.40.0"):
        with pytest.raises(StowageError, match=r"only etcd 3\.5\.16.*kube_source=upstream"):
            resolve_version(BUILT, variables(kube_version=version), None)


def problems(new, lead=None, version=NEW, kubelet=None):
    cluster = SimpleNamespace(version=version, patches={}, kubelet_configuration=kubelet or {}, init_configuration={})
    return "\n".join(requirements.host_problems(new, lead or host("lead"), cluster))


def test_cgroup_v1_needs_an_older_version_or_a_kubelet_that_allows_it():
    old = host(cgroup=1)
    assert "cp1 uses cgroup v1" in problems(old)
    assert problems(host()) == problems(old, version=Version(1, 34, 9)) == ""
    assert problems(old, kubelet={"failCgroupV1": False}) == ""
    for each, ignored in ((old, ["SystemVerification"]), (host(), [])):
        document = kubeadm_config.init_configuration(each, NEW, {}, False)
        assert document["nodeRegistration"]["ignorePreflightErrors"] == ignored


def test_a_node_that_joins_gets_the_running_clusters_setting():
    allowing, strict = (host(cluster={"kubelet_configuration": text}) for text in ("failCgroupV1: false", ""))
    assert problems(host(cgroup=1), allowing) == ""
    assert "cgroup v1" in problems(host(cgroup=1), strict, kubelet={"failCgroupV1": False})


def test_a_hosts_own_flags_gates_and_containerd_are_checked():
    registration = {"nodeRegistration": {"kubeletExtraArgs": {"feature-gates": f"{GONE}=true"}}}
    given = {"kubelet_extra_args": ["--pod-infra-container-image=a"], "kubeadm_join_configuration": registration}
    found = problems(host(given=given, containerd="1.5.9"))
    assert "kubelet_extra_args sets --pod-infra-container-image, which 1.35 removed" in found
    assert f"kubeadm_join_configuration sets the feature gate {GONE}, which 1.34 removed" in found
    assert "cp1 has containerd 1.5.9" in found
    assert "without ctr" in preflight.problems([host(missing=["ctr"])], SETTINGS, {})[0]


def test_a_drop_in_that_an_earlier_installation_left_is_checked(monkeypatch, tmp_path):
    (tmp_path / "kubelet").write_text("KUBELET_EXTRA_ARGS=--pod-infra-container-image=a")
    (tmp_path / "10-old.conf").write_text(f"[Service]\nEnvironmentFile=-{tmp_path}/kubelet\n")
    replaced = f"# /etc/systemd/system/kubelet.service\nEnvironmentFile={tmp_path}/unused\n"
    (tmp_path / "unused").write_text(f"A=--feature-gates={GONE}=true")
    monkeypatch.setattr(kubelet, "_DROP_INS", (tmp_path,))
    monkeypatch.setattr(kubelet, "attempt", lambda _: (0, replaced, ""))
    (found,) = problems(host(kubelet_flags=kubelet.drop_in_flags())).splitlines()
    assert found.startswith(f"cp1: {tmp_path}/kubelet sets --pod-infra-container-image")


def test_the_flags_of_a_new_clusters_patches_are_checked():
    patches = {
        f"{name}.yaml": f"spec: {{containers: [{{name: {name}, args: [--cloud-config, --experimental-a]}}]}}".encode()
        for name in ("kube-apiserver", "etcd")
    }
    server, etcd = requirements.setting_problems({"etcd": {}}, {}, patches, Version(1, 37, 0))
    assert "kube-apiserver.yaml sets --cloud-config" in server and "etcd.yaml gives etcd --experimental-a" in etcd
    # A running cluster's etcd may be pinned.
    assert list(requirements.setting_problems({}, {}, patches, Version(1, 37, 0))) == [server]


def test_the_clusters_settings_are_checked():
    own = {"apiServer": {"extraArgs": {"feature-gates": f"{GONE}=true"}}, "etcd": {"local": {"imageTag": "3.5.16-0"}}}
    others = {"kubeadm_kubelet_configuration": {"featureGates": {GONE: True}}}
    found = list(requirements.setting_problems(own, others, {"a.yaml": f"{GONE}: true".encode()}, Version(1, 36, 0)))
    assert [problem.split()[:2] for problem in found] == [
        ["kubeadm_cluster_configuration", "sets"],
        ["kubeadm_cluster_configuration", "holds"],
        ["kubeadm_kubelet_configuration", "sets"],
        ["The", "patch"],
    ]
    assert not list(requirements.setting_problems(own, others, {}, Version(1, 33, 4)))


def test_an_old_containerd_and_an_unknown_version_are_warned_of():
    old, unknown = compatibility.warnings({"a": "1.7.24", "b": "9.0.0", "c": ""}, Version(1, 60, 0))
    assert old.endswith(": a.") and "was not checked" in unknown


@pytest.mark.parametrize(
    ("docker", "has_outsiders", "is_opened"),
    [("28.2.2", True, True), ("29.0.0", True, True), ("28.2.2", False, False), ("27.5.1", True, False)],
)
def test_dockers_protection_is_lifted_only_for_outside_workers(monkeypatch, tmp_path, docker, has_outsiders, is_opened):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    engine = mock.MagicMock(info={"ServerVersion": docker})
    made = network.create(engine, "dev", network.IPv4Network("192.0.2.0/24"), [], {}, has_outsiders)
    mode = {"com.docker.network.bridge.gateway_mode_ipv4": "nat-unprotected"}
    assert engine.api.create_network.call_args.kwargs["options"] == (mode if is_opened else {})
    assert network.keeps_outsiders_out(engine, made) == (docker > "28" and not has_outsiders)


def test_a_locked_gate_is_found_though_another_component_has_the_right_value():
    texts = {"here": "--feature-gates=NodeSwap=false --feature-gates=NodeSwap=true"}
    assert "NodeSwap=false" in next(compatibility.gate_problems(texts, Version(1, 34, 3)))


@pytest.mark.parametrize(("on", "off"), [("y", "n"), ("Y", "N"), ("Yes", "No"), ("on", "OFF"), ("True", "false")])
def test_a_gate_is_read_in_each_spelling_that_yaml_has(on, off):
    def problems(line):
        return list(compatibility.gate_problems({"here": f"featureGates:\n  {line}\n"}, Version(1, 34, 3)))

    assert problems(f"{GONE}: {on}") and problems(f"NodeSwap: {off}")
    assert not problems(f"NodeSwap: {on}")
    assert compatibility.allows_cgroup_v1(f"failCgroupV1: {off}")
    assert not compatibility.allows_cgroup_v1(f"failCgroupV1: {on}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_nodes_get_patches_in_utf_8_since_kubeadm_splits_documents_before_it_decodes(tmp_path, encoding):
    text = "metadata: {labels: {a: b}}\n---\nmetadata: {annotations: {owner: Zoë}}\n"
    (tmp_path / "etcd.yaml").write_text(text, encoding)
    run = SimpleNamespace(vars={"kubeadm_patches_dir": tmp_path}, controller_file=Path)
    assert read_patches(run) == {"etcd.yaml": text.encode()}
