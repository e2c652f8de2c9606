"""Near misses of our variables are found, and other people's variables are left alone."""

from __future__ import annotations

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.typos import misspelt
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.variables import _options

KNOWN = _options()


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("scheduler_restor", "scheduler_restore"),
        ("kube_verssion", "kube_version"),
        ("kube_sourse", "kube_source"),
        ("cluster_nmae", "cluster_name"),
        ("scheduler_profile", "scheduler_profiles"),
        ("workers_count", "worker_count"),
        ("kube_service_address", "kube_service_addresses"),
        ("kube_pod_subnets", "kube_pods_subnet"),
        ("KUBE_VERSION", "kube_version"),
        ("controlPlaneCount", "control_plane_count"),
        ("control-plane-count", "control_plane_count"),
        ("controlplane_count", "control_plane_count"),
        ("count_worker", "worker_count"),
        ("countWorkers", "worker_count"),
        ("httpProxy", "http_proxy"),
        ("httpsProxy", "https_proxy"),
        ("http_prxy", "http_proxy"),
        ("stowageNode", "stowage_node"),
        ("stowageNodes", "stowage_nodes"),
        ("stowage_config", "stowage_config_file"),
        ("stowage_confirmed", "stowage_confirm"),
        ("stowage_img", "stowage_image"),
        ("stowage_worker_count", "worker_count"),
    ],
)
def test_a_near_miss_gets_the_name_that_was_meant(name: str, meant: str) -> None:
    assert misspelt([name], KNOWN) == {name: meant}


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(" ".join(KNOWN), id="known"),
        pytest.param("_worker_count __scheduler_plan ansible_version", id="private"),
        pytest.param(
            "stowage stowage_address stowage_ports stowage_roles stowage_state stowage_kube_version", id="set"
        ),
        pytest.param("HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY GOPROXY go_proxy ftp_proxy", id="proxies"),
        pytest.param("ip6 id vip IP", id="short"),
        pytest.param("awx_job_id tower_job_id molecule_file MOLECULE_SCENARIO_NAME", id="runners"),
        pytest.param("kube_vip_version kubeadm_version drain_pod_selector container_manager", id="kubespray"),
        pytest.param("storage_nodes storage_image containerd_env container_gpus", id="real words"),
        pytest.param("container_dev container_image cluster_id docker_group", id="further off"),
        pytest.param("stowage_ stowage_dir stowage_user stowage_version", id="our prefix alone"),
    ],
)
def test_other_names_pass(names: str) -> None:
    assert misspelt(names.split(), KNOWN) == {}


def test_every_slip_of_one_letter_is_found() -> None:
    for name in KNOWN.keys() - {"ip"}:
        cuts = [(name[:at], name[at:]) for at in range(len(name) + 1)]
        slips = {a + end for a, b in cuts for end in (b[1:], f"z{b}", f"z{b[1:]}", b[1:2] + b[:1] + b[2:])}
        assert misspelt(slips, KNOWN).keys() == slips - KNOWN.keys()


def test_odd_names_and_empty_input_pass() -> None:
    assert misspelt(iter(["", "-", "?", "größe", "x" * 1000]), KNOWN) == {}
    assert misspelt([], KNOWN) == misspelt(["stowage_node"], []) == {}
