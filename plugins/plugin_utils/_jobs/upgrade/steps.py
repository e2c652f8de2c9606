"""The steps of an upgrade."""

from __future__ import annotations

import dataclasses

from ....module_utils._base.errors import StowageError
from ....module_utils._host.readiness import wait_for_kubelet
from ....module_utils._maintenance import nodes, progress, upgrade
from ....module_utils._maintenance.addons import addon_facts
from ....module_utils._maintenance.installation import PACKAGED
from ....module_utils._scheduler import rollout
from ..._cluster import election, scheduler_file
from ..._cluster.cluster_configuration import read
from ..._cluster.images import PROXIES, split_image
from ..._cluster.patches import sets_image
from ..._cluster.probe_pod import read_probe
from ..._cluster.view import elections
from ..._run.context import Context
from ..._run.job import SKIPPED, Job, Result
from ..._run.state import Failure, answered
from ..._text.decoding import decode
from ..._version import Version
from .._shared import access, delivery
from .._shared.approval import check_approved
from .._shared.inputs import read_patches
from .._shared.locking import KUBEADM_LOCK as LOCK
from . import comparison, resumption
from .plan import Options, plan_upgrade
from .requirements import etcd_problems
from .state import Upgrade

job = Job(Upgrade)
_UNCHANGED = "The cluster was not changed."
# The other roles' variables that later steps read. The rest may be another tool's, with other values.
_BORROWED = (
    "cluster_timeout",
    "kube_download_url",
    "kube_source",
    "kubeconfig_merge",
    "scheduler_probe_namespace",
    "scheduler_probe_timeout",
)
_BACKUPS = "The backups are in /var/lib/stowage/upgrade-backups on the nodes."
_HALF_WAY = (
    "The upgrade has stopped half-way, and a node may be cordoned. Fix the cause and run upgrade.yml again: "
    f"it goes on from there. {_BACKUPS}"
)
_UNPROVED = f"Every node is upgraded. Fix the cause, and run upgrade.yml again to finish. {_BACKUPS}"
_EDITED_MEANWHILE = (
    "\nThe upgrade is half-way, so a file is compared only with how the last run left it. When its edits are in those "
    "places, set that variable to go on: kubeadm writes them again."
)


@job.step(_UNCHANGED)
def begin(run: Context, state: Upgrade) -> None:
    run.vars.check("upgrade")
    for name in _BORROWED:
        run.vars.given(name)
    run.vars.seconds("drain_timeout")
    read_probe(run.vars)
    if run.vars["kube_version"] is None:
        raise StowageError("Name the version to upgrade to, as in -e kube_version=1.34.3.")
    run.say(f"Checking whether the cluster can go to {Version.parse(run.vars['kube_version'])}")


@job.step()
def survey(run: Context, state: Upgrade) -> None:
    try:
        state.facts[run.host] = facts = run.on_node(upgrade.upgrade_facts, 1500)()
        if run.node.control_plane and not facts["kubespray"]:
            state.survey(run, None if run.check_mode else LOCK.holder(run))
            with state.turn("overview"):
                if (own := state.survey_of(run.host)) and "cluster" in own and not state.overview:
                    state.addons = run.on_node(addon_facts, 400)()
                    state.overview = run.on_node(nodes.overview, 900)(settle=45)
    except StowageError as error:
        state.facts[run.host] = Failure(str(error))


@job.step(_UNCHANGED)
def read_files(run: Context, state: Upgrade) -> None:
    if run.node.control_plane:
        state.read_files(run, scheduler_file.paths_needed)


