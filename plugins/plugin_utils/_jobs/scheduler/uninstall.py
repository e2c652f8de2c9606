"""A plan that takes back all that Stowage has ever done to the scheduler."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Collection, Mapping, Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import decoded, digest, encoded
from ....module_utils._scheduler.history import History, Span
from ....module_utils._scheduler.process import MANIFEST
from ....module_utils._scheduler.survey import Past
from ..._cluster import scheduler_file
from ..._cluster.cluster_configuration import location_in, pointed_at
from ..._cluster.fitness import manifest_problem
from ..._cluster.location import Location
from ..._cluster.manifest import Manifest
from ..._cluster.view import View
from ..._profiles.merge import profile_names, redact, take_back
from ..._profiles.validate import read
from .plan import NodePlan, Plan, origin_of


def paths_needed(views: Sequence[View], past: Past) -> list[str]:
    """On the node whose PAST that is."""
    return sorted({*scheduler_file.paths_needed(views), *past["history"]["files"], *_first_file(past["history"])})


def _first_manifest(history: History) -> Manifest | None:
    spans = history["files"].get(MANIFEST)
    try:
        return Manifest(decoded(spans[0]["before"]) or b"") if spans else None
    except StowageError:
        return None


def _first_file(history: History) -> list[str]:
    first = _first_manifest(history)
    return [first.location.on_node] if first and first.location else []


@dataclasses.dataclass
class _Node:
    view: View
    history: History
    #: The profiles that the run names, and so are ours.
    named: Collection[str]
    advice: list[str] = dataclasses.field(default_factory=list)
    #: What each of the scheduler's files is to hold. None removes it.
    files: dict[str, bytes | None] = dataclasses.field(default_factory=dict)
    #: Those in which somebody else has had a hand since our first change.
    edited: set[str] = dataclasses.field(default_factory=set)
    #: Whether a file that we made stays in use.
    is_handed_over: bool = False

    def content(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.view.content(path)

    def take_back_files(self, shared: Location) -> None:
        loaded = [location.on_node for location in (self.view.location, shared) if location]
        for path in dict.fromkeys(path for path in (*self.history["files"], *loaded) if path != MANIFEST):
            spans, content = self.history["files"].get(path, []), self.view.content(path)
            for span in reversed(spans):
                content = self._without(path, span, content)
            if content and not self.history["is_whole"] and not (spans and spans[0]["before"] is None):
                content = self._before_history(path, content)
            self.files[path] = content

    def follow(self, elder: _Node) -> None:
        """A node that has joined since our first change has no earlier state. It gets that of the ELDER."""
        theirs, own = elder.view.location, self.view.location
        if not (theirs and own):
            return
        found, kept = elder.view.content(theirs.on_node), elder.content(theirs.on_node)
        self.advice, self.edited = [], {own.on_node} if theirs.on_node in elder.edited else set()
        span = Span(change="", before=encoded(kept), after=digest(found), wrote=encoded(found))
        self.files[own.on_node] = self._without(own.on_node, span, self.view.content(own.on_node))

    def _without(self, path: str, span: Span, content: bytes | None) -> bytes | None:
        before, wrote = decoded(span["before"]), decoded(span["wrote"])
        if digest(content) == span["after"]:
            return before
        if content in (None, before) or span["after"] is None:
            return content
        self.edited.add(path)
        if wrote is None:
            content, doubtful = take_back.take_back_by_looks(self.view.config, before, content or b"", self.named)
            self._doubt(path, doubtful)
        else:
            content, lost = take_back.take_back(self.view.config, before, wrote, content or b"")
            self.advice += [f"Somebody has edited our profile {name} in {path}. It goes all the same." for name in lost]
        return content

    def _before_history(self, path: str, content: bytes) -> bytes | None:
        if take_back.is_ours(content) and path not in self.edited:
            self.advice.append(
                f"Stowage made {path}, and the oldest backups are gone, so all that it holds counts as ours."
            )
            return None
        result, doubtful = take_back.take_back_by_looks(self.view.config, None, content, self.named)
        self._doubt(path, doubtful)
        return result

    def _doubt(self, path: str, names: Sequence[str]) -> None:
        self.advice += [
            f"The backups do not say who put the profile {name} into {path}, so it stays. If Stowage did, name it in "
            "scheduler_profiles when you uninstall."
            for name in names
        ]

    def _location(self) -> Location | None:
        """The file that the scheduler is to load."""
        now, first, files = self.view.location, _first_manifest(self.history), self.history["files"]
        if not now:
            return None
        original = first.location if first and first.location and self.content(first.location.on_node) else None
        if self.content(now.on_node) is None:  # `kubeadm upgrade` may have switched it to a copy of ours.
            return original
        spans = files.get(now.on_node)
        is_our_flag = first and not first.location and spans and spans[0]["change"] == files[MANIFEST][0]["change"]
        return None if is_our_flag and now.on_node not in self.edited else now

    def plan(self) -> NodePlan:
        view, location, last = self.view, self._location(), self.history["files"].get(MANIFEST, [None])[-1]
        manifest = view.manifest
        if last and last["before"] and last["after"] == digest(view.content(MANIFEST)):
            with contextlib.suppress(StowageError):
                found = Manifest(decoded(last["before"]))
                manifest = found if found.location or not location else manifest
        text = manifest.unmarked(location, _first_manifest(self.history))
        location = Manifest(text).location
        content = self.content(location.on_node) if location else None
        if location and content:
            self.is_handed_over = location.on_node in self.edited and take_back.is_ours(content)
            if self.is_handed_over:
                self.advice.append(f"{location.on_node} stays in use, since it holds somebody else's settings.")
                content = take_back.disowned(content)
            self.files[location.on_node] = content = take_back.startable(view.config, content)
        node = NodePlan(
            view, content, Manifest(text).flags, profile_names(None if location is None else read(content or b""))
        )
        for path, each in {**self.files, MANIFEST: text}.items():
            node.set_file(path, each)
        if (location and location.on_node in node.files) or view.is_stale or not view.is_up:
            node.files[MANIFEST] = text  # Even if it is the same: the interim manifest ends the old process.
        return node


def _configuration(nodes: Sequence[_Node], past: Past) -> str:
    view = nodes[0].view
    text, origin = view.configuration, origin_of(view.cluster["record"], view.configuration)
    named = location_in(text)[0]
    if not named:
        return text
    is_ours = origin["path"] == named.path if origin else past["wrote_configuration"]
    is_ours &= not all(each.is_handed_over for each in nodes)
    if origin and is_ours:
        first = origin["configuration"]
        text = first if pointed_at(first, named) == text else pointed_at(text, location_in(first)[0])
    elif is_ours:
        text = pointed_at(text, None)
    named = location_in(text)[0]
    if named and any(named.on_node in each.view.facts["files"] and not each.content(named.on_node) for each in nodes):
        return pointed_at(text, None)  # Or the next upgrade would leave that node with no scheduler.
    return text


def _as_it_is(views: Sequence[View]) -> Plan:
    nodes = [NodePlan(view, view.config.content, view.manifest.flags, view.profiles) for view in views]
    return Plan(nodes, views[0].configuration, views[0].configuration, None)


def plan_uninstall(views: Sequence[View], pasts: Mapping[str, Past], named: Collection[str]) -> Plan:
    """PASTS are by host. NAMED are profiles that count as ours where the history does not say."""
    if problems := [manifest_problem(view) for view in views if view.manifest_problem]:
        raise StowageError("\n".join(problems))
    record, past = views[0].cluster["record"], pasts[views[0].host]
    has_history = any(each["history"]["files"] or each["history"]["changes"] for each in pasts.values())
    if record.get("uninstalls") and record["persisted"] if record else not has_history:
        return dataclasses.replace(_as_it_is(views), uninstalls=True, has_leftovers=bool(record))
    nodes = [_Node(view, pasts[view.host]["history"], named) for view in views]
    elders = [each for each in nodes if each.view.node not in past["newer_nodes"]]
    shared, plans = scheduler_file.shared_location(views), {}
    for each in sorted(nodes, key=lambda each: each not in elders):
        if each not in elders:
            each.history = {**each.history, "is_whole": False}
        try:
            each.take_back_files(shared)
            if elders and each not in elders:
                each.follow(max(elders, key=lambda elder: elder.history["is_whole"]))
            plans[each.view.host] = each.plan()
        except StowageError as error:
            raise StowageError(
                f"{each.view.label}: our changes cannot be taken out of the scheduler's file: {redact(str(error))} "
                "Correct the file, and run again."
            ) from error
    old, new = views[0].configuration, _configuration(nodes, past)
    plan = Plan(
        [plans[view.host] for view in views], old, new, location_in(new)[0], uninstalls=True, has_leftovers=True
    )
    plan.advice = [*dict.fromkeys(line for each in nodes for line in each.advice)]
    if len({tuple(sorted(node.profiles)) for node in plan.nodes}) > 1:
        plan.advice.append("The nodes had different profiles before Stowage's first change, and will again.")
    if not plan.location and any(node.content for node in plan.nodes):
        plan.advice.append(
            "As before Stowage, kubeadm-config will not name the scheduler's file, so `kubeadm upgrade` drops it."
        )
    return plan
