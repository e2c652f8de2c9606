"""The variables of a build that need files or judgement, read and checked in one place."""

from __future__ import annotations

import base64
from collections.abc import Collection
from typing import Any

from ....module_utils._base.errors import StowageError
from ..._cluster.settings import Settings
from ..._profiles.merge import NodeConfig, desired_config, reconcile
from ..._providers.kubeconfig import ClusterFolder, UserKubeconfig, context_name
from ..._run.steps import Steps
from ..._version import Version
from .._shared.survey import read_desired_config
from ..scheduler.planner import DEFAULT_PROFILE
from . import kubeadm_config, node_files
from .node_setup import read_patches

_KUBEADM_FLAGS = ("--kubeconfig=/etc/kubernetes/scheduler.conf", "--leader-elect=true")


def first_scheduler_file(steps: Steps, version: Version) -> str | None:
    """The file that a new cluster's scheduler starts with, in base64, or None if it needs none."""
    arguments: Any = (steps.vars["kubeadm_cluster_configuration"].get("scheduler") or {}).get("extraArgs") or {}
    pairs = (
        arguments.items()
        if isinstance(arguments, dict)
        else [(each.get("name"), each.get("value")) for each in arguments]
    )
    flags = [*_KUBEADM_FLAGS, *(f"--{name}={value}" for name, value in pairs)]
    if any(word.startswith("--config=") for word in flags):
        raise StowageError(
            "kubeadm_cluster_configuration sets the scheduler's --config. Use scheduler_config_file for that."
        )
    wish = read_desired_config(steps) or desired_config([DEFAULT_PROFILE])
    node = NodeConfig("a new node", None, flags, version)
    content = reconcile([node], wish, extra_plugins=steps.vars["scheduler_extra_plugins"])[node.name].content
    return None if content is None else base64.b64encode(content).decode()


def patches(steps: Steps) -> dict[str, bytes]:
    folder = steps.vars["kubeadm_patches_dir"]
    return read_patches(steps.controller_file(folder) if folder else None)


def network_manifests(steps: Steps) -> dict[str, str]:
    found = {}
    for name in steps.vars["kube_network_manifests"]:
        try:
            found[name] = steps.controller_file(name).read_text()
        except (OSError, UnicodeDecodeError) as error:
            raise StowageError(
                f"{name} of kube_network_manifests cannot be read on the controller: {error}."
            ) from error
    return found


def check_credentials(steps: Steps, authorities: Collection[str | None]) -> None:
    """AUTHORITIES holds the cluster's CA, if it has one yet."""
    target = steps.target
    folder = ClusterFolder(target.folder, target.name)
    advice = "If that cluster is gone, run destroy.yml or remove them yourself. Otherwise choose another"
    if folder.is_anothers(authorities):
        raise StowageError(
            f"{folder.kubeconfig} holds the credentials of another cluster. {advice} cluster_name or cluster_dir."
        )
    if steps.vars["kubeconfig_merge"]:
        for path in UserKubeconfig(target.name, folder.kubeconfig).anothers(authorities):
            raise StowageError(
                f"{path} has entries named {context_name(target.name)} for another cluster. {advice} cluster_name, "
                "or set kubeconfig_merge=false."
            )


def check_all(steps: Steps, settings: Settings, version: Version, authorities: Collection[str | None]) -> None:
    steps.vars.check("cluster", "scheduler")
    kubeadm_config.cluster_configuration(settings, version, [], steps.vars["kubeadm_cluster_configuration"], False)
    first_scheduler_file(steps, version)
    patches(steps)
    network_manifests(steps)
    node_files.containerd_files("", False, steps.vars["registry_mirrors"])
    check_credentials(steps, authorities)
