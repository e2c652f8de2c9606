"""Profiles: each on its own, and what they must have in common."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .args import ARGS_CHECKS, FIT
from .context import Section
from .extenders import ignores_resources
from .findings import Path, dotted, quoted
from .plugins import Lineup, line_up, why_unknown
from .schema import DEFAULT_PROFILE


@dataclass(frozen=True)
class Profile:
    name: str
    written: Section
    lineup: Lineup
    configs: dict[str, Section]  # the pluginConfig entries, by plugin

    def args(self, plugin: str) -> Section:
        return self.configs.get(plugin, self.written).section("args")


def check_profiles(config: Section) -> list[Profile]:
    entries = config.each("profiles") or [Section(config.context, ("profiles", 0), {})]
    extenders_ignore = ignores_resources(config)
    profiles: list[Profile] = []
    names: dict[str, Path] = {}
    for written in entries:
        name = written.get("schedulerName", DEFAULT_PROFILE if len(entries) == 1 else "")
        if not name:
            written.error("schedulerName", "is required. Only a single profile may leave it out.")
        elif names.setdefault(name, written.path) != written.path:
            written.error("schedulerName", f"{quoted(name)} is also the name of {dotted(names[name])}.")
        written.in_range("percentageOfNodesToScore", 0, 100)
        profile = Profile(name, written, line_up(written.section("plugins")), _configs(written))
        _check_args(profile, extenders_ignore=extenders_ignore)
        profiles.append(profile)
    for profile in profiles[1:]:
        _check_same_queue(profiles[0], profile)
    return profiles


def _configs(written: Section) -> dict[str, Section]:
    configs: dict[str, Section] = {}
    for entry in written.each("pluginConfig"):
        name = entry.get("name", "")
        if configs.setdefault(name, entry) is not entry:
            entry.error("name", f"{quoted(name)} is configured twice. Join the two entries.")
        elif name in entry.context.api.banned:
            entry.error("name", why_unknown(name, entry.context))
    return configs


def _check_args(profile: Profile, *, extenders_ignore: bool) -> None:
    for name, entry in profile.configs.items():
        # The args of NodeResourcesFit alone are checked only when the plugin is loaded.
        if name not in entry.context.api.args or (name == FIT and name not in profile.lineup.loaded):
            continue
        args = entry.section("args")
        if name == FIT and extenders_ignore and args.texts("ignoredResources"):
            args.advise(
                "ignoredResources",
                "has no effect: the resources that extenders mark ignoredByScheduler replace this list.",
            )
            args.fields = {**args.fields, "ignoredResources": []}
        ARGS_CHECKS[name](args)
    if extenders_ignore and FIT not in profile.lineup.loaded and FIT not in profile.configs:
        profile.written.error("plugins", f"{FIT} is disabled, but an extender's ignoredByScheduler needs it.")


def _check_same_queue(first: Profile, other: Profile) -> None:
    """All profiles share one queue. The scheduler compares both what is written and what results."""

    def as_written(profile: Profile) -> object:
        queue = profile.lineup.sets["queueSort"]
        return [entry[:2] for entry in queue.enabled], queue.disabled

    def args_of(profile: Profile, plugin: str) -> str:
        return json.dumps(profile.configs.get(plugin, profile.written).fields.get("args"), sort_keys=True)

    ours, theirs = first.lineup.running["queueSort"], other.lineup.running["queueSort"]
    if as_written(first) != as_written(other) or (ours and theirs and ours != theirs):
        other.written.error(
            ("plugins", "queueSort"), "must be written just as in profiles[0]: profiles share one queue."
        )
        return
    if not first.lineup.sets["queueSort"].enabled and args_of(other, "") != "null":
        # With no sorter named, the scheduler takes an entry with no name for the sorter's.
        other.configs[""].error("name", "is required.")
    if ours and args_of(first, ours[0]) != args_of(other, ours[0]):
        message = f"the args of {quoted(ours[0])} must be as in profiles[0]: profiles share one queue."
        if ours[0] in other.configs:
            other.configs[ours[0]].error((), message)
        else:
            other.written.error("pluginConfig", message)
