"""What an upgrade is to do on each node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils._base.errors import StowageError
from ..._cluster import cluster_configuration
from ..._cluster.fitness import manifest_problem
from ..._cluster.view import View
from ..._providers.sources.built import COREDNS_TAG, ETCD_TAG
from ..._run.steps import Steps
from ..._text.yaml_edit import parse
from ..._version import Version
from ..remove_node import plan as removal
from ..scheduler import planner
from ..site import options as wishes
from ..site.kubeadm_config import render
from ..site.node_setup import pause_image, proxy_environment
from . import refusals
from .node import UpgradeNode


def _source(steps: Steps, nodes: Sequence[UpgradeNode], configuration: Mapping[str, Any]) -> str:
    record = nodes[0].facts["record"]
    kind = str(steps.vars.given("kube_source") or (record["cluster"]["kube_source"] if record else "upstream"))
    etcd = configuration.get("etcd", {})
    tags = (
        etcd.get("local", {}).get("imageTag") if "external" not in etcd else ETCD_TAG,
        configuration.get("dns", {}).get("imageTag"),
    )
    if kind == "built" and tags != (ETCD_TAG, COREDNS_TAG):
        raise StowageError(
            "kube_source=built has only its own, older etcd and CoreDNS, and this cluster runs others. Use upstream."
        )
    return kind


def _scheduler_check(view: View, configuration: Mapping[str, Any], version: Version) -> dict[str, Any] | None:
    if not view.location:
        return None
    image = f"{configuration.get('imageRepository', 'registry.k8s.io')}/kube-scheduler:v{version}"
    return {"image": image, "flags": view.manifest.flags, "mounts": view.manifest.host_mounts}


def _node_plan(
    steps: Steps, node: UpgradeNode, configuration: dict[str, Any], kind: str, version: Version
) -> dict[str, Any]:
    variables, record = steps.vars_of(node.host), node.facts["record"]
    # Only what decides the images' names: the new kubeadm need not read the rest of an old document.
    names: dict[str, Any] = {key: configuration[key] for key in ("kind", "imageRepository") if key in configuration}
    pick = ("imageRepository", "imageTag")
    local = configuration.get("etcd", {}).get("local")
    names |= {
        "apiVersion": configuration["apiVersion"],
        "kubernetesVersion": f"v{version}",
        "dns": {key: value for key, value in (configuration.get("dns") or {}).items() if key in pick},
        "etcd": {"local": {key: value for key, value in local.items() if key in pick}}
        if local
        else configuration.get("etcd", {}),
    }
    start = {"apiVersion": configuration["apiVersion"], "kind": "InitConfiguration"}
    start |= {"localAPIEndpoint": node.api_endpoint, "nodeRegistration": {"name": node.name}}
    given = {name: content.decode() for name, content in wishes.patches(steps).items()}
    return {
        "name": node.name,
        "method": node.facts["method"],
        "architecture": node.facts["architecture"],
        "payloads": node.facts["payloads"],
        "files": node.facts["files"],
        "proxies": node.proxies,
        "patches": given if steps.vars.given("kubeadm_patches_dir") else node.facts["patches"],
        "regenerate": render(start, {**configuration, "kubernetesVersion": f"v{min(node.versions)}"})
        if node.versions
        else None,
        "images": {
            "configuration": render(names),
            "extra": [pause_image(record["cluster"]["kube_image_repo"])] if record else [],
            "control_plane": node.control_plane,
            "pull": kind != "built",
            "environment": proxy_environment({n: variables[n] for n in ("http_proxy", "https_proxy", "no_proxy")}, []),
        },
    }


def batches(control_plane: Sequence[str], workers: Sequence[str], size: int) -> list[list[str]]:
    return [[host] for host in control_plane] + [list(workers[at : at + size]) for at in range(0, len(workers), size)]


def make_plan(
    steps: Steps, nodes: Sequence[UpgradeNode], views: Sequence[View], overview: Mapping[str, Any]
) -> dict[str, Any]:
    version, listed = Version.parse(steps.vars["kube_version"]), overview["nodes"]
    running = {each for node in nodes for each in node.versions}
    kubelets = {name: Version.parse(found["kubelet"]) for name, found in listed.items()}
    problems = [
        *refusals.version_problems(running, kubelets.values(), version),
        *refusals.node_problems(nodes, overview, version),
    ]
    problems += [manifest_problem(view) for view in views if view.manifest_problem]
    if problems:
        raise StowageError("\n".join(problems))
    todo = [n for n in nodes if kubelets[n.name] != version or listed[n.name]["draining"] or n.versions - {version}]
    # Only a run of ours has weighed the edits and made the backups. A node that somebody upgraded by hand shows
    # neither.
    begun = not todo or (version in running and all(node.facts["backed_up_for"] == str(version) for node in nodes))
    if not begun:
        problems += refusals.scheduler_problems(views, version, steps.vars["scheduler_extra_plugins"])
        if overview["etcd"] is None and not steps.vars["upgrade_etcd_snapshot_taken"]:
            problems.append(
                "etcd is external, so Stowage cannot back it up. Take a snapshot, then set "
                "upgrade_etcd_snapshot_taken=true."
            )
    try:
        at_risk = [line for node in todo for line in overview["at_risk"].get(node.name, [])] if len(listed) > 1 else []
        removal.check_data(at_risk, steps.vars["drain_discard_data"])
    except StowageError as error:
        problems.append(str(error))
    if problems:
        raise StowageError("\n".join(dict.fromkeys(problems)))

    old = new = views[0].cluster["configuration"]
    if any(view.location for view in views):
        new = cluster_configuration.pointed_at(old, planner.shared_location(views))
    configuration = parse(new, cluster_configuration.WHAT)
    kind = _source(steps, nodes, configuration)
    plans = {node.host: _node_plan(steps, node, configuration, kind, version) for node in nodes}
    for view in views:
        plans[view.host]["scheduler_check"] = _scheduler_check(view, configuration, version)
    # Where an earlier run stopped comes first.
    todo.sort(key=lambda node: not (listed[node.name]["draining"] or version in node.versions))
    control_plane, workers = ([node.host for node in todo if node.control_plane == wanted] for wanted in (True, False))
    return {
        "nodes": plans,
        "version": str(version),
        "from": str(min([*running, *kubelets.values()])),
        "begun": begun,
        "source": kind,
        "operator": views[0].host,
        "first": control_plane[0] if len(control_plane) == len(views) else None,
        "batches": batches(control_plane, workers, steps.vars.at_least("upgrade_batch_size", 1)),
        "evict": len(listed) > 1,  # A lone node's pods have nowhere to go.
        "stacked_etcd": overview["etcd"] is not None,
        "old_configuration": old,
        "new_configuration": new,
        "profiles": views[0].profiles or ["default-scheduler"],
    }
