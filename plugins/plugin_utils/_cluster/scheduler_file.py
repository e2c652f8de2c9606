"""The scheduler's file across the control plane: where it belongs, and whether two say the same."""

from __future__ import annotations

from collections.abc import Sequence

from .._profiles.merge import NodeConfig, differences
from . import cluster_configuration
from .location import DEFAULT_LOCATION, Location
from .view import View

DEFAULT_PROFILE = {"schedulerName": "most-allocated-scheduler", "preset": "pack"}


def shared_location(views: Sequence[View]) -> Location:
    """The file that kubeadm-config is to name, and that a node with no --config gets."""
    text = views[0].configuration
    named = cluster_configuration.location_in(text)[0]
    own = [view.location for view in views if view.location]
    agreed = own and len({(location.path, location.on_node) for location in own}) == 1
    if agreed and not (named and named.path == own[0].path):
        return cluster_configuration.resolved(text, own[0])
    return named or cluster_configuration.resolved(text, DEFAULT_LOCATION)


def paths_needed(views: Sequence[View]) -> list[str]:
    """Every file that a plan may touch, on any node."""
    locations = [view.location for view in views if view.location]
    shared = shared_location(views)
    locations += [shared, *(view.manifest.locate(shared) for view in views if not view.manifest_problem)]
    return sorted({location.on_node for location in locations})


def is_same_config(view: View, content: bytes | None, other: bytes | None) -> bool:
    configs = [
        NodeConfig(name, each, view.manifest.flags, view.version) for name, each in (("a", content), ("b", other))
    ]
    return other is not None and not differences(configs)