def _options(run: Context) -> Options:
    patches = {name: decode(content) for name, content in read_patches(run).items()}
    return Options(
        version=Version.parse(run.vars["kube_version"]),
        source=run.vars.given("kube_source"),
        patches=patches if run.vars["kubeadm_patches_dir"] else None,
        extra_plugins=run.vars["scheduler_extra_plugins"],
        has_etcd_snapshot=run.vars["upgrade_etcd_snapshot_taken"],
        discard_data=run.vars["drain_discard_data"],
        skipped_addons=run.vars["upgrade_skip_addons"],
        batch_size=run.vars.at_least("upgrade_batch_size", 1),
        proxies={node.name: {name: run.vars_of(node.name)[name] for name in PROXIES} for node in run.target.nodes},
    )


@job.step(_UNCHANGED)
def make_plan(run: Context, state: Upgrade) -> Result:
    found = {node.name: state.facts[node.name] for node in run.target.nodes}
    if any(facts["kubespray"] for facts in found.values() if not isinstance(facts, Failure)):
        raise StowageError(
            "Kubespray manages this cluster, and owns its files. Upgrade it with Kubespray's upgrade-cluster.yml."
        )
    surveys, overview = answered(found), state.overview
    # Where an earlier run stopped, a node may well be down.
    is_interrupted = overview and any(node["draining"] for node in overview["nodes"].values())
    views, problems = state.assess(run, must_be_ready=not is_interrupted)
    if problems or not overview:
        raise StowageError("\n".join(problems))
    plan, by_node = plan_upgrade(surveys, views, overview, state.addons, _options(run))
    state.plan = plan
    for each in by_node:
        state.nodes[each.node.host] = each
    run.warn(*election.warnings(elections(views)), *plan.warnings)
    run.summarize(kube_version=str(plan.version), batches=plan.batches)
    return {"batches": [] if run.check_mode else plan.batches, "operator": plan.operator}


@job.step(_UNCHANGED)
def compare(run: Context, state: Upgrade) -> Result:
    plan = state.plan
    if not plan.is_due(run.host):
        return SKIPPED
    if run.host == plan.operator and not plan.has_begun:  # The proof comes last, but its pods may be refused.
        run.on_node(rollout.rehearse)(read_probe(run.vars), plan.profiles, "", "")
    comparison.compare_addons(run, state)
    comparison.compare_files(run, state)
    return {}


@job.step(_UNCHANGED)
def check_edits(run: Context, state: Upgrade) -> Result:
    plan = state.plan
    if edits := sorted(state.lost_edits):
        found = "\n".join(["kubeadm would wipe these hand edits:", *edits])
        if not run.vars["upgrade_discard_edits"]:
            raise StowageError(
                f"{found}\nPut them into the ConfigMaps kubeadm-config and kubelet-config, or into patches in "
                "kubeadm_patches_dir. To leave an add-on as it is, name it in upgrade_skip_addons. To lose them, set "
                f"upgrade_discard_edits=true.{_EDITED_MEANWHILE if plan.has_begun else ''}"
            )
        run.warn(found)
    if plan.discarded:
        run.warn("\n  ".join(["The drains lose this:", *plan.discarded]))
    authority, texts = (
        state.nodes[plan.operator].node.facts["authority"],
        (plan.old_configuration, plan.new_configuration),
    )
    versions = [str(plan.oldest), str(plan.version), plan.source]
    check_approved(
        run,
        "upgrade_plan_digest",
        authority,
        versions,
        plan.batches,
        plan.skipped_addons,
        texts,
        [edits, plan.discarded],
    )
    if run.check_mode:
        order = "; ".join(", ".join(batch) for batch in plan.batches)
        line = f"Would upgrade from {plan.oldest} to {plan.version}, in this order: {order}."
        run.summarize(line if order else "Nothing would change.")
        if plan.old_configuration != plan.new_configuration:
            run.summarize("Would first add the scheduler's --config to kubeadm-config.")
        run.finish_early()
    return {"changed": run.check_mode and bool(plan.batches)}


