"""What earlier tries of an upgrade have left: the backup to go back to, and kubeadm's work among the hand edits."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ....module_utils._kube import etcd
from ....module_utils._maintenance.progress import Progress, toward
from ..._version import Version
from .edits import Edit, lost_edits
from .node import UpgradeNode


class Snapshot(NamedTuple):
    backup: str
    host: str


def backup_suffix(oldest: Version) -> str:
    return f"-from-{oldest}"


def earlier_try(node: UpgradeNode, oldest: Version, version: Version) -> Progress:
    """Its record, unless that is of an upgrade which was finished in another way. A try may have had another target."""
    found = node.facts["progress"]
    has_same_start = found.get("first_backup", "").endswith(backup_suffix(oldest))
    return found if has_same_start else toward(str(version), found)


def first_snapshot(
    nodes: Sequence[UpgradeNode], tries: Mapping[str, Progress], running: Collection[Version]
) -> Snapshot | None:
    """The one from just before the first change. Until a try has changed something, a new one is better."""
    tried = [(node, tries[node.host]) for node in nodes if tries[node.host]]
    if not any(
        Version.parse(found["version"]) in running or kubeadms_etcd(node.facts["files"], found) for node, found in tried
    ):
        return None
    # A record that names no backup is from a release that took none once it had begun.
    snapshots = (
        Snapshot(name, node.host)
        for node, found in tried
        for name in node.facts["snapshots"]
        if name == found.get("first_backup", name)
    )
    return max(snapshots, default=None)


def digests(patches: Mapping[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in patches.items()}


def dropped_patches(progress: Progress, patches: Mapping[str, str], are_given: bool) -> list[str]:
    """Unless they ARE_GIVEN, they are the node's own, and one of the same name may be an older one."""
    now = digests(patches)
    earlier = {
        name: digest for name, digest in progress.get("patches", {}).items() if name.endswith((".json", ".yaml"))
    }
    return [name for name, digest in earlier.items() if name not in now or (now[name] != digest and not are_given)]


def warnings(host: str, progress: Progress, patches: Mapping[str, str]) -> Iterator[str]:
    if not progress.get("files"):
        yield f"{host}: the last run left no record of its files, so an edit made since then may be lost."
    if progress.get("patches", digests(patches)) != digests(patches):
        yield "The patches have changed since the upgrade began. Nodes that it has finished keep the earlier ones."


def kubeadms_etcd(live: Mapping[str, str], progress: Progress) -> str | None:
    """The manifest, if kubeadm has written it. When it fails and takes the control plane back, it leaves that."""
    left = (progress.get("files") or live).get(etcd.MANIFEST)
    return left if left != progress.get("etcd_before", left) else None


def etcd_before(live: Mapping[str, str], progress: Progress) -> str:
    return progress["etcd_before"] if kubeadms_etcd(live, progress) else live.get(etcd.MANIFEST, "")


def etcd_edits(found: list[Edit], live: Mapping[str, str], written: str) -> list[Edit]:
    """Those that were not WRITTEN by kubeadm."""
    since = {edit.field for edit in lost_edits(live, {etcd.MANIFEST: written}).get(etcd.MANIFEST, [])}
    return [edit for edit in found if edit.field in since]
