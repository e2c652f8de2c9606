"""What an upgrade is to do on each node."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._base.errors import StowageError
from ....module_utils._host.payload import Images
from ....module_utils._maintenance.addons import AddonFacts
from ....module_utils._maintenance.nodes import Overview
from ....module_utils._maintenance.progress import Progress, toward
from ....module_utils._maintenance.upgrade import KubeadmOptions, UpgradeFacts
from ..._cluster import cluster_configuration, compatibility, election
from ..._cluster.cluster_configuration import ClusterConfiguration, render
from ..._cluster.fitness import manifest_problem
from ..._cluster.images import kubernetes_version, pause_image, proxy_environment
from ..._cluster.nodes import data_loss, node_name
from ..._cluster.scheduler_file import shared_location
from ..._cluster.view import View
from ..._providers.sources.built import COREDNS_TAG, ETCD_TAG, check_version
from ..._releases import release
from ..._version import Version
from . import addons, refusals, requirements, resumption
from .node import UpgradeNode


@dataclasses.dataclass(frozen=True)
class Options:
    version: Version
    #: These two are None where the user leaves them to what the nodes have.
    source: str | None
    patches: dict[str, str] | None
    extra_plugins: Collection[str]
    has_etcd_snapshot: bool
    discard_data: bool
    skipped_addons: Collection[str]
    batch_size: int
    #: Each host's proxy variables.
    proxies: Mapping[str, Mapping[str, str | None]]


class SchedulerCheck(NamedTuple):
    image: str
    flags: list[str]
    mounts: list[list[str]]


@dataclasses.dataclass(frozen=True)
class NodePlan:
    node: UpgradeNode
    #: What earlier runs of this upgrade have done there.
    progress: Progress
    kubeadm: KubeadmOptions
    #: On a control-plane node, the configuration from which kubeadm would write the present manifests.
    regenerate: str | None
    images: Images
    scheduler_check: SchedulerCheck | None


@dataclasses.dataclass(frozen=True)
class Plan:
    version: Version
    oldest: Version
    has_begun: bool
    #: An earlier run has not come as far as the proof.
    is_unfinished: bool
    first_snapshot: resumption.Snapshot | None
    source: str
    #: The host that does what concerns the whole cluster, and the one that runs `kubeadm upgrade apply`.
    operator: str
    first: str | None
    batches: list[list[str]]
    evicts: bool
    has_stacked_etcd: bool
    had_dns: bool
    old_configuration: str
    new_configuration: str
    profiles: list[str]
    skipped_addons: list[str]
    warnings: list[str]
    #: What the drains would lose, which the user has allowed.
    discarded: list[str]

    def is_due(self, host: str) -> bool:
        return any(host in batch for batch in self.batches)


def _source(given: str | None, first: UpgradeNode, configuration: ClusterConfiguration, version: Version) -> str:
    record, etcd = first.facts["record"], configuration.get("etcd", {})
    kind = given or (record["cluster"]["kube_source"] if record else "upstream")
    etcd_tag = ETCD_TAG if "external" in etcd else etcd.get("local", {}).get("imageTag")
    if kind == "built" and (etcd_tag, configuration.get("dns", {}).get("imageTag")) != (ETCD_TAG, COREDNS_TAG):
        raise StowageError(
            "kube_source=built has only its own, older etcd and CoreDNS, and this cluster runs others. Use upstream."
        )
    if kind == "built":
        check_version(version)
    return kind


def _image_names(configuration: ClusterConfiguration, version: Version) -> str:
    """Only what decides the images' names: the new kubeadm need not read the rest of an old document."""

    def naming(section: Mapping[str, str] | None) -> dict[str, str]:
        return {key: value for key, value in (section or {}).items() if key in ("imageRepository", "imageTag")}

    kept = {key: value for key, value in configuration.items() if key in ("apiVersion", "kind", "imageRepository")}
    etcd = configuration.get("etcd", {})
    etcd = {"local": naming(etcd["local"])} if etcd.get("local") else etcd
    return render({**kept, "kubernetesVersion": f"v{version}", "dns": naming(configuration.get("dns")), "etcd": etcd})


def _kubeadm_options(node: UpgradeNode, skipped: Collection[str], options: Options) -> KubeadmOptions:
    version, checks = options.version, ["CoreDNSUnsupportedPlugins", "CoreDNSMigration"] if "coredns" in skipped else []
    if compatibility.is_cgroup_refused(node.facts["cgroup"], version):  # Its kubelet has been told to allow it.
        checks.append("SystemVerification")
    return KubeadmOptions(
        patches=node.facts["patches"] if options.patches is None else options.patches,
        proxies=node.proxies,
        skipped_phases=addons.phases_to_skip(skipped, version),
        ignored_checks=checks,
        timeouts=cluster_configuration.timeouts() if release(version).kubeadm_api != "v1beta3" else {},
    )


def _node_plan(
    node: UpgradeNode,
    view: View | None,
    progress: Progress,
    configuration: ClusterConfiguration,
    plan: Plan,
    options: Options,
) -> NodePlan:
    record, regenerate, check = node.facts["record"], None, None
    if versions := node.versions:
        start = {"apiVersion": configuration["apiVersion"], "kind": "InitConfiguration"}
        registration = {"name": node.name, "criSocket": node.facts["runtime"]["endpoint"]}
        own = {"localAPIEndpoint": node.api_endpoint, "nodeRegistration": registration}
        regenerate = render({**start, **own}, {**configuration, "kubernetesVersion": f"v{min(versions)}"})
    if view and view.location:
        image = f"{configuration.get('imageRepository', 'registry.k8s.io')}/kube-scheduler:v{options.version}"
        check = SchedulerCheck(image, view.manifest.flags, [list(mount) for mount in view.manifest.host_mounts])
    images = Images(
        configuration=_image_names(configuration, options.version),
        extra=[pause_image(record["cluster"]["kube_image_repo"])] if record else [],
        control_plane=node.control_plane,
        pull=plan.source != "built",
        environment=proxy_environment(options.proxies[node.host], []),
    )
    return NodePlan(node, progress, _kubeadm_options(node, plan.skipped_addons, options), regenerate, images, check)


