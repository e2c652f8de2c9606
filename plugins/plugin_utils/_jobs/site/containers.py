"""The steps that supply container nodes."""

from __future__ import annotations

from ....module_utils._base.errors import StowageError
from ....module_utils._host.tunnel import own_networks
from ..._cluster.settings import resolve_version
from ..._providers.docker import images
from ..._providers.docker.cluster import authority, balancer_name, point_balancer, start_all
from ..._providers.docker.members import kube_version
from ..._providers.sources import built
from ..._run.context import Context
from ..._run.job import SKIPPED, Job, Result
from ..._text.names import count
from ..._version import Version
from .._shared.delivery import source_of
from .node_options import read_options
from .options import check_credentials, read_cluster_options
from .preflight import size_problems
from .provision import Provision
from .requirements import cgroup_problems, kubelet_problems, kubelet_settings
from .state import Containers
from .tunnel_steps import is_wanted, read_tunnel

job = Job(Containers)


@job.step("Nothing was changed.")
def survey(run: Context, state: Containers) -> None:
    """So that a new cluster's ranges stay clear of the machines that are to join it through a tunnel."""
    if run.target.containers and is_wanted(run, run.host):
        state.networks[run.host] = run.on_node(own_networks)()


def _provision(run: Context, state: Containers) -> Provision:
    tunnelled = {node.name: state.networks[node.name] for node in run.target.nodes if read_tunnel(run, node.name)}
    return Provision(run.target, run.vars, run.vars_of, tunnelled)


@job.step("Nothing was changed.")
def check(run: Context, state: Containers) -> Result:
    """Everything that can be refused, and everything that can fail to be fetched."""
    target = run.target
    if not target.containers:
        return SKIPPED
    run.vars.check("container_nodes")
    engine, provision = target.docker, _provision(run, state)
    running = [kube_version(engine, member) for member in provision.found.values() if member.control_plane]
    version = resolve_version(provision.settings, run.vars, min(map(Version.parse, running), default=None))
    cluster = read_cluster_options(run, provision.settings, version, is_new=not running)
    check_credentials(run, authority(engine, target.name))
    for node in target.nodes:
        options = read_options(node.name, run.vars_of(node.name))
        for problem in size_problems(options, node, engine.info["NCPU"], engine.info["MemTotal"]):
            if node.container:
                raise StowageError(f"{node.name}: {problem}.")
        problems = list(kubelet_problems(node.name, options.kubelet_args, {}, version))
        if node in provision.missing and not running:  # Otherwise the cluster's own settings count.
            cgroup, settings = int(engine.info.get("CgroupVersion") or 1), kubelet_settings(cluster, options)
            problems += cgroup_problems("Docker's machine", cgroup, settings, version)
        if problems:
            raise StowageError("\n".join(problems))
    for warning in provision.warnings:
        run.say(warning)
        run.warn(warning)
    run.handover.version = version
    missing, balancer = [node.name for node in provision.missing], balancer_name(target.name)
    new = [*missing, balancer] if provision.needs_balancer else missing
    if run.check_mode:
        by_verb = {"create": new, "start": provision.idle}
        run.summarize(*(f"Would {verb} {', '.join(names)}." for verb, names in by_verb.items() if names))
        is_cut_off = balancer in provision.idle  # Without its balancer no node reaches the API server.
        run.handover.not_running = [node.name for node in target.nodes] if is_cut_off else missing + provision.idle
        run.finish_early()
        return {"changed": bool(new or provision.idle)}
    if new:
        state.images = _images(run, provision.settings.kube_source, version)
    return {}


def _images(run: Context, kind: str, version: Version) -> tuple[str, str]:
    engine, supply = run.target.docker, source_of(run, kind)
    supply.kubectl(version)  # First, since a version that is not to be had should not cost a build.
    may_bootstrap = run.vars.given("container_base_image") is None
    base = images.base_image(engine, run.vars["container_base_image"], may_bootstrap, run.say)
    recipe, architecture = (
        built.recipe() if kind == "built" else run.vars["kube_download_url"],
        engine.info["Architecture"],
    )
    return base, images.node_image(
        engine, base, str(version), lambda: supply.payload(version, architecture), recipe, run.say
    )


@job.step("Run site.yml again to go on, or destroy.yml to clean up.")
def create(run: Context, state: Containers) -> Result:
    target = run.target
    if not target.containers:
        return SKIPPED
    if wanted := state.images:
        provision = _provision(run, state)
        run.say(f"Creating and booting {count(len(provision.missing), 'node container')}")
        provision.create(*wanted, str(run.handover.version))
    changed = point_balancer(target.docker, target.name)
    return {"changed": bool(start_all(target.docker, target.name)) or changed}
