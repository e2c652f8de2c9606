"""The steps that make hosts a kubeadm cluster."""

from __future__ import annotations

import contextlib
import dataclasses

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import decoded, encoded
from ....module_utils._host import addons, api_server, joining, kubeadm, readiness, setup, tunnel, upkeep
from ....module_utils._host.facts import HostFacts, host_facts
from ....module_utils._scheduler.survey import files
from ..._cluster import compatibility, policy_flags
from ..._cluster.settings import Settings, resolve, resolve_version
from ..._providers.docker import network
from ..._providers.docker.cluster import API_PORT, published_api
from ..._run.context import Context
from ..._run.job import SKIPPED, Job, Result
from ..._run.state import Failure, answered
from ..._run.target import Node, check_named
from ..._text.certificates import fingerprint
from ..._text.names import count
from .._shared import access, delivery
from .._shared.locking import KUBEADM_LOCK as LOCK
from . import kubeadm_config, loaded_images, ports, tunnel_steps
from .distributions import PROGRAMS
from .node_options import read_options
from .options import AT_CREATION, check_credentials, read_cluster_options
from .plan import Plan, check_hosts, check_of, find_lead, plan_cluster, running_version
from .preflight import Host
from .requirements import host_problems
from .state import Build

job = Job(Build)
_UNCHANGED = "No host was changed."
_HALF_DONE = "The cluster is not complete. Fix the cause and run site.yml again: it goes on where this run stopped."


@job.step()
def survey(run: Context, state: Build) -> None:
    try:
        state.surveys[run.host] = run.on_node(host_facts, 1500)(PROGRAMS, ask_cluster=run.node.control_plane)
        if tunnel_steps.is_wanted(run, run.host):
            state.networks[run.host] = run.on_node(tunnel.own_networks)()
    except StowageError as error:
        state.surveys[run.host] = Failure(str(error))


def _host(run: Context, node: Node, facts: HostFacts) -> Host:
    wanted = tunnel_steps.read_tunnel(run, node.name)
    return Host(node, read_options(node.name, run.vars_of(node.name), node.container, wanted), facts)


def _settings(run: Context, lead: Host, own: network.Network | None) -> Settings:
    target, stored = run.target, Settings.from_labels(own.settings) if own else None
    if lead.has_begun and lead.record["cluster"]["cluster_name"] == target.name:
        stored = lead.record["cluster"]
    settings = resolve(target.name, run.vars, target.docker.info["Architecture"] if target.is_local else None, stored)
    if own and not lead.has_begun and len(target.control_plane) > 1:
        return dataclasses.replace(settings, loadbalancer_apiserver=f"{own.api_balancer}:{API_PORT}")
    return settings


@job.step(_UNCHANGED)
def make_plan(run: Context, state: Build) -> Result:
    target = run.target
    surveys = answered({node.name: state.surveys[node.name] for node in target.nodes})
    hosts = [_host(run, node, surveys[node.name]) for node in target.nodes]
    lead = find_lead(hosts)
    check_named(lead.node, run.vars_of(lead.node.name))
    own = network.find(target.engine, target.name) if target.engine else None
    settings = _settings(run, lead, own)
    hosts = tunnel_steps.plan(run, state, hosts, lead, settings, own)
    check_hosts(hosts, lead, settings)
    version = resolve_version(settings, run.vars, running_version(lead, run.handover.version))
    options = read_cluster_options(run, settings, version, is_new=not lead.is_member)
    if not lead.is_member:
        own_vars = run.vars_of(lead.node.name)
        options = dataclasses.replace(options, init_configuration=own_vars["kubeadm_init_configuration"])
    if problems := [problem for host in hosts for problem in host_problems(host, lead, options)]:
        raise StowageError("\n".join(problems))
    if containerds := {host.node.name: host.facts["containerd"] for host in hosts if not host.is_member}:
        run.warn(*compatibility.warnings({} if target.is_local else containerds, version))
    check_credentials(run, lead.facts["authority"] and fingerprint(lead.facts["authority"]))
    published = published_api(target.docker, target.name) if own and not lead.is_member else None
    plan, nodes = plan_cluster(hosts, lead, options, own, published[0] if published else None)
    if plan.for_routes and run.vars["scheduler_plan_digest"] is not None:
        raise StowageError(
            "This run would give the API servers the flags for routes, and that changes the plan which "
            "scheduler_plan_digest approves. Run site.yml once without the digest."
        )
    if (
        lead.is_member
        and any(map(run.vars.given, AT_CREATION))
        and lead.record["created_with"] != options.creation_digest
    ):
        names = ", ".join(AT_CREATION)
        run.warn(f"{names} apply when a cluster is created. They have changed since, and that has no effect.")
    supply = delivery.source_of(run, settings.kube_source)
    for host, node in zip(hosts, nodes, strict=True):
        lacks = (
            [] if host.is_member else delivery.lacking(supply, version, host.node.control_plane, host.facts["payloads"])
        )
        if lacks and not run.check_mode:
            supply.payload(version, host.facts["architecture"])
        state.nodes[host.node.name], state.lacking[host.node.name] = node, lacks
    tunnel_steps.fetch_image(run, state, hosts)
    state.plan, run.handover.is_created = plan, plan.init is not None
    if plan.joiners:
        loaded_images.find_donors(run, state, hosts)
    has_work = plan.init or plan.joiners or plan.for_routes or any(node.echo for node in nodes)
    return {"is_whole": not (has_work or run.check_mode)}