def _containerd(runtime: str) -> str:
    return runtime.removeprefix("containerd://") if runtime.startswith("containerd://") else ""


def batches(control_plane: Sequence[str], workers: Sequence[str], size: int) -> list[list[str]]:
    return [[host] for host in control_plane] + [list(workers[at : at + size]) for at in range(0, len(workers), size)]


def plan_upgrade(
    surveys: Mapping[str, UpgradeFacts],
    views: Sequence[View],
    overview: Overview,
    present: AddonFacts,
    options: Options,
) -> tuple[Plan, list[NodePlan]]:
    version, listed, view_of = options.version, overview["nodes"], {view.host: view for view in views}
    nodes = [UpgradeNode(host, node_name(facts, host), host in view_of, facts) for host, facts in surveys.items()]
    running = {each for node in nodes for each in node.versions}
    kubelets = {name: Version.parse(found["kubelet"]) for name, found in listed.items()}
    problems = [
        *refusals.version_problems(running, kubelets.values(), version),
        *refusals.node_problems(nodes, overview, version),
        *(manifest_problem(view) for view in views if view.manifest_problem),
    ]
    if problems:
        raise StowageError("\n".join(problems))
    progress = {node.host: toward(str(version), node.facts["progress"]) for node in nodes}
    cut_off = [n for n in nodes if listed[n.name]["draining"] or progress[n.host].get("kubeadm") == "started"]
    todo = [n for n in nodes if kubelets[n.name] != version or n.versions - {version} or n in cut_off]
    # Only a run of ours has checked the edits and made the backups. A node that was upgraded by hand shows neither.
    has_begun = not todo or (version in running and all(progress.values()))
    earlier = [each for each in progress.values() if each and has_begun]
    stored = cluster_configuration.read(views[0].configuration)
    kind = _source(options.source, nodes[0], stored, version)
    containerds = {node.host: _containerd(listed[node.name]["runtime"]) for node in todo}
    # A run that goes on must not wipe what the first one was told to keep.
    asked = [*options.skipped_addons, *(name for each in earlier for name in each.get("skipped_addons", []))]
    skipped = addons.left_alone(present, stored, asked)
    for node in todo:
        patches = _kubeadm_options(node, skipped, options)["patches"]
        problems += requirements.node_problems(node, containerds[node.host], present, patches, kind, version)
        if node.control_plane and overview["etcd"]:
            wanted = compatibility.expected_etcd(stored, version)
            problems += requirements.etcd_problems(overview["etcd"], stored, patches, wanted)
    if todo:
        problems += requirements.cluster_problems(stored, present, skipped, version)
    if any(node.control_plane for node in todo):
        problems += addons.problems(present, skipped, version)
    if not has_begun:
        problems += refusals.scheduler_problems(views, version, options.extra_plugins)
        if overview["etcd"] is None and not options.has_etcd_snapshot:
            problems.append(
                "etcd is external, so Stowage cannot back it up. Take a snapshot, then set "
                "upgrade_etcd_snapshot_taken=true."
            )
    evicts = len(listed) > 1  # A lone node's pods have nowhere to go.
    at_risk = [line for node in todo for line in overview["at_risk"].get(node.name, [])]
    if at_risk and evicts and not options.discard_data:
        problems.append(data_loss(at_risk))
    if problems := problems or (election.lease_problems(views, restarts=True) if todo else []):
        raise StowageError("\n".join(dict.fromkeys(problems)))

    old = new = views[0].configuration
    if any(view.location for view in views):
        new = cluster_configuration.pointed_at(old, shared_location(views))
    configuration = cluster_configuration.read(new)
    # Where an earlier run stopped comes first.
    todo.sort(key=lambda node: not (node in cut_off or version in node.versions))
    control_plane, workers = ([node.host for node in todo if node.control_plane == wanted] for wanted in (True, False))
    # `upgrade node` installs the version that kubeadm-config names, which only `upgrade apply` changes.
    is_applied = kubernetes_version(stored.get("kubernetesVersion", ""), None) == version
    was_ready = "coredns" in present["installed"] and any(node.facts["progress"].get("had_dns") for node in nodes)
    oldest = min([*running, *kubelets.values()])
    tries = {node.host: resumption.earlier_try(node, oldest, version) for node in nodes}
    plan = Plan(
        version=version,
        oldest=oldest,
        has_begun=has_begun,
        is_unfinished=bool(earlier),
        first_snapshot=resumption.first_snapshot(nodes, tries, running),
        source=kind,
        operator=views[0].host,
        first=control_plane[0] if control_plane and (len(control_plane) == len(views) or not is_applied) else None,
        batches=batches(control_plane, workers, options.batch_size),
        evicts=evicts,
        has_stacked_etcd=overview["etcd"] is not None,
        had_dns=overview["dns_ready"] or was_ready,
        skipped_addons=skipped,
        warnings=[*compatibility.warnings(containerds, version), *addons.warnings(present, skipped if todo else ())],
        discarded=sorted(at_risk) if evicts else [],
        old_configuration=old,
        new_configuration=new,
        profiles=views[0].profiles or ["default-scheduler"],
    )
    return plan, [
        _node_plan(node, view_of.get(node.host), tries[node.host], configuration, plan, options) for node in nodes
    ]