@job.step(_UNCHANGED)
def fetch(run: Context, state: Upgrade) -> Result:
    plan, mine = state.plan, state.nodes[run.host]
    if not plan.is_due(run.host):
        return SKIPPED
    facts, supply = mine.node.facts, delivery.source_of(run, plan.source)
    names = delivery.lacking(supply, plan.version, run.node.control_plane, facts["payloads"])
    is_packaged = facts["method"] in PACKAGED
    names = [name for name in names if not (is_packaged and name.startswith("bin/"))]
    delivery.deliver(run, supply, plan.version, facts["architecture"], names)
    run.say(f"{run.host}: fetching the images{' and packages' if is_packaged else ''}")
    images = run.on_node(upgrade.fetch, 3600)(facts["method"], str(plan.version), mine.images)
    if run.node.control_plane and state.overview and (members := state.overview["etcd"]):
        # The plan went by a table. Only now does the new kubeadm itself say which etcd it brings.
        wanted = next((version for name, version in map(split_image, images) if name.endswith("/etcd")), None)
        if problems := list(etcd_problems(members, read(plan.new_configuration), mine.kubeadm["patches"], wanted)):
            raise StowageError("\n".join(problems))
    if mine.node.has_custom_scheduler and sets_image(mine.kubeadm["patches"], "kube-scheduler"):
        run.warn(f"{run.host} keeps its own scheduler image. Check yourself that it works with {plan.version}.")
    elif mine.scheduler_check and not run.on_node(upgrade.ask_new_scheduler)(*mine.scheduler_check):
        run.warn(
            f"{run.host} lacks containerd or ctr, so only Stowage's rules, and not the new binary, "
            "checked its scheduler file."
        )
    return {"changed": True}


@job.step(_UNCHANGED)
def back_up(run: Context, state: Upgrade) -> Result:
    plan, mine, is_operator = state.plan, state.nodes[run.host], run.host == state.plan.operator
    news = progress.Progress(
        version=str(plan.version),
        skipped_addons=plan.skipped_addons,
        patches=resumption.digests(mine.kubeadm["patches"]),
        had_dns=plan.had_dns,
        files=mine.node.facts["files"],
        etcd_before=resumption.etcd_before(mine.node.facts["files"], mine.progress),
    )
    if (first := plan.first_snapshot) and is_operator:
        folder = str(upgrade.BACKUPS / first.backup)
        line = f"Backups from before the first change, with the etcd snapshot on {first.host}: {folder}."
        run.summarize(line, backup={"host": first.host, "folder": folder})
    if plan.has_begun:
        if plan.is_due(run.host):
            run.on_node(progress.note)(news)
        return SKIPPED
    name = LOCK.holder(run)["id"] + resumption.backup_suffix(plan.oldest)
    news["first_backup"] = first.backup if first else name
    snapshot = plan.has_stacked_etcd and is_operator
    run.say(f"{run.host}: backing up{', with an etcd snapshot' if snapshot else ''}")
    folder = run.on_node(upgrade.back_up, 1800)(name, snapshot, news)
    if is_operator:
        where = f", and a verified etcd snapshot on {run.host}" if snapshot else ""
        line = f"Backups: /etc/kubernetes on every node{where}, in {folder}."
        run.summarize(line, backup={"host": run.host, "folder": folder})
    return {"changed": True}


@job.step(_HALF_WAY)
def patch(run: Context, state: Upgrade) -> Result:
    old, new = state.plan.old_configuration, state.plan.new_configuration
    if old != new:
        run.on_node(nodes.patch_configuration)(LOCK.holder(run), old, new)
        run.summarize("Added the scheduler's --config to kubeadm-config, so that the upgrade keeps it.")
    return {"changed": old != new}


def _run_kubeadm(run: Context, state: Upgrade) -> None:
    mine, first = state.nodes[run.host], run.host == state.plan.first
    run.say(f"{run.host}: running kubeadm upgrade {'apply' if first else 'node'}")
    files = run.on_node(upgrade.run_kubeadm, 2700)(str(state.plan.version), first, mine.kubeadm, mine.node.name)
    upgraded = dataclasses.replace(mine.node, facts={**mine.node.facts, "files": files})
    if behind := upgraded.versions - {state.plan.version}:
        raise StowageError(
            f"kubeadm has left a control-plane pod of {run.host} at {min(behind)}. See whether a patch sets its image."
        )


