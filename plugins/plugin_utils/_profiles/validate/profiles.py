"""Profiles: each on its own, and what they must have in common."""

from __future__ import annotations

import json
from dataclasses import dataclass

from .args import FIT, check_args
from .context import Context, Data, items
from .extenders import ignores_resources
from .findings import Path, dotted, quoted
from .plugins import Lineup, line_up, why_unknown
from .schema import DEFAULT_PROFILE


@dataclass(frozen=True)
class Profile:
    name: str
    path: Path
    written: Data
    lineup: Lineup
    configs: dict[str, tuple[Path, Data]]  # the pluginConfig entries, by plugin


def check_profiles(config: Data, context: Context) -> list[Profile]:
    written = config.get("profiles") or [{}]
    extenders_ignore = ignores_resources(config)
    profiles: list[Profile] = []
    names: dict[str, Path] = {}
    for index, data in enumerate(written):
        path = ("profiles", index)
        name = data.get("schedulerName", DEFAULT_PROFILE if len(written) == 1 else "")
        if not name:
            context.report.error((*path, "schedulerName"), "is required. Only a single profile may leave it out.")
        elif names.setdefault(name, path) != path:
            context.report.error((*path, "schedulerName"), f"{quoted(name)} is also the name of {dotted(names[name])}.")
        context.in_range((*path, "percentageOfNodesToScore"), data.get("percentageOfNodesToScore", 0), 0, 100)
        lineup = line_up(data.get("plugins", {}), (*path, "plugins"), context)
        profile = Profile(name, path, data, lineup, _configs(data, path, context))
        _check_args(profile, context, extenders_ignore=extenders_ignore)
        profiles.append(profile)
    for profile in profiles[1:]:
        _check_same_queue(profiles[0], profile, context)
    return profiles


def _configs(data: Data, path: Path, context: Context) -> dict[str, tuple[Path, Data]]:
    configs: dict[str, tuple[Path, Data]] = {}
    for at, entry in items(data, path, "pluginConfig"):
        name = entry.get("name", "")
        if configs.setdefault(name, (at, entry))[0] != at:
            context.report.error((*at, "name"), f"{quoted(name)} is configured twice. Join the two entries.")
        elif name in context.api.banned:
            context.report.error((*at, "name"), why_unknown(name, context))
    return configs


def _check_args(profile: Profile, context: Context, *, extenders_ignore: bool) -> None:
    for name, (path, entry) in profile.configs.items():
        # The args of NodeResourcesFit alone are checked only when the plugin is loaded.
        if name not in context.api.args or (name == FIT and name not in profile.lineup.loaded):
            continue
        args = entry.get("args", {})
        if name == FIT and extenders_ignore and args.get("ignoredResources"):
            context.report.advise(
                (*path, "args", "ignoredResources"),
                "has no effect: the resources that extenders mark ignoredByScheduler replace this list.",
            )
            args = {**args, "ignoredResources": []}
        check_args(name, args, (*path, "args"), context)
    if extenders_ignore and FIT not in profile.lineup.loaded and FIT not in profile.configs:
        context.report.error(
            (*profile.path, "plugins"), f"{FIT} is disabled, but an extender's ignoredByScheduler needs it."
        )


def _check_same_queue(first: Profile, other: Profile, context: Context) -> None:
    """All profiles share one queue. The scheduler compares both what is written and what results."""

    def as_written(profile: Profile) -> object:
        queue = profile.lineup.sets["queueSort"]
        return [entry[:2] for entry in queue.enabled], queue.disabled

    def args_of(profile: Profile, plugin: str) -> str:
        args = profile.configs[plugin][1].get("args") if plugin in profile.configs else None
        return json.dumps(args, sort_keys=True)

    ours, theirs = first.lineup.running["queueSort"], other.lineup.running["queueSort"]
    if as_written(first) != as_written(other) or (ours and theirs and ours != theirs):
        context.report.error(
            (*other.path, "plugins", "queueSort"), "must be written just as in profiles[0]: profiles share one queue."
        )
        return
    compared = ours[:1]
    if not first.lineup.sets["queueSort"].enabled and "" in other.configs and args_of(other, "") != "null":
        # With no sorter named, the scheduler takes an entry with no name for the sorter's.
        context.report.error((*other.configs[""][0], "name"), "is required.")
    for plugin in compared:
        if args_of(first, plugin) != args_of(other, plugin):
            at = other.configs[plugin][0] if plugin in other.configs else (*other.path, "pluginConfig")
            context.report.error(
                at, f"the args of {quoted(plugin)} must be as in profiles[0]: profiles share one queue."
            )
