"""What one node's scheduler would be without Stowage, worked out from the node's history."""

from __future__ import annotations

import dataclasses

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import decoded, digest, encoded
from ....module_utils._scheduler.history import History, Span
from ....module_utils._scheduler.process import MANIFEST
from ..._cluster.location import Location
from ..._cluster.manifest import Manifest
from ..._cluster.scheduler_file import is_same_config
from ..._cluster.view import View
from ..._profiles.merge import DesiredConfig, profile_names, take_back
from ..._profiles.validate import read
from .plan import NodePlan


def _manifest(text: str | None) -> Manifest | None:
    try:
        return Manifest(decoded(text) or b"")
    except StowageError:
        return None


def first_manifest(history: History) -> Manifest | None:
    spans = history["files"].get(MANIFEST)
    return _manifest(spans[0]["before"]) if spans else None


@dataclasses.dataclass
class NodePast:
    view: View
    history: History
    #: What the run's inventory asks for, which shows what is ours where the history does not.
    desired: DesiredConfig
    advice: list[str] = dataclasses.field(default_factory=list)
    #: What stays although it may be ours.
    doubts: list[str] = dataclasses.field(default_factory=list)
    #: What each of the scheduler's files is to hold. None removes it.
    files: dict[str, bytes | None] = dataclasses.field(default_factory=dict)
    #: Those that we made.
    made: set[str] = dataclasses.field(default_factory=set)
    #: Whether one of those stays in use.
    is_handed_over: bool = False

    def content(self, path: str) -> bytes | None:
        return self.files[path] if path in self.files else self.view.content(path)

    def _spans(self, path: str) -> list[Span]:
        return self.history["files"].get(path, [])

    @property
    def _original(self) -> Location | None:
        first = first_manifest(self.history)
        return first.location if first else None

    def take_back_files(self, shared: Location) -> None:
        original = self._original.on_node if self._original else None
        loaded = [location.on_node for location in (self.view.location, shared) if location]
        paths = dict.fromkeys(path for path in (*self.history["files"], *loaded) if path != MANIFEST)
        for path in sorted(paths, key=lambda path: path != original):
            spans, content = self._spans(path), self.view.content(path)
            if next((span["before"] is None for span in spans if span["after"]), False):
                self.made.add(path)
            model = self._model(original) if original and original != path and path in self.made else None
            for span in reversed(spans):
                content = self._without(path, span, content, model)
            oldest = decoded(spans[0]["before"]) if spans else content
            was_rebuilt = oldest and take_back.is_ours(oldest) and (path == original or not self.history["files"])
            if content and oldest and (was_rebuilt or not self.history["is_whole"]):
                content = self._before_history(path, content, oldest)
            elif content and oldest and path != original and self._may_be_moved(path):
                content = self._by_looks(path, None, content)
            elif original and not self.content(original) and self.view.location and path == loaded[0]:
                content = content or model  # Our spare copy is all that is left of their file.
            self.files[path] = content

    def _model(self, original: str) -> bytes | None:
        spans = self._spans(original)
        return self.content(original) or (decoded(spans[0]["before"]) if spans else None)

    def _may_be_moved(self, path: str) -> bool:
        """Whether the scheduler loads it now, and our first change was to another file."""
        firsts = {name: spans[0]["change"] for name, spans in self.history["files"].items() if name != MANIFEST}
        is_loaded = self.view.location and self.view.location.on_node == path
        return bool(is_loaded and firsts and firsts.get(path) != min(firsts.values()))

    def is_a_copy_of(self, other: NodePast) -> bool:
        """As a node is that was rebuilt under its old name."""
        own, theirs = self.view.config.content, other.view.config.content
        return bool(own and own == theirs and other.history["files"] and not self.history["files"])

    def follow(self, elder: NodePast) -> None:
        """A node that has joined since our first change has no earlier state. It gets that of the ELDER."""
        theirs, own = elder.view.location, self.view.location
        if not (theirs and own):
            return
        found, kept = elder.view.content(theirs.on_node), elder.content(theirs.on_node)
        content, pending = self.view.content(own.on_node), elder.view.facts["pending"]
        saved = elder.view.facts["backups"][pending]["before"].get(theirs.on_node) if pending else None
        if saved and content != found:  # An unfinished run has got as far as the elder.
            found = decoded(saved["content"])
        self.advice, self.doubts, self.made = [], [], {own.on_node} if theirs.on_node in elder.made else set()
        span = Span(change="", before=encoded(kept), after=digest(found), wrote=encoded(found))
        self.files[own.on_node] = self._without(own.on_node, span, content)

    def _without(self, path: str, span: Span, content: bytes | None, model: bytes | None = None) -> bytes | None:
        """If the file began as a spare copy, MODEL is what the file that it copies would be without us."""
        before, wrote = decoded(span["before"]), decoded(span["wrote"])
        if digest(content) == span["after"]:
            return before
        if content is None or content == before or span["after"] is None:
            return content
        if wrote is None:
            return self._by_looks(path, before or model, content)
        found = take_back.take_back(self.view.config, before or model, wrote, content)
        self.advice += [f"Somebody has edited our profile {n} in {path}. It goes all the same." for n in found.removed]
        return self._noting_doubts(path, found)

    def _before_history(self, path: str, content: bytes, oldest: bytes) -> bytes | None:
        if not take_back.is_ours(oldest):
            return self._by_looks(path, None, content)
        self.made.add(path)
        self.advice.append(f"Stowage made {path}, and the oldest backups are gone, so its profiles count as ours.")
        return self._by_looks(path, None, content, *profile_names(read(oldest)))

    def _by_looks(self, path: str, before: bytes | None, content: bytes, *ours: str) -> bytes | None:
        """An absent profile counts as ours only if it is there today. Otherwise a rollout may have removed it."""
        absent = [name for name in self.desired.absent if name in self.view.profiles_on_disk]
        found = take_back.by_looks(self.view.config, before, content, self.desired, [*ours, *absent], path in self.made)
        self.advice += [
            f"The profile {name} in {path} counts as ours by its looks, and goes."
            for name in found.removed
            if name not in ours
        ]
        return self._noting_doubts(path, found)

    def _noting_doubts(self, path: str, found: take_back.Result) -> bytes | None:
        self.doubts += [
            f"The profile {name} in {path} has changed since Stowage last wrote there, and stays as it is now. "
            f"Before Stowage it was:\n{text.rstrip()}"
            for name, text in found.lost.items()
        ]
        self.doubts += [
            f"The backups do not say who put the profile {name} into {path}, so it stays. An uninstall takes it too "
            "if scheduler_profiles has it with state: absent."
            for name in found.doubtful
        ]
        return found.content

    def _has_our_flag(self, path: str) -> bool:
        for span in reversed(self._spans(MANIFEST)):
            before, wrote = _manifest(span["before"]), _manifest(span["wrote"])
            if before and not before.location:
                if wrote:
                    return bool(wrote.location and wrote.location.on_node == path)
                is_undone = span["after"] == digest(decoded(span["before"]))
                return not is_undone and span["change"] == self._spans(path)[0]["change"]
        return False

    def _location(self) -> Location | None:
        """The file that the scheduler is to load."""
        now, original = self.view.location, self._original
        if not now:
            return None
        content, spans = self.content(now.on_node), self._spans(now.on_node)
        if content is None:  # `kubeadm upgrade` may have switched it to a copy of ours.
            return original if original and self.content(original.on_node) else None
        is_as_found = spans and is_same_config(self.view, content, decoded(spans[0]["before"]))
        return None if is_as_found and self._has_our_flag(now.on_node) else now

    def plan(self) -> NodePlan:
        view, location = self.view, self._location()
        manifest, content = view.manifest, view.content(MANIFEST)
        for span in reversed(self._spans(MANIFEST)):
            found = _manifest(span["before"])
            if span["after"] != digest(content) or not found or (location and not found.location):
                break
            manifest, content = found, decoded(span["before"])
        text = manifest.unmarked(location, first_manifest(self.history))
        location = Manifest(text).location
        content = self.content(location.on_node) if location else None
        if location and content:
            self.is_handed_over = location.on_node in self.made
            if self.is_handed_over:
                self.advice.append(f"{location.on_node} stays in use, since it holds settings that may not be ours.")
                content = take_back.disowned(content)
            self.files[location.on_node] = content = take_back.startable(view.config, content)
        self.doubts += [
            f"{view.host}: no scheduler loads {path}, but somebody has edited it, so it stays."
            for path in sorted(self.made - {location and location.on_node})
            if self.content(path)
        ]
        node = NodePlan(
            view, content, Manifest(text).flags, profile_names(None if location is None else read(content or b""))
        )
        for path, each in {**self.files, MANIFEST: text}.items():
            node.set_file(path, each)
        if (location and location.on_node in node.files) or view.is_stale or not view.is_up:
            node.files[MANIFEST] = text  # Even if it is the same: the interim manifest ends the old process.
        return node
