"""Finding, on one node, the hand edits that the upgrade would wipe."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ....module_utils._base.errors import StowageError
from ....module_utils._kube import etcd
from ....module_utils._maintenance.addons import ADDONS, try_replacing
from ....module_utils._maintenance.regenerate import print_addon, regenerate
from ..._cluster.cluster_configuration import read
from ..._run.context import Context, UnreachableError
from . import addons, resumption
from .edits import is_restart_mark, lost_edits
from .state import Upgrade


@contextlib.contextmanager
def _noting_failure(state: Upgrade, what: str) -> Iterator[None]:
    """What cannot be compared may have edits. An error begins with its host."""
    try:
        yield
    except UnreachableError:
        raise
    except StowageError as error:
        state.lost_edits.add(f"  Any edits to {what} {error}")


def _addon_edits(run: Context, state: Upgrade, name: str, fetched: str | None) -> Iterator[str]:
    mine, configuration = state.nodes[run.host], read(state.plan.old_configuration)
    node, config = mine.node, mine.regenerate or ""
    flags = addons.printing_flags(name, configuration, node, fetched or node.facts["kubeadm"])
    printed = run.on_node(print_addon, 400)(name, flags, config, mine.kubeadm["patches"], node.proxies, fetched)
    objects = addons.objects_in(addons.with_dns_tag(printed, configuration) if flags else printed)
    return addons.lost_edits(run.on_node(try_replacing, 600)(objects), is_ours=bool(node.facts["record"]))


def compare_addons(run: Context, state: Upgrade) -> None:
    """The last control-plane node writes them. They are compared with what the kubeadm that last did so writes."""
    plan, mine = state.plan, state.nodes[run.host]
    last = [host for batch in plan.batches for host in batch if run.target.node(host).control_plane][-1:]
    names = [name for name in ADDONS if run.host in last and name not in plan.skipped_addons]
    are_new = mine.node.versions == {plan.version} and mine.progress.get("kubeadm") == "finished"
    may_be_new = plan.version in mine.node.versions or plan.version < addons.WRITES_THEM_LAST
    if names and plan.has_begun and may_be_new and not are_new:
        run.warn("The add-ons may be of either version, so an edit made to them since the last run may be lost.")
        return
    for name in names:
        with _noting_failure(state, f"the add-on {name}, on"):
            edits = _addon_edits(run, state, name, str(plan.version) if are_new else None)
            state.lost_edits.add(*(f"  The add-on {name}: {edit}" for edit in edits))


def compare_files(run: Context, state: Upgrade) -> None:
    mine = state.nodes[run.host]
    live, patches = mine.node.facts["files"], mine.kubeadm["patches"]
    new_etcd = resumption.kubeadms_etcd(live, mine.progress)
    if state.plan.has_begun or new_etcd:
        run.warn(*resumption.warnings(run.host, mine.progress, patches))
        dropped = resumption.dropped_patches(mine.progress, patches, bool(run.vars["kubeadm_patches_dir"]))
        state.lost_edits.add(*(f"  {name}, a patch that the last run had and this one lacks" for name in dropped))
    if state.plan.has_begun:
        edits = lost_edits(live, mine.progress.get("files", {}))
    else:
        fresh: dict[str, str] = {}
        run.say(f"{run.host}: comparing its files with what kubeadm would write")
        with _noting_failure(state, "the files of"):
            fresh = run.on_node(regenerate, 900)(mine.regenerate, patches, mine.node.proxies)
        edits = lost_edits(live, fresh)
        if new_etcd:
            edits[etcd.MANIFEST] = resumption.etcd_edits(edits.get(etcd.MANIFEST, []), live, new_etcd)
    for path, found in edits.items():
        marks = [edit for edit in found if is_restart_mark(path, edit)]
        run.warn(*(f"{run.host}: {path}: {mark}. The upgrade does not keep it." for mark in marks))
        if rest := [str(edit) for edit in found if edit not in marks]:
            state.lost_edits.add(f"  {run.host}: {path}: {', '.join(rest)}")
