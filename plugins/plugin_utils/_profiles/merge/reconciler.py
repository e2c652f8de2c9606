"""From the nodes' files and the desired configuration to the file that each node should have."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ....module_utils._base.errors import StowageError
from ..._text.data import identical, plain
from ..validate import Finding
from ..validate.schema import V1, Profile, SchedulerConfig
from .agreement import conflict, moot_settings
from .api import API_VERSIONS, conversion_note, convert
from .desired import DesiredConfig, Overlay
from .diffs import redact
from .draft import Draft, carry_flags, complete_profiles, drop_lease, from_nothing, from_other_node, from_own_file
from .meaning import (
    KUBECONFIG,
    NODE_LOCAL,
    default_of,
    meaning,
    name_of,
    named_profiles,
    profile_names,
    settings,
    url_of,
    with_profiles,
    with_settings,
)
from .node import NodeConfig, load, silenced_settings, write
from .validation import Reviewer


@dataclass(frozen=True)
class Outcome:
    """`content` is None when the node has no file and needs none. `advice` is about what the run names."""

    content: bytes | None
    changed: bool
    config: SchedulerConfig
    profile_names: list[str]
    advice: list[Finding]
    notes: list[str]


def reconcile(
    nodes: Sequence[NodeConfig], desired: DesiredConfig, *, extra_plugins: Collection[str] = ()
) -> dict[str, Outcome]:
    """Merge what is desired into every node's file, or raise StowageError with all that stands in the way."""
    if not nodes:
        return {}
    outcomes = _Merge(sorted(nodes, key=lambda node: node.name), desired, Reviewer(desired, extra_plugins)).outcomes()
    return {node.name: outcomes[node.name] for node in nodes}


class _Merge:
    def __init__(self, nodes: list[NodeConfig], desired: DesiredConfig, reviewer: Reviewer) -> None:
        self.nodes, self.desired, self.reviewer = nodes, desired, reviewer
        self.moot = moot_settings(nodes)
        # Why a node's own file is of no use, by the node's name.
        self.unusable: dict[str, str] = {}
        self.loaded: dict[str, SchedulerConfig] = {}

    def outcomes(self) -> dict[str, Outcome]:
        own = self._own_drafts()
        # Left with no profiles, a file would imply a stock default-scheduler, on which it had no opinion.
        emptied = [draft for draft in own if set(profile_names(draft.config)) <= set(self.desired.absent)]
        _share_profiles(emptied, [draft for draft in own if not draft.node.broken])
        overlay = Overlay(self.desired, min(node.version for node in self.nodes), _oldest_api_version(own))
        own = [merged for draft in own if (merged := self._merged_if_usable(draft, overlay))]
        drafts = self._for_every_node(own, overlay)
        _share_profiles(drafts, own)
        for draft in drafts:
            complete_profiles(draft, self.desired.names)

        any_file = any(draft.node.content is not None or not _is_stock(draft) for draft in drafts)
        changed = {draft.node.name for draft in drafts if any_file and not self._is_in_place(draft)}
        for draft in drafts:
            carry_flags(draft, rewriting=draft.node.name in changed)
        reviews = {draft.node.name: self.reviewer.review(draft.node, draft.config) for draft in drafts}
        self.reviewer.refuse_faults(reviews)

        outcomes, on_text = {}, self.reviewer.advice_on_text(self.nodes[0])
        for draft in drafts:
            node, rewritten = draft.node, draft.node.name in changed
            config = plain(draft.config if rewritten else self.loaded.get(node.name, draft.config))
            outcomes[node.name] = Outcome(
                content=write(config, draft.template) if rewritten else node.content,
                changed=rewritten,
                config=config,
                profile_names=profile_names(config),
                advice=[*reviews[node.name].advice, *on_text],
                notes=[redact(note) for note in (*draft.notes, *_notes_on_file(self.desired, draft))],
            )
        return outcomes

    def _own_drafts(self) -> list[Draft]:
        refusals = []
        for node in self.nodes:
            if node.content is None or not node.content.strip():
                continue
            try:
                self.loaded[node.name] = load(node.content)
            except StowageError as error:
                self.unusable[node.name] = redact(str(error))
                if not node.broken:
                    refusals.append(f"{node.name}: the scheduler's file cannot be read: {self.unusable[node.name]}")
        if refusals:
            fix = "The scheduler is up but would not start again. Correct the file, or run with scheduler_restore=true."
            raise StowageError("\n".join([*refusals, fix]))
        return [from_own_file(node, self.loaded[node.name]) for node in self.nodes if node.name in self.loaded]

    def _merged_if_usable(self, draft: Draft, overlay: Overlay) -> Draft | None:
        """A file is given up only when its scheduler is down and the run leaves it faulty."""
        merged = replace(draft, config=overlay.apply(draft.config))
        if draft.node.broken and not self.reviewer.accepts(draft.node, draft.config):
            trial = replace(merged, notes=[])
            complete_profiles(trial, self.desired.names)
            if faults := self.reviewer.review(draft.node, trial.config).other_faults:
                self.unusable[draft.node.name] = " ".join(map(str, faults))
                return None
        return merged

    def _for_every_node(self, own: list[Draft], overlay: Overlay) -> list[Draft]:
        """The schedulers that are up have the say; if none of those has a file, the others do."""
        if not own:
            return self._afresh(overlay)
        if all(draft.node.broken for draft in own):
            self._drop_unproven_leases(own)
        deciding = {draft.node.name: draft for draft in [d for d in own if not d.node.broken] or own}
        configs = {name: draft.config for name, draft in deciding.items()}
        if dispute := conflict(configs, self.moot):
            raise StowageError(dispute)
        donor, by_name, drafts = next(iter(deciding.values())), {draft.node.name: draft for draft in own}, []
        for node in self.nodes:
            draft = by_name.get(node.name)
            if draft and (node.name in deciding or not conflict(configs | {node.name: draft.config}, self.moot)):
                configs[node.name] = draft.config
                drafts.append(draft)
                continue
            taken = from_other_node(node, donor)
            local = {s: value for s, value in settings(draft.config if draft else {}).items() if s[0] in NODE_LOCAL}
            taken.config = overlay.apply(with_settings(taken.config, local))
            why = "The scheduler is down and its file disagrees with the others." if draft else self._lack(node)
            taken.notes.insert(0, f"{why} It takes the file of {donor.node.name}.")
            drafts.append(taken)
        return drafts

    def _drop_unproven_leases(self, own: list[Draft]) -> None:
        stock_is_up = any(node.content is None and not node.broken for node in self.nodes)
        for draft in own:
            never_ran = not settings(self.loaded[draft.node.name]).get(KUBECONFIG)
            if stock_is_up or never_ran:
                drop_lease(draft)

    def _afresh(self, overlay: Overlay) -> list[Draft]:
        if self.unusable and self.desired.file is None:
            lines = [
                f"{name}: the scheduler is down and its file is faulty: {why}" for name, why in self.unusable.items()
            ]
            lines.append(
                "No other node has a file to copy. Run with scheduler_restore=true to undo the last change, "
                "or give a whole new configuration in scheduler_config_file."
            )
            raise StowageError("\n".join(lines))
        drafts = [from_nothing(node) for node in self.nodes]
        for draft in drafts:
            draft.config = overlay.apply(draft.config)
            if draft.node.content is not None:
                draft.notes.append(f"{self._lack(draft.node)} No other node has one to copy, so it starts afresh.")
        return drafts

    def _lack(self, node: NodeConfig) -> str:
        if node.name in self.unusable:
            return f"The scheduler is down and its file is faulty ({self.unusable[node.name].rstrip('.')})."
        return "The node has no --config." if node.content is None else "The node's file is missing or empty."

    def _is_in_place(self, draft: Draft) -> bool:
        """Meaning overlooks some faults, such as an unknown field with no value, so the file must be sound too."""
        node, current = draft.node, self.loaded.get(draft.node.name)
        if current is None or node.content is None:
            return False
        return identical(meaning(current), meaning(draft.config)) and self.reviewer.accepts(node, node.content)


