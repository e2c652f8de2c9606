"""Hand edits that came after an upgrade began. The old kubeadm can no longer tell them from the new one's work."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping

from ....module_utils._kube import etcd
from ....module_utils._maintenance.progress import Progress
from .edits import Edit, lost_edits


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


def etcd_edits(found: list[Edit], live: Mapping[str, str], written: str) -> list[Edit]:
    """Those that were not WRITTEN by kubeadm."""
    since = {edit.field for edit in lost_edits(live, {etcd.MANIFEST: written}).get(etcd.MANIFEST, [])}
    return [edit for edit in found if edit.field in since]
