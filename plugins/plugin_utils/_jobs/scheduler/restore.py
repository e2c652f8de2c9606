"""A plan that goes back to the state before the last change, from the nodes' backups."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import decoded, digest
from ....module_utils._scheduler.journal import Journal
from ....module_utils._scheduler.process import MANIFEST
from ..._cluster import cluster_configuration
from ..._cluster.images import kubernetes_version
from ..._cluster.manifest import Manifest
from ..._cluster.view import View
from ..._profiles.merge import profile_names
from ..._profiles.validate import read
from .plan import NodePlan, Plan


def change_to_restore(views: Sequence[View]) -> str:
    pending = [view.facts["backups"][view.facts["pending"]] for view in views if view.facts["pending"]]
    if pending:  # An unfinished restore is finished, and not itself taken back.
        return pending[0]["restores"] or max(journal["change"] for journal in pending)
    record = views[0].cluster["record"]
    if record and record.get("uninstalls") and record["persisted"]:
        raise StowageError("An uninstall has begun to remove the backups. Finish it with scheduler_uninstall=true.")
    change = record["change"] if record else None
    if not change:
        raise StowageError("There is nothing to restore: no rollout has changed this cluster's scheduler.")
    return change


def _saved(backup: Journal) -> dict[str, bytes | None]:
    return {path: decoded(saved["content"]) if saved else None for path, saved in backup["before"].items()}


def paths_needed(views: Sequence[View]) -> list[str]:
    paths = {view.location.on_node for view in views if view.location}
    for backup in (backup for view in views for backup in view.facts["backups"].values()):
        paths |= set(backup["before"])
        try:
            location = Manifest(_saved(backup).get(MANIFEST) or b"").location
        except StowageError:
            continue
        paths |= {location.on_node} if location else set()
    return sorted(paths)


def _node_plan(view: View, backup: Journal | None, own: bool) -> NodePlan:
    files = _saved(backup) if backup else {}
    saved = files.pop(MANIFEST, None)
    old = Manifest(saved) if saved else None
    # After an upgrade or a hand edit the saved manifest would take that back too, so only its --config is used.
    untouched = backup is not None and digest(view.content(MANIFEST)) == backup["after"].get(MANIFEST)
    is_current = old is not None and kubernetes_version(old.tag, view.version) in (None, view.version)
    whole = own and old is not None and (untouched or (bool(view.manifest_problem) and is_current))
    if view.manifest_problem and not whole:
        raise StowageError(
            f"{view.label}: {view.manifest_problem}, and it has no backup of this version. Fix it by hand."
        )
    location = old.location if old else view.location
    if location and not old and files.get(location.on_node, b"") is None:
        # The change left a spare copy there, and `kubeadm upgrade` has since made it the file that is loaded.
        del files[location.on_node]
    content = files.get(location.on_node, view.content(location.on_node)) if location else None
    flags = old.flags if old and whole else view.manifest.flags
    try:
        node = NodePlan(view, content, flags, profile_names(None if location is None else read(content or b"")))
    except StowageError as error:
        raise StowageError(
            f"{view.label}: the file from before the last change was itself unusable: {error}"
        ) from error
    for path, before in files.items():
        node.set_file(path, before)
    if whole:
        node.set_file(MANIFEST, saved)
    elif (location and location.path) != (view.location and view.location.path) or (
        location and location.on_node in node.files
    ):
        node.restart_with(location)
    if not node.restarts and (view.is_stale or not view.is_up):
        node.restart_with(location)
    return node


def plan_restore(views: Sequence[View]) -> Plan:
    """Running it twice goes back no further."""
    change, record = change_to_restore(views), views[0].cluster["record"]
    finished = record if record and record["change"] == change else None
    backups = {view.host: view.facts["backups"].get(change) for view in views}
    lent = min(filter(None, backups.values()), key=lambda backup: MANIFEST not in backup["before"], default=None)
    nodes = []
    for view in views:
        # A node that has joined since, or was rebuilt under its old name, has no backup and follows the others.
        newer = finished and (view.node not in finished["nodes"] or view.node in finished["changed_nodes"])
        nodes.append(_node_plan(view, backups[view.host] or (lent if newer else None), backups[view.host] is not None))
    if finished and lent is None and finished["changed_nodes"]:
        raise StowageError(f"No control-plane node has the backup of the last change, {change}, any more.")

    old = new = views[0].configuration
    location = cluster_configuration.location_in(finished["configuration_before"] if finished else old)[0]
    if finished and old != finished["configuration_before"]:
        untouched = digest(old.encode()) == finished["configuration_after"]
        new = finished["configuration_before"] if untouched else cluster_configuration.pointed_at(old, location)
    advice = [
        f"{node.view.host}: {path} has been edited since that change, and the restore takes those edits back too. "
        "They stay in the node's backups."
        for node in nodes
        if (backup := backups[node.view.host])
        for path, after in backup["after"].items()
        if path != MANIFEST and path in node.files and digest(node.view.content(path)) not in (after, None)
    ]
    return Plan(nodes, old, new, location, change, advice=advice)