def _is_stock(draft: Draft) -> bool:
    return identical(meaning(draft.config), meaning(from_nothing(draft.node).config))


def _oldest_api_version(drafts: list[Draft]) -> str:
    in_use = [draft.config.get("apiVersion") for draft in [d for d in drafts if not d.node.broken] or drafts]
    return next((api_version for api_version in API_VERSIONS if api_version in in_use), V1)


def _share_profiles(drafts: list[Draft], sources: list[Draft]) -> None:
    """Give every node the profiles that only some have."""
    pool: dict[str, tuple[str, Profile]] = {}
    for source in sorted(sources, key=lambda draft: draft.node.broken):
        for profile in filter(name_of, named_profiles(source.config)):
            pool.setdefault(name_of(profile), (source.node.name, profile))
    for draft in drafts:
        present = set(profile_names(draft.config))
        missing = {name: found for name, found in pool.items() if name not in present}
        copies = convert({"profiles": [profile for _, profile in missing.values()]}, draft.config.get("apiVersion", V1))
        draft.config = with_profiles(draft.config, named_profiles(draft.config) + copies["profiles"])
        draft.notes += [f"The profile {name} was copied from {node}." for name, (node, _) in missing.items()]


def _notes_on_file(desired: DesiredConfig, draft: Draft) -> list[str]:
    """Where the result is not what a reader of scheduler_config_file would expect."""
    if desired.api_version is None:
        return []
    notes, config, values = [], draft.config, settings(draft.config)
    if desired.api_version != config["apiVersion"]:
        notes.append(conversion_note(desired.source, desired.api_version, config["apiVersion"]))
    for setting, value in desired.ignored.items():
        if value not in ("", values.get(setting, default_of(setting))):
            what = "kubeconfig" if setting == KUBECONFIG else "lease"
            notes.append(f"{'.'.join(setting)} in {desired.source} was not applied: the node keeps its {what}.")
    for setting, value in silenced_settings(draft.node).items():
        if desired.settings.get(setting, value) != value:
            notes.append(f"{'.'.join(setting)} in {desired.source} overrides the flag in the scheduler's manifest.")
    kept = [f"the profile {name}" for name in profile_names(config) if name not in desired.names]
    named = set(map(url_of, desired.extenders))
    kept += [f"the extender {url_of(e)}" for e in config.get("extenders") or () if url_of(e) not in named]
    if kept:
        notes.append(f"Kept, though {desired.source} does not name it: {', '.join(kept)}.")
    return notes
