"""Hand edits that came after an upgrade began. The old kubeadm can no longer tell them from the new one's work."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator, Mapping

from ....module_utils._kube import etcd
from ....module_utils._maintenance.progress import Progress
from .edits import Edit, lost_edits


def digests(patches: Mapping[str, str]) -> dict[str, str]:
    return {name: hashlib.sha256(text.encode()).hexdigest() for name, text in patches.items()}


def dropped_patches(progress: Progress, patches: Collection[str]) -> list[str]:
    """kubeadm ignores the other files."""
    return [name for name in progress.get("patches", {}) if name not in patches and name.endswith((".json", ".yaml"))]


def warnings(host: str, progress: Progress, patches: Mapping[str, str]) -> Iterator[str]:
    if not progress.get("files"):
        yield f"{host}: the last run left no record of its files, so an edit made since then is not kept."
    if progress.get("patches", digests(patches)) != digests(patches):
        yield "The patches have changed since the upgrade began. Nodes that it has finished keep the earlier ones."


def without_kubeadms_etcd(
    edits: Mapping[str, list[Edit]], live: Mapping[str, str], patches: Collection[str], progress: Progress
) -> dict[str, list[Edit]]:
    """When kubeadm fails and takes the control plane back, it leaves the new etcd in place."""
    lacks_its_patch = any(name.startswith("etcd") for name in dropped_patches(progress, patches))
    if "kubeadm" not in progress or etcd.MANIFEST not in progress.get("files", {}) or lacks_its_patch:
        return dict(edits)
    since = {edit.field for edit in lost_edits(live, progress["files"]).get(etcd.MANIFEST, [])}
    return {**edits, etcd.MANIFEST: [edit for edit in edits.get(etcd.MANIFEST, []) if edit.field in since]}
