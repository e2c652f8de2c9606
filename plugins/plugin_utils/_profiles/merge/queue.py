"""The scheduler wants queueSort spelt alike in all profiles, even where every spelling means the stock PrioritySort."""

from __future__ import annotations

from collections.abc import Collection

from ..validate.schema import Plugin, PluginSet, Profile

_STOCK: list[Plugin] = [{"name": "PrioritySort"}]
_SPELLINGS = ({"enabled": _STOCK}, {"enabled": _STOCK, "disabled": [{"name": "*"}]})


def with_one_spelling(profiles: list[Profile], named: Collection[str]) -> list[Profile]:
    """Profiles whose spelling is free follow one whose spelling is not, or else one that the run does not name."""
    if not all(_is_free(profile) or _queue_sort(profile) in _SPELLINGS for profile in profiles):
        return profiles
    model = min(profiles, key=lambda profile: (_is_free(profile), profile.get("schedulerName") in named))
    return [_respelt(profile, _queue_sort(model)) for profile in profiles]


def without_redundant_spelling(profile: Profile) -> Profile:
    return _respelt(profile, None)


def _respelt(profile: Profile, queue_sort: PluginSet | None) -> Profile:
    if not _is_free(profile) or _queue_sort(profile) == queue_sort:
        return profile
    plugins = (profile.get("plugins") or {}) | {"queueSort": queue_sort or {}}
    result = profile | {"plugins": plugins}
    if queue_sort is None:
        del plugins["queueSort"]
    if not plugins:
        del result["plugins"]
    return result


def _queue_sort(profile: Profile) -> PluginSet | None:
    plugins = profile.get("plugins")
    return (plugins.get("queueSort") or None) if isinstance(plugins, dict) else None


def _is_free(profile: Profile) -> bool:
    """Whether the profile sorts with PrioritySort, and would do so with no queueSort too."""
    match profile.get("plugins"):
        case {"multiPoint": {"disabled": list(disabled)}} if any(
            isinstance(entry, dict) and entry.get("name") in ("*", "PrioritySort") for entry in disabled
        ):
            return False
        case None | dict():
            return _queue_sort(profile) in (None, *_SPELLINGS)
    return False
