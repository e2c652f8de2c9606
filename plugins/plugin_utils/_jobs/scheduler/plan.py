"""A plan: every file that a rollout will change, with its content before and after."""

from __future__ import annotations

import dataclasses
import hashlib
import json
from collections.abc import Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import digest, encoded
from ....module_utils._kube.record import Origin, RolloutRecord
from ....module_utils._scheduler.process import MANIFEST
from ....module_utils._scheduler.transaction import Change
from ..._cluster.cluster_configuration import location_in, pointed_at
from ..._cluster.location import Location
from ..._cluster.manifest import Manifest
from ..._cluster.view import View
from ..._profiles.merge import diff, profile_meanings
from ..._profiles.validate import read
from ..._text.decoding import decode
from .routing import Routing, resumed


@dataclasses.dataclass
class NodePlan:
    view: View
    #: The scheduler's file and flags once the plan is carried out.
    content: bytes | None
    flags: Sequence[str]
    profiles: list[str]
    #: New contents by path. None removes a file.
    files: dict[str, bytes | None] = dataclasses.field(default_factory=dict)

    @property
    def restarts(self) -> bool:
        return MANIFEST in self.files

    def set_file(self, path: str, content: bytes | None) -> None:
        if self.view.content(path) != content:
            self.files[path] = content

    def restart_with(self, location: Location | None) -> None:
        """The stamp follows from the manifest that it replaces, so it always differs and yet can be planned."""
        stamp = hashlib.sha256((self.view.content(MANIFEST) or b"") + (self.content or b"")).hexdigest()
        self.files[MANIFEST] = self.view.manifest.edited(location, f"r{stamp[:15]}")

    @property
    def interim(self) -> bytes | None:
        """A manifest as good as the new one, but of another pod."""
        if not self.restarts:
            return None
        manifest = Manifest(self.files[MANIFEST] or b"")
        return manifest.edited(manifest.location, "stopping")

    @property
    def expected(self) -> dict[str, str | None]:
        """The digests that the node's files must still have."""
        watched = {MANIFEST, *self.files, *([self.view.location.on_node] if self.view.location else [])}
        return {path: digest(self.view.content(path)) for path in watched}