@job.step(_UNCHANGED)
def listen(run: Context, state: Build) -> None:
    ports.listen(run, state)


@job.step(_UNCHANGED)
def try_ports(run: Context, state: Build) -> None:
    tunnel_steps.try_port(run, state)
    ports.knock(run, state)


@job.step(_UNCHANGED)
def compare(run: Context, state: Build) -> Result:
    """In check mode: what a real run would change on a host that is a node already."""
    plan, mine = state.plan, state.nodes[run.host]
    if not run.check_mode or not mine.host.is_member:
        return SKIPPED
    wanted, on_gateway = tunnel_steps.compare(run, state)
    state.host_changes[run.host] = run.on_node(setup.setup_changes)(wanted) + on_gateway
    if run.host == plan.lead:
        state.mark_changes = run.on_node(addons.mark_changes)(plan.marks)
        state.addon_changes = run.on_node(addons.addon_changes, 600)(plan.addons)
    return {}


@job.step()
def preview(run: Context, state: Build) -> Result:
    """In check mode. If the control plane is whole, the scheduler's plan follows."""
    if not run.check_mode:
        return SKIPPED
    plan, lines = state.plan, []
    if new := [plan.lead, *plan.joiners] if plan.init else plan.joiners:
        verb = "create a cluster of" if plan.init else "join"
        lines.append(f"Would {verb} {', '.join(new)}, with Kubernetes {plan.version}.")
    for host in (node.name for node in run.target.nodes if node.name not in new):
        if changes := state.host_changes[host] + state.mark_changes[state.nodes[host].host.name]:
            lines.append(f"{host}: would {'; '.join(changes)}.")
    lines += [f"Would {change}." for change in state.addon_changes]
    if plan.for_routes:
        lines.append("Would turn MutatingAdmissionPolicy on for the routes. That restarts one API server at a time.")
    run.handover.would_have_policies = bool(plan.for_routes)
    run.summarize(*lines or ["No node's files, labels or taints would change."])
    run.handover.not_joined = new
    run.finish_early()
    return {"changed": bool(lines)}


@job.step(_UNCHANGED)
def take_lock(run: Context, state: Build) -> None:
    """A node that joined during a rollout or an upgrade would be left out of it."""
    ports.stop_listening(run, state)
    plan = state.plan
    if plan.for_routes and run.node.control_plane and state.nodes[run.host].host.is_member:
        run.on_node(api_server.check_ready)()
    if run.host == plan.lead and (plan.joiners or plan.for_routes) and not plan.init:
        state.locker = run.host
        LOCK.take(run)
        then, now = state.nodes[run.host].host.facts["cluster"], run.on_node(host_facts)([], True).get("cluster")
        if not now or now["configuration"] != then["configuration"]:
            raise StowageError("Somebody changed kubeadm-config during this run. Run site.yml again.")


@job.step(_HALF_DONE)
def prepare(run: Context, state: Build) -> Result:
    plan, mine = state.plan, state.nodes[run.host]
    supply = delivery.source_of(run, plan.settings.kube_source)
    delivery.deliver(run, supply, plan.version, mine.host.facts["architecture"], state.lacking[run.host])
    opened = tunnel_steps.exchange_keys(run, state)
    if not mine.host.is_member:
        run.say(f"{run.host}: setting up containerd, the kubelet and the images")
    changed = run.on_node(setup.prepare, 3600)(opened.setup) or opened.changed
    tunnel_steps.prove(run, state)
    if run.host == plan.lead:
        changed |= _lead(run, state, plan)
    loaded_images.export(run, state)
    return {"changed": changed}


def _lead(run: Context, state: Build, plan: Plan) -> bool:
    """While the others are being prepared: found the cluster if need be, and let the new ones in."""
    if plan.init:
        run.say(f"{run.host}: running kubeadm init")
        run.on_node(kubeadm.init, 1500)(*plan.init)
    changed = run.on_node(addons.install, 600)(plan.addons)
    if plan.joiners:
        control_plane = any(run.target.node(host).control_plane for host in plan.joiners)
        state.invitation = run.on_node(kubeadm.invite)(control_plane)
        if control_plane and (path := plan.scheduler_file):
            found = run.on_node(files)([path])[path]
            if not found:
                raise StowageError(f"{run.host} lacks {path}, which kubeadm-config names. Run scheduler.yml first.")
            state.control_plane_files = {path: found["content"]}
    return bool(changed or plan.init)


