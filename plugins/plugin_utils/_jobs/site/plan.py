"""From the hosts' facts and the variables to what each host is to do."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ....module_utils._agent.pod_network import PORT as VXLAN_PORT
from ....module_utils._agent.volumes import PROVISIONER
from ....module_utils._base.errors import StowageError
from ..._cluster.cluster_configuration import WHAT, location_in
from ..._cluster.location import DEFAULT_LOCATION
from ..._cluster.settings import Settings, resolve, resolve_version
from ..._providers.docker import network
from ..._providers.docker.cluster import published_api
from ..._run.steps import Steps
from ..._run.target import check_named
from ..._text.certificates import fingerprint
from ..._text.yaml_edit import parse
from ..._version import Version
from . import kubeadm_config, preflight
from . import options as wishes
from .node_options import read_options
from .node_setup import Cluster, node_setup
from .preflight import Host

_AT_CREATION = ("kubeadm_cluster_configuration", "kubeadm_kubelet_configuration", "kubeadm_kube_proxy_configuration")


def surveyed_hosts(steps: Steps) -> list[Host]:
    surveys = {node: steps.survey_of("cluster/survey", node.name) for node in steps.target.nodes}
    if problems := [facts["error"] for facts in surveys.values() if "error" in facts]:
        raise StowageError("\n".join(problems))
    return [Host(node, read_options(node.name, steps.vars_of(node.name)), facts) for node, facts in surveys.items()]


def _lead(hosts: Sequence[Host]) -> Host:
    """The control-plane node that speaks for the cluster, or that will found it."""
    candidates = [host for host in hosts if host.node.control_plane]
    lead = min(candidates, key=lambda host: ("cluster" not in host.facts, not host.is_member, not host.has_begun))
    if lead.is_member and "cluster" not in lead.facts and lead.facts["joined"]:
        raise StowageError(
            f"{lead.node.name} cannot use the API server: {lead.facts.get('api_error', 'it has no admin.conf')}."
        )
    return lead


def _stored_settings(steps: Steps, lead: Host, own: network.Network | None) -> Mapping[str, Any]:
    if lead.has_begun and lead.record["cluster"]["cluster_name"] == steps.target.name:
        return lead.record["cluster"]
    return Settings.from_labels(own.settings) if own else {}


def _certificate_names(steps: Steps, own: network.Network | None) -> list[str]:
    names = ["localhost", "127.0.0.1"]
    if own:
        published = published_api(steps.target.docker, steps.target.name)
        names += [own.api_balancer, *(published[:1] if published and published[0] != "0.0.0.0" else ())]
    return list(dict.fromkeys(names))


def _creation_digest(steps: Steps) -> str:
    return hashlib.sha256(json.dumps([steps.vars[name] for name in _AT_CREATION], sort_keys=True).encode()).hexdigest()


def describe(steps: Steps, hosts: Sequence[Host]) -> tuple[Cluster, Host]:
    """The cluster as it is or is to be, and its lead. Raises with every reason why it cannot be built."""
    target, lead = steps.target, _lead(hosts)
    check_named(lead.node, steps.vars_of(lead.node.name))
    own = network.find(target.docker, target.name) if target.engine else None
    settings = resolve(target.name, steps.vars, target.is_local, _stored_settings(steps, lead, own))
    if own and not lead.has_begun and len(target.control_plane) > 1:
        settings = dataclasses.replace(settings, loadbalancer_apiserver=f"{own.api_balancer}:6443")
    live = lead.facts.get("cluster")
    problems = preflight.problems(hosts, settings, live["nodes"] if live else {})
    if not lead.has_begun and (joined := [host.node.name for host in hosts if host.has_begun]) and not problems:
        problems.append(f"{', '.join(joined)} belong to a cluster of which the inventory lists no control-plane node.")
    if problems:
        raise StowageError("\n".join(problems))
    configuration = parse(live["configuration"], WHAT) if live else None
    chosen = steps.handover.load("version") or (lead.record.get("version") if lead.has_begun else None)
    running = configuration["kubernetesVersion"] if configuration else chosen
    version = resolve_version(target.name, steps.vars, Version.parse(running) if running else None)
    wishes.check_all(
        steps, settings, version, [fingerprint(lead.facts["authority"])] if lead.facts["authority"] else []
    )
    if configuration is None:
        has_file = wishes.first_scheduler_file(steps, version) is not None
        extra = kubeadm_config.overlay(kubeadm_config.LOCAL if own else {}, steps.vars["kubeadm_cluster_configuration"])
        configuration = kubeadm_config.cluster_configuration(
            settings, version, _certificate_names(steps, own), extra, has_file
        )
    return Cluster(settings, version, configuration, hosts, own, wishes.patches(steps)), lead


def _init(steps: Steps, cluster: Cluster, lead: Host) -> dict[str, Any]:
    version, variables = cluster.version, steps.vars_of(lead.node.name)
    in_containers = any(host.facts["is_container"] for host in cluster.hosts)
    config = kubeadm_config.render(
        kubeadm_config.init_configuration(
            lead, version, variables["kubeadm_init_configuration"], bool(cluster.patches)
        ),
        cluster.configuration,
        kubeadm_config.kubelet_configuration(in_containers, steps.vars["kubeadm_kubelet_configuration"]),
        kubeadm_config.proxy_configuration(in_containers, steps.vars["kubeadm_kube_proxy_configuration"]),
    )
    content = wishes.first_scheduler_file(steps, version)
    record = {"change": None, "proved_by": "creation", "persisted": True}
    return {
        "config": config,
        "files": {DEFAULT_LOCATION.on_node: content} if content else {},
        "record": record if content else None,
    }


def make_plan(steps: Steps, cluster: Cluster, lead: Host) -> dict[str, Any]:
    hosts, settings = cluster.hosts, cluster.settings
    nodes = {}
    for host in hosts:
        variables = steps.vars_of(host.node.name)
        setup = node_setup(host, cluster, variables)
        if not host.has_begun:
            setup["record"] |= {"version": str(cluster.version), "created_with": _creation_digest(steps)}
        extra = variables["kubeadm_join_configuration"]
        joins = not host.is_member and host is not lead
        nodes[host.node.name] = {
            "name": host.name,
            "address": host.address,
            "member": host.is_member,
            "architecture": host.facts["architecture"],
            "payloads": host.facts["payloads"],
            "setup": setup,
            "join": kubeadm_config.join_configuration(host, cluster.version, extra, bool(cluster.patches))
            if joins
            else None,
            "marks": {"labels": host.options.labels, "taints": host.options.taints},
            "reach": [
                (other.node.name, other.address, port, protocol)
                for other, port, protocol in preflight.ports_to_reach(host, hosts, settings)
            ],
            "echo": {"address": host.address, "port": VXLAN_PORT} if preflight.echoes(host, settings) else None,
        }
    if (
        lead.is_member
        and any(steps.vars.given(name) for name in _AT_CREATION)
        and lead.record["created_with"] != _creation_digest(steps)
    ):
        steps.warn(
            f"{', '.join(_AT_CREATION)} apply when a cluster is created. "
            "They have changed since, and that has no effect."
        )
    location = location_in(kubeadm_config.render(cluster.configuration))[0]
    manifests = wishes.network_manifests(steps)
    local = cluster.network is not None
    return {
        "settings": settings.to_data(),
        "version": str(cluster.version),
        "lead": lead.node.name,
        "init": None if lead.is_member else _init(steps, cluster, lead),
        "nodes": nodes,
        "scheduler_file": location and location.on_node,
        "addons": {
            "agent_reads": ["nodes", *(("persistentvolumeclaims", "persistentvolumes", "services") if local else ())],
            "provisioner": PROVISIONER if local and steps.vars["container_storage_class"] else None,
            "manifests": manifests,
        },
        "has_network": settings.kube_network_plugin == "builtin" or bool(manifests),
        "dns": {"server": settings.dns_address, "name": f"kubernetes.default.svc.{cluster.dns_domain}"},
    }
