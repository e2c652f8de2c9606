"""Where a node's new file starts from: its own file, another node's, or nothing."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field

from ..validate.schema import DEFAULT_PROFILE, KIND, V1, SchedulerConfig
from .api import API_VERSIONS, conversion_note, convert, is_served
from .meaning import (
    KUBECONFIG,
    LEASE,
    LEASE_NAME,
    default_of,
    name_of,
    named_profiles,
    settings,
    with_profiles,
    with_settings,
)
from .node import NodeConfig, flag_values, silenced_settings
from .queue import with_one_spelling


@dataclass
class Draft:
    """`template` is the text whose comments and layout the new file keeps."""

    node: NodeConfig
    config: SchedulerConfig
    template: bytes | None = None
    notes: list[str] = field(default_factory=list)


def from_nothing(node: NodeConfig) -> Draft:
    return Draft(node, with_settings({"apiVersion": V1, "kind": KIND}, silenced_settings(node)))


def from_own_file(node: NodeConfig, config: SchedulerConfig) -> Draft:
    """Fixes what stops the scheduler and has only one remedy."""
    draft = _in_served_version(Draft(node, config, node.content))
    flags, kubeconfig = flag_values(node), settings(config).get(KUBECONFIG)
    manifests = silenced_settings(node)[KUBECONFIG]
    if not kubeconfig and not flags.get("master"):
        draft.notes.append(f"The file named no kubeconfig, which the scheduler needs to start. It now has {manifests}.")
    elif node.broken and flags.get("kubeconfig") and kubeconfig and kubeconfig != manifests:
        draft.notes.append(
            f"The scheduler is down, so its kubeconfig {kubeconfig} gives way to the manifest's {manifests}."
        )
    else:
        return draft
    draft.config = with_settings(draft.config, {KUBECONFIG: manifests})
    return draft


def from_other_node(node: NodeConfig, donor: Draft) -> Draft:
    """The donor's lease holds, since all schedulers must compete for one."""
    own = {setting: value for setting, value in silenced_settings(node).items() if setting not in LEASE}
    return _in_served_version(Draft(node, with_settings(donor.config, own), donor.template))


def complete_profiles(draft: Draft, named: Collection[str]) -> None:
    """Add what profiles from several hands lack as a set."""
    profiles = named_profiles(draft.config)
    if DEFAULT_PROFILE not in map(name_of, profiles):
        profiles = [*profiles, {"schedulerName": DEFAULT_PROFILE}]
        draft.notes.append(f"{DEFAULT_PROFILE} was added, since ordinary pods stay Pending without it.")
    draft.config = with_profiles(draft.config, with_one_spelling(profiles, named))


def drop_lease(draft: Draft) -> None:
    """Go back to the stock lease, the only one that the scheduler's built-in role may hold."""
    values = settings(draft.config)
    foreign = [setting for setting in LEASE_NAME if values.get(setting) not in (None, "", default_of(setting))]
    if foreign:
        draft.config = with_settings(draft.config, {setting: default_of(setting) for setting in foreign})
        draft.notes.append("The scheduler is down and no other uses the lease in its file, so it takes the stock one.")


def carry_flags(draft: Draft, *, rewriting: bool) -> None:
    """Give effect to flags that an earlier --config switched off, where the file is silent and is changing anyway."""
    present = {*settings(draft.config), KUBECONFIG, *LEASE}
    silenced = silenced_settings(draft.node).items()
    missing = {setting: value for setting, value in silenced if setting not in present and value != default_of(setting)}
    names = ", ".join(".".join(setting) for setting in missing)
    if missing and rewriting:
        draft.config = with_settings(draft.config, missing)
        draft.notes.append(f"The file now sets {names} as the manifest's flags do, which --config had switched off.")
    elif missing:
        draft.notes.append(f"The manifest's flags for {names} have no effect beside --config. Set them in the file.")


def _in_served_version(draft: Draft) -> Draft:
    api_version = draft.config.get("apiVersion")
    if api_version in API_VERSIONS and not is_served(api_version, draft.node.version):
        draft.config = convert(draft.config, V1)
        draft.notes.append(conversion_note("The node's file", api_version, V1))
    return draft