@dataclasses.dataclass
class Plan:
    nodes: list[NodePlan]
    #: kubeadm's ClusterConfiguration, and the file that it is to name.
    old_configuration: str
    new_configuration: str
    location: Location | None
    #: The change that this takes back, if it is a restore.
    restores: str | None = None
    notes: list[str] = dataclasses.field(default_factory=list)
    advice: list[str] = dataclasses.field(default_factory=list)
    routing: Routing = dataclasses.field(default_factory=Routing)
    #: Whether it is an uninstall, and whether there are backups or a record for that to clear away.
    uninstalls: bool = False
    has_leftovers: bool = False
    #: What an uninstall leaves although it may be ours.
    doubts: list[str] = dataclasses.field(default_factory=list)

    def node(self, host: str) -> NodePlan:
        return next(node for node in self.nodes if node.view.host == host)

    @property
    def order(self) -> list[NodePlan]:
        """Schedulers that are down go first, and the leader last, so that the lease moves once."""
        return sorted((node for node in self.nodes if node.files), key=lambda node: (node.view.is_up, node.view.leads))

    @property
    def has_changes(self) -> bool:
        return bool(self.order or self.routing.changes or self.has_leftovers) or self.changes_configuration

    @property
    def changes_configuration(self) -> bool:
        return self.old_configuration != self.new_configuration

    @property
    def routes_to_prove(self) -> list[str]:
        """A run that has died may have made others, and not proved them."""
        is_unfinished = self.last_record and not self.last_record["persisted"]
        left = [name for name, each in self.routing.after.items() if each["binding"]] if is_unfinished else []
        return sorted({*self.routing.changes, *left})

    @property
    def pending(self) -> dict[str, str]:
        """By host, the change that an earlier run has left there, neither proved nor undone."""
        return {node.view.host: change for node in self.nodes if (change := node.view.facts["pending"])}

    @property
    def last_record(self) -> RolloutRecord | None:
        return self.nodes[0].view.cluster["record"]

    @property
    def has_work(self) -> bool:
        return self.has_changes or bool(self.pending) or bool(self.last_record and not self.last_record["persisted"])

    @property
    def profiles(self) -> list[str]:
        """Those that every node will serve."""
        return [name for name in self.nodes[0].profiles if all(name in node.profiles for node in self.nodes)]

    @property
    def removed(self) -> list[str]:
        views = [node.view for node in self.nodes if node.view.is_up or node.view.served]
        served = {name for view in views for name in view.profiles}
        return sorted(served - {name for node in self.nodes for name in node.profiles})

    @property
    def added(self) -> list[str]:
        return [name for name in self.profiles if any(name not in node.view.profiles for node in self.nodes)]

    @property
    def changed(self) -> list[str]:
        """Those that are there already, and will mean something else on some node."""
        pairs = [
            (_meanings(node.view.content(node.view.location.on_node) if node.view.location else None), node.content)
            for node in self.nodes
        ]
        differing = {name for old, new in pairs for name, now in _meanings(new).items() if old.get(name) != now}
        return [name for name in self.profiles if name in differing and name not in self.added]

    @property
    def digest(self) -> str:
        """Of the cluster and of every change, but not of their order: the lease may move between two runs."""
        changes = {
            node.view.node: {
                path: [digest(node.view.content(path)), digest(after)] for path, after in node.files.items()
            }
            for node in self.nodes
        }
        parts: list[object] = [self.nodes[0].view.authority, changes, self.old_configuration, self.new_configuration]
        if self.routing.changes or self.uninstalls:
            parts += [[self.routing.way_back, self.routing.changes, self.uninstalls]]
        return "sha256:" + hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]

    def diff(self) -> str:
        pieces = []
        for node in self.order:
            for path, after in node.files.items():
                before, name = node.view.content(path), f"{node.view.host}:{path}"
                names = (name if content is not None else "/dev/null" for content in (before, after))
                pieces.append(diff(decode(before or b""), decode(after or b""), *names))
        name = "ConfigMap kube-system/kubeadm-config"
        return "".join([*pieces, diff(self.old_configuration, self.new_configuration, name, name), self.routing.diff()])

    def _change_id(self, run: str) -> str:
        """A run that finishes an interrupted change takes over its name, so that a restore takes back all of it."""
        last = self.last_record
        if self.pending:
            return max(self.pending.values())
        return str(last["change"]) if last and not last["persisted"] and not self.order else run

    def change(self, host: str, run: str, timeout: int) -> Change:
        node = self.node(host)
        return {
            "id": self._change_id(run),
            "restores": self.restores,
            "expected": node.expected,
            "files": {path: encoded(content) for path, content in node.files.items()},
            "interim": encoded(node.interim),
            "content": encoded(node.content),
            "flags": list(node.flags),
            "profiles": node.profiles,
            "was_up": node.view.is_up,
            "timeout": timeout,
        }

    def record(self, run: str, old: str, new: str) -> RolloutRecord:
        """What the cluster remembers of this change, so that it can be restored. OLD and NEW are kubeadm-config."""
        change, last = self._change_id(run), self.last_record
        record: RolloutRecord
        if last and (self.restores or change == last["change"]):
            record = {**last, "proved_by": run, "persisted": True}
        else:
            changed = (node.view.node for node in self.nodes if node.files or node.view.facts["pending"])
            record = {
                "change": None if self.restores else change,
                "proved_by": run,
                "persisted": True,
                "nodes": sorted(node.view.node for node in self.nodes),
                "changed_nodes": sorted(changed),
                "configuration_before": old,
                "configuration_after": digest(new.encode()),
            }
        if self.routing.changes and not self.restores:
            found = {name: each and resumed(each) for name, each in self.routing.way_back.items()}
            record["routes_before"] = found | record.get("routes_before", {})
        is_seen = any(node.view.cluster["routing"]["is_served"] for node in self.nodes)
        if is_seen or (last and last.get("has_routes")):
            record["has_routes"] = bool(self.routing.after) or not is_seen
        origin = origin_of(last, old)
        if old != new and not self.uninstalls:
            is_chained = origin and origin["path"] and origin["path"] == _path_in(old)
            origin = {"configuration": origin["configuration"] if origin and is_chained else old, "path": _path_in(new)}
        elif not last:
            origin = {"configuration": old, "path": None}
        if origin:
            record["origin"] = origin
        if self.uninstalls or "uninstalls" in record:
            record["uninstalls"] = self.uninstalls
        return record


def _path_in(configuration: str) -> str | None:
    location = location_in(configuration)[0]
    return location.path if location else None


def origin_of(record: RolloutRecord | None, configuration: str) -> Origin | None:
    """A record with no origin of its own still shows one, if its change was that which edited kubeadm-config."""
    if not record or "origin" in record:
        return record["origin"] if record else None
    before = record.get("configuration_before")
    if before is None or digest(before.encode()) == record["configuration_after"]:
        return None
    texts = configuration, pointed_at(before, location_in(configuration)[0])
    if record["configuration_after"] not in (digest(text.encode()) for text in texts):
        return None  # Somebody may have had it name another file since.
    return {"configuration": before, "path": _path_in(configuration)}


def _meanings(content: bytes | None) -> dict[str, str]:
    try:
        return profile_meanings({} if content is None else read(content))
    except StowageError:
        return {}
