"""What a preview compares, and what it takes a file's cluster to run."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.objects import is_control_plane
from ..._placement.cluster import Cluster
from ..._placement.preview import CONTROL
from ..._placement.schedulers import refusals
from ..._profiles.merge import DesiredConfig, desired_config, expanded_profiles
from ..._profiles.merge.meaning import name_of
from ..._profiles.presets import GPUS, PRESETS
from ..._profiles.validate.schema import Profile
from ..._version import Version


def version_in(cluster: Cluster) -> Version | None:
    """The commonest of the control plane's kubelets, or else of all. A worker's may lag by three minors."""
    found: dict[bool, Counter[Version]] = {True: Counter(), False: Counter()}
    for node in cluster.nodes.values():
        with contextlib.suppress(StowageError):
            text = node.item["status"].get("nodeInfo", {}).get("kubeletVersion")
            found[is_control_plane(node.item)][Version.parse(text)] += 1
    return next((version for version, _ in (found[True] or found[False]).most_common(1)), None)


def read_entries(given: Sequence[object]) -> DesiredConfig:
    """preview_profiles. A preset's name alone is an entry, and an entry with no name has its preset's."""
    entries = [{"preset": entry} if isinstance(entry, str) else entry for entry in given]
    named = [{"schedulerName": e["preset"], **e} if isinstance(e, dict) and "preset" in e else e for e in entries]
    try:
        return desired_config(named)
    except StowageError as error:
        raise StowageError(str(error).replace("scheduler_profiles", "preview_profiles")) from None


def presets_for(cluster: Cluster) -> DesiredConfig:
    has_gpus = any(node.allocatable[name] for node in cluster.workers for name in GPUS)
    return read_entries([name for name in PRESETS if has_gpus or name != "pack-gpu"])


def compared(sources: Sequence[DesiredConfig], version: Version) -> dict[str, Profile]:
    """By the name to show."""
    found: dict[str, Profile] = {}
    for profile in (profile for source in sources for profile in expanded_profiles(source, version)):
        name = name_of(profile)
        if errors := refusals(profile, version):
            raise StowageError("\n- ".join([f"kube-scheduler {version} would refuse the profile {name}:", *errors]))
        if found.get(name) != profile:
            found[f"{name} ({len(found) + 2})" if name in (CONTROL, *found) else name] = profile
    return found
