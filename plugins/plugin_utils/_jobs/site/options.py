"""The variables of a build, read and checked in one place."""

from __future__ import annotations

import hashlib
import json

from ....module_utils._base.errors import StowageError
from ..._cluster import policy_flags
from ..._cluster.cluster_configuration import extra_arguments
from ..._cluster.probe_pod import read_probe
from ..._cluster.routes import check_profiles, read_entries
from ..._cluster.scheduler_file import DEFAULT_PROFILE
from ..._cluster.settings import Settings
from ..._profiles.merge import DesiredConfig, NodeConfig, Outcome, desired_config, reconcile
from ..._providers.kubeconfig import ClusterFolder, UserKubeconfig, context_name
from ..._releases import policy_apis
from ..._run.context import Context
from ..._version import Version
from .._shared.inputs import read_desired_config, read_patches
from . import kubeadm_config, node_files
from .plan import Options
from .requirements import setting_problems

AT_CREATION = ("kubeadm_cluster_configuration", "kubeadm_kubelet_configuration", "kubeadm_kube_proxy_configuration")
_KUBEADM_FLAGS = ("--kubeconfig=/etc/kubernetes/scheduler.conf", "--leader-elect=true")


def _first_scheduler_file(run: Context, version: Version, desired: DesiredConfig) -> Outcome:
    arguments = (run.vars["kubeadm_cluster_configuration"].get("scheduler") or {}).get("extraArgs") or {}
    flags = [*_KUBEADM_FLAGS, *(f"--{name}={value}" for name, value in extra_arguments(arguments))]
    if any(word.startswith("--config=") for word in flags):
        raise StowageError(
            "kubeadm_cluster_configuration sets the scheduler's --config. Use scheduler_config_file for that."
        )
    node = NodeConfig("a new node", None, flags, version)
    return reconcile([node], desired, extra_plugins=run.vars["scheduler_extra_plugins"])[node.name]


def _network_manifest(run: Context, name: str) -> str:
    try:
        return run.controller_file(name).read_text()
    except (OSError, UnicodeDecodeError) as error:
        raise StowageError(f"{name} of kube_network_manifests cannot be read on the controller: {error}.") from error


def check_credentials(run: Context, authority: str | None) -> None:
    """AUTHORITY is the fingerprint of the cluster's CA, if it has one yet."""
    target, authorities = run.target, [authority] if authority else []
    folder = ClusterFolder(target.folder, target.name)
    advice = "If that cluster is gone, run destroy.yml or remove them yourself. Otherwise choose another"
    if folder.is_anothers(authorities):
        raise StowageError(
            f"{folder.kubeconfig} holds the credentials of another cluster. {advice} cluster_name or cluster_dir."
        )
    if run.vars["kubeconfig_merge"]:
        for path in UserKubeconfig(target.name, folder.kubeconfig).anothers(authorities):
            raise StowageError(
                f"{path} has entries named {context_name(target.name)} for another cluster. {advice} cluster_name, "
                "or set kubeconfig_merge=false."
            )


def _has_routes(run: Context, version: Version, profiles: list[str] | None) -> bool:
    """It refuses now what the scheduler's role would refuse after the build. PROFILES are those of a new cluster."""
    read_probe(run.vars)
    routes = read_entries(run.vars["scheduler_routes"]).present
    if not routes or run.vars["scheduler_restore"] or run.vars["scheduler_uninstall"]:
        return False
    if not policy_apis(version):
        raise StowageError(policy_flags.refusal((), version))
    if profiles is not None:
        check_profiles(routes, profiles)
    return True


def read_cluster_options(run: Context, settings: Settings, version: Version, is_new: bool) -> Options:
    run.vars.check("cluster", "scheduler")
    cluster, kubelet, proxy = at_creation = [run.vars[name] for name in AT_CREATION]
    whole, patches = kubeadm_config.cluster_configuration(settings, version, [], cluster, False), read_patches(run)
    # What applies only at creation may name what a later upgrade has removed.
    others = dict(zip(AT_CREATION[1:], (kubelet, proxy), strict=True))
    if problems := list(setting_problems(whole if is_new else {}, others if is_new else {}, patches, version)):
        raise StowageError("\n".join(problems))
    node_files.containerd_files("", False, run.vars["registry_mirrors"])
    desired = read_desired_config(run) or desired_config([DEFAULT_PROFILE])
    first = _first_scheduler_file(run, version, desired)
    return Options(
        settings=settings,
        version=version,
        cluster_configuration=cluster,
        kubelet_configuration=kubelet,
        proxy_configuration=proxy,
        creation_digest=hashlib.sha256(json.dumps(at_creation, sort_keys=True).encode()).hexdigest(),
        scheduler_file=first.content,
        patches=patches,
        network_manifests={name: _network_manifest(run, name) for name in run.vars["kube_network_manifests"]},
        has_storage_class=bool(run.target.engine) and run.vars["container_storage_class"],
        has_routes=_has_routes(run, version, first.profile_names if is_new else None),
        has_lease_timings=any(setting[0] == "leaderElection" for setting in desired.settings),
    )