@job.step(_HALF_DONE)
def join(run: Context, state: Build) -> Result:
    document, invitation, control_plane = state.nodes[run.host].join, state.invitation, run.node.control_plane
    if not document:
        return SKIPPED
    assert invitation
    loaded_images.receive(run, state)  # First, or a DaemonSet's pod would try to pull one.
    with state.turn("etcd") if control_plane else contextlib.nullcontext():  # etcd takes one new member at a time.
        if control_plane and run.role.failed_task:
            return SKIPPED
        run.say(f"{run.host}: running kubeadm join")
        run.on_node(joining.join_etcd if control_plane else joining.join, 1500)(
            config=kubeadm_config.with_invitation(document, invitation),
            discovery=kubeadm_config.discovery(state.plan.settings.endpoint, invitation["authority"]),
            files=state.control_plane_files if control_plane else {},
        )
    if control_plane:
        run.on_node(joining.await_join, 1500)()
    return {"changed": True}


def _turn_policies_on(run: Context, state: Build, old: str, new: str) -> None:
    """kubeadm-config comes last, so that the next run goes on if this one stops."""
    seconds, path = run.vars["cluster_timeout"], api_server.MANIFEST
    found = run.on_node(files)([path])[path]
    if not found:
        raise StowageError(f"{run.host} lacks {path}.")
    wanted = encoded(policy_flags.in_manifest(decoded(found["content"]), state.plan.version))
    if wanted != found["content"]:
        run.say(f"{run.host}: restarting the API server with the flags for routes")
        run.on_node(api_server.replace_manifest, 2 * seconds + 60)(found["content"], wanted, seconds)
    state.with_policies.add(run.host)
    if len(state.with_policies) == len(run.target.control_plane):
        run.on_node(api_server.keep_flags)(old, new)
        run.summarize("Turned MutatingAdmissionPolicy on in the API servers, for the routes.")


@job.step(_HALF_DONE)
def enable_routes(run: Context, state: Build) -> Result:
    texts = state.plan.for_routes
    if not texts or not run.node.control_plane:
        return SKIPPED
    with state.turn("api-server"):
        if len(state.with_policies) < len(state.begun_policies):  # Another has failed, and may still be down.
            return SKIPPED
        state.begun_policies.add(run.host)
        _turn_policies_on(run, state, *texts)
    return {"changed": True}


@job.step(_HALF_DONE)
def keep(run: Context, state: Build) -> Result:
    plan, mine, opened = state.plan, state.nodes[run.host], tunnel_steps.exchange_keys(run, state)
    lead = upkeep.Lead(addons=plan.addons, marks=plan.marks) if run.host == plan.lead else None
    kept = run.on_node(upkeep.keep, 4200)(opened.setup, check_of(plan, mine.host.name), lead)
    tunnel_steps.prove(run, state)
    if changed := kept["changed"] or opened.changed:
        state.has_changed = True
    if kept["works"]:
        state.working.add(run.host)
    if kept["credentials"]:
        state.credentials = kept["credentials"]
    return {"changed": changed}


@job.step(_HALF_DONE)
def verify(run: Context, state: Build) -> Result:
    """A change to any node may have broken another, so then all are checked again."""
    if run.host in state.working and not state.has_changed:
        return SKIPPED
    plan, seconds, changed = state.plan, run.vars["cluster_timeout"], False
    if run.host == plan.lead:
        state.invitation = None
        run.say("Waiting for the nodes, the pod network and DNS")
        changed = run.on_node(readiness.mark_nodes, seconds + 60)(plan.marks, seconds)
        state.credentials = run.on_node(readiness.admin_credentials)()
    if check := check_of(plan, state.nodes[run.host].host.name):
        run.on_node(readiness.wait_for_node, 2 * seconds + 60)(**check, seconds=seconds)
    return {"changed": changed}


@job.step(_HALF_DONE)
def conclude(run: Context, state: Build) -> Result:
    plan, target = state.plan, run.target
    nodes = [{"name": node.name, "control_plane": node.control_plane, "worker": node.worker} for node in target.nodes]
    status = "is ready" if plan.has_network else "awaits its pod network"
    line = f'The cluster "{target.name}" {status}: Kubernetes {plan.version} on {count(len(nodes), "node")}.'
    run.summarize(line, kube_version=str(plan.version), nodes=nodes)
    if plan.settings.kube_network_plugin == "builtin" and not target.is_local:
        run.summarize(
            "  Network:   Stowage's own VXLAN, which is not meant for production. It enforces no NetworkPolicy and",
            "             encrypts nothing. Calico, Cilium and Flannel need a cluster with kube_network_plugin=none.",
        )
    door = access.Door(plan.lead, state.nodes[plan.lead].host.address, state.credentials)
    return {"changed": access.save_credentials(run, plan.settings, plan.version, door)}


@job.step(after_failure=True)
def clean_up(run: Context, state: Build) -> None:
    ports.stop_listening(run, state)
    if run.host == state.locker:
        LOCK.release(run)
