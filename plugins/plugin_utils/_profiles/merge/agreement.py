"""Whether the nodes' files say the same about the cluster."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ....module_utils._base.errors import StowageError
from ..._text.data import fingerprint
from ..._text.yaml_dump import dump
from ..validate.schema import SchedulerConfig
from .diffs import diff, redact
from .meaning import LEASE, NODE_LOCAL, Setting, meaning, name_of, settings, with_settings
from .node import NodeConfig, load, overridden_settings


def differences(nodes: Sequence[NodeConfig]) -> str:
    """A diff of what the files mean cluster-wide, or "" when they agree. No --config counts as a stock file."""
    moot, views, unreadable = moot_settings(nodes), {}, []
    for node in sorted(nodes, key=lambda node: node.name):
        try:
            views[node.name] = _view({} if node.content is None else load(node.content), moot)
        except StowageError as error:
            unreadable.append(f"{node.name}: the scheduler's file cannot be read: {redact(str(error))}\n")
    return "".join(unreadable) + _diffs(views)


def moot_settings(nodes: Sequence[NodeConfig]) -> set[Setting]:
    """Those that a flag overrides on every node."""
    overridden = [overridden_settings(node) for node in nodes]
    return set.intersection(*overridden) if overridden else set()


def conflict(configs: Mapping[str, SchedulerConfig], moot: Collection[Setting]) -> str:
    """Explain what no merge can settle, or return "". A profile that only some nodes have is not a conflict."""
    views = {name: _view(config, moot) for name, config in configs.items()}
    variants: dict[str, set[str]] = {}
    for view in views.values():
        for profile in view["profiles"]:
            variants.setdefault(name_of(profile), set()).add(fingerprint(profile))
    disputed = sorted(name for name, spellings in variants.items() if len(spellings) > 1)
    for view in views.values():
        view["profiles"] = [profile for profile in view["profiles"] if name_of(profile) in disputed]
        if not view["profiles"]:
            del view["profiles"]
    shown = _diffs(views)
    if not shown:
        return ""

    values = [settings(view) | {("extenders",): view.get("extenders")} for view in views.values()]
    differing = sorted({key for v in values for key in v if len({fingerprint(other.get(key)) for other in values}) > 1})
    fixes = [f"Name the profile {name} in scheduler_profiles, as every node should have it." for name in disputed]
    if open_to_a_file := [".".join(setting) for setting in differing if setting not in LEASE]:
        fixes.append(f"Give {', '.join(open_to_a_file)} in scheduler_config_file, as every node should have it.")
    if set(differing) & set(LEASE):
        fixes.append("Make leaderElection the same in the nodes' files by hand: a run never changes the lease.")
    return (
        f"The control-plane nodes' scheduler files disagree, and this run does not say which is right.\n{shown}"
        + "\n".join(fixes)
    )


def _view(config: SchedulerConfig, moot: Collection[Setting]) -> SchedulerConfig:
    whole = meaning(config)
    lists: SchedulerConfig = {"profiles": whole["profiles"]}
    if "extenders" in whole:
        lists["extenders"] = whole["extenders"]
    shared = {s: value for s, value in settings(whole).items() if s[0] not in NODE_LOCAL and s not in moot}
    return with_settings(lists, shared)


def _diffs(views: Mapping[str, SchedulerConfig]) -> str:
    """Compare the largest group of like nodes with each other group."""
    groups: dict[str, list[str]] = {}
    for name, view in views.items():
        groups.setdefault(fingerprint(view), []).append(name)
    if len(groups) < 2:
        return ""
    ordered = sorted(groups.values(), key=len, reverse=True)
    first, *others = (dump(_sorted(views[names[0]])) if views[names[0]] else "" for names in ordered)
    labels = [", ".join(names) for names in ordered]
    return "".join(diff(first, text, labels[0], label) for text, label in zip(others, labels[1:], strict=True))


def _sorted(value: object) -> object:
    """Keys in one order, with an entry's name first."""
    if isinstance(value, dict):
        keys = sorted(value, key=lambda key: (key not in ("schedulerName", "name", "urlPrefix"), key))
        return {key: _sorted(value[key]) for key in keys}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