@job.step(_HALF_WAY)
def control_plane(run: Context, state: Upgrade) -> Result:
    """Before the drain, as kubeadm's own health check needs a node that takes pods."""
    if not run.node.control_plane:
        return SKIPPED
    _run_kubeadm(run, state)
    return {"changed": True}


@job.step(_HALF_WAY)
def drain(run: Context, state: Upgrade, batch: list[str]) -> Result:
    names, seconds = [state.nodes[host].node.name for host in batch], run.vars.seconds("drain_timeout")
    run.say(f"Draining {', '.join(names)}")
    run.on_node(nodes.drain, seconds + 300)(
        LOCK.holder(run), names, seconds, evict=state.plan.evicts, discard=run.vars["drain_discard_data"]
    )
    return {"changed": True}


@job.step(_HALF_WAY)
def kubelet(run: Context, state: Upgrade) -> Result:
    if not run.node.control_plane:
        _run_kubeadm(run, state)
    run.say(f"{run.host}: replacing the kubelet")
    node, version, seconds = state.nodes[run.host].node, state.plan.version, run.vars["cluster_timeout"]
    run.on_node(upgrade.replace_kubelet, 1800)(node.facts["method"], str(version))
    # Then the Node's status cannot tell the new kubelet from the last one.
    if state.overview and Version.parse(state.overview["nodes"][node.name]["kubelet"]) == version:
        run.on_node(wait_for_kubelet, seconds + 300)(node.name, seconds)
    return {"changed": True}


@job.step(_HALF_WAY)
def uncordon(run: Context, state: Upgrade, batch: list[str]) -> Result:
    is_own = run.target.node(batch[0]).control_plane  # Such a node is a batch by itself.
    if run.host != (batch[0] if is_own else state.plan.operator):
        return SKIPPED
    names, seconds = [state.nodes[host].node.name for host in batch], run.vars["cluster_timeout"]
    run.say(f"Waiting for {', '.join(names)} to be Ready")
    version = str(state.plan.version)
    run.on_node(nodes.return_to_service, 2 * seconds + 300)(LOCK.holder(run), names, version, seconds, is_own)
    return {"changed": True}


@job.step(_UNPROVED)
def prove(run: Context, state: Upgrade) -> None:
    plan, facts = state.plan, state.nodes[run.host].node.facts
    has_worked = bool(plan.batches) or plan.is_unfinished
    run.say("Waiting for DNS, and proving the profiles with probe pods")
    if has_worked and plan.had_dns:
        seconds = run.vars["cluster_timeout"]
        run.on_node(nodes.wait_for_dns, seconds + 300)(LOCK.holder(run), seconds)
    proof = state.prove(run, LOCK.holder(run), plan.profiles, (), max(60, run.vars["scheduler_probe_timeout"]))
    if proof.problems:
        raise StowageError("\n".join(proof.problems))
    run.warn(*proof.warnings)
    done = (
        f"Upgraded from {plan.oldest} to {plan.version}."
        if plan.batches
        else f"The cluster runs {plan.version} already."
    )
    run.summarize(done, proof.summary, proofs=proof.answers, profiles=plan.profiles)
    if has_worked:
        access.refresh(run, facts, plan.version)


@job.step(_UNPROVED)
def tidy(run: Context, state: Upgrade) -> None:
    """Only now, so that a run which fails the proof leaves the next one what it needs to repeat it."""
    run.on_node(upgrade.tidy)(state.nodes[run.host].node.facts["method"], str(state.plan.version))


@job.step(after_failure=True)
def release_lock(run: Context, state: Upgrade) -> None:
    if not run.check_mode and state.survey_of(run.host):
        LOCK.release(run)
