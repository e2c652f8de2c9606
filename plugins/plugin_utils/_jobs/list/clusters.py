"""The local clusters, from Docker alone. `stowage list` calls this directly, since Ansible is too slow to start."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, TypedDict

import yaml

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import FORMAT_VERSION
from ....module_utils._kube.routes import DEFAULT_SCHEDULER
from ..._cluster.manifest import Manifest
from ..._providers.docker.engine import Engine
from ..._providers.docker.members import PUBLISHER, Member, containers, kube_version
from ..._text.table import table

if TYPE_CHECKING:
    from ..._run.report import Delivered

_MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"


class Cluster(TypedDict):
    name: str
    state: str
    nodes: list[str]
    #: These two are as the first control-plane node's files have them, or None if those do not say.
    kube_version: str | None
    profiles: list[str] | None


def _profiles(engine: Engine, node: str, manifest: bytes) -> list[str] | None:
    try:
        location = Manifest(manifest).location
        config = yaml.safe_load(engine.read_file(node, location.on_node) or b"") if location else {}
        return [each.get("schedulerName") or DEFAULT_SCHEDULER for each in config.get("profiles") or [{}]]
    except (StowageError, yaml.YAMLError, AttributeError, TypeError):
        return None


def _describe(engine: Engine, found: Sequence[Member], name: str) -> Cluster:
    own = [member for member in found if member.cluster == name and PUBLISHER not in member.roles]
    first = next((member for member in own if member.control_plane), None)
    manifest = engine.read_file(first.name, _MANIFEST) if first else None
    running = sum(member.running for member in own)
    state = "stopped" if not running else "running" if running == len(own) else "partly running"
    return Cluster(
        name=name,
        state=state if manifest else "incomplete",
        nodes=[member.name for member in own if member.control_plane or member.worker],
        kube_version=kube_version(engine, first) if first else None,
        profiles=_profiles(engine, first.name, manifest) if first and manifest else None,
    )


def local_clusters() -> list[Cluster]:
    engine = Engine.find()
    found = containers(engine)
    with ThreadPoolExecutor() as pool:
        return list(pool.map(functools.partial(_describe, engine, found), sorted({each.cluster for each in found})))


def lines(clusters: Sequence[Cluster]) -> list[str]:
    rows = [
        (one["name"], one["state"], len(one["nodes"]), one["kube_version"] or "?", ", ".join(one["profiles"] or "?"))
        for one in clusters
    ]
    return table(("NAME", "STATE", "NODES", "VERSION", "PROFILES"), rows) if rows else ["There is no local cluster."]


def report() -> Delivered:
    """As list.yml gives it."""
    start: Delivered = {"format_version": FORMAT_VERSION, "playbook": "list", "changed": False, "check_mode": False}
    start |= {"failed": False, "errors": [], "state": "", "warnings": [], "summary": []}
    try:
        found = local_clusters()
    except StowageError as error:
        return {**start, "failed": True, "errors": [str(error)]}
    return {**start, "summary": lines(found), "clusters": found}
