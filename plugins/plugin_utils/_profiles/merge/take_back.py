"""Taking Stowage's changes out of a scheduler's file, and keeping everybody else's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, cast

from ....module_utils._base.errors import StowageError
from ..._text.data import identical
from ..._text.yaml_dump import dump
from ..presets import PRESETS
from ..validate.schema import V1, SchedulerConfig
from .api import convert
from .desired import DesiredConfig, desired_config, expanded_profiles
from .diffs import redact
from .draft import from_nothing, from_own_file
from .meaning import meaning, name_of, named_profiles, profile_meanings, settings, url_of, with_settings
from .node import HEADER, NodeConfig, load, write

# A profile, an extender or a setting: its kind, and what tells it from the others.
_Key = tuple[str, ...]


class Result(NamedTuple):
    #: None stands for no file.
    content: bytes | None
    #: The profiles that go although somebody has edited them, or although it is not known that they are ours.
    removed: list[str]
    #: The profiles that stay although they may be ours.
    doubtful: list[str]
    #: By name, the text of each profile that was there before us and does not come back.
    lost: dict[str, str]


def _parts(config: SchedulerConfig) -> dict[_Key, Any]:
    extenders = config.get("extenders") or []
    urls = list(map(url_of, extenders))
    return {
        **{("settings", *setting): value for setting, value in settings(config).items()},
        **{("profiles", name_of(each)): each for each in named_profiles(config)},
        **{("extenders", url, str(urls[:at].count(url))): extenders[at] for at, url in enumerate(urls)},
    }


def _meanings(config: SchedulerConfig) -> dict[_Key, Any]:
    return _parts(meaning(config))


def _assembled(like: SchedulerConfig, parts: Mapping[_Key, Any]) -> SchedulerConfig:
    """With its keys in the order of the file that it is LIKE."""
    values = {key[1:]: value for key, value in parts.items() if key[0] == "settings"}
    config: dict[str, Any] = {**with_settings({"apiVersion": like["apiVersion"], "kind": like["kind"]}, values)}
    for kind in ("profiles", "extenders"):
        if entries := [value for key, value in parts.items() if key[0] == kind]:
            config[kind] = entries
    return cast(SchedulerConfig, {key: config[key] for key in {**like, **config} if key in config})


def _loaded(node: NodeConfig, content: bytes | None) -> SchedulerConfig:
    if content is None or not content.strip():
        return from_nothing(node).config
    return from_own_file(node, load(content)).config


def _written(node: NodeConfig, current: bytes, parts: Mapping[_Key, Any], may_go: bool) -> bytes | None:
    config = _loaded(node, current)
    result = _assembled(config, parts)
    if may_go and identical(meaning(result), meaning(from_nothing(node).config)):
        return None
    return current if identical(meaning(result), meaning(config)) else write(result, current)


def take_back(node: NodeConfig, before: bytes | None, ours: bytes, current: bytes) -> Result:
    """CURRENT without our change from BEFORE to OURS.

    A profile of theirs that we replaced and they have edited again stays as it is.
    """
    old, written, now = (_loaded(node, content) for content in (before, ours, current))
    was, wrote, has = map(_meanings, (old, written, now))
    parts, originals, edited = _parts(now), _parts(convert(old, now["apiVersion"])), []
    lost = {}
    for key in (key for key in {**was, **wrote} if not identical(was.get(key), wrote.get(key))):
        is_untouched = identical(has.get(key), wrote.get(key))
        if key[0] == "profiles" and key not in was and key in has and not is_untouched:
            edited.append(key[1])
        elif not is_untouched:
            if key[0] == "profiles" and key in was and key in has and not identical(has[key], was[key]):
                lost[key[1]] = redact(dump(originals[key]))
            continue
        if key in originals:
            parts[key] = originals[key]
        else:
            parts.pop(key, None)
    return Result(_written(node, current, parts, may_go=before is None), edited, [], lost)


def _looks_ours(node: NodeConfig, config: SchedulerConfig, name: str, desired: DesiredConfig) -> bool:
    presets = (desired_config([{"schedulerName": name, "preset": each}]) for each in PRESETS if each != "stock")
    for each in (desired, *presets):
        with suppress(StowageError):
            profiles = expanded_profiles(each, node.version, config.get("apiVersion", V1))
            if profiles and profile_meanings({"profiles": profiles}).get(name) == profile_meanings(config)[name]:
                return True
    return False


def by_looks(
    node: NodeConfig, before: bytes | None, current: bytes, desired: DesiredConfig, ours: Collection[str], is_made: bool
) -> Result:
    """The same where it is not known what we wrote.

    Of the profiles that BEFORE lacks or has otherwise, those go that are OURS, exactly as DESIRED or exactly a preset.
    If we made the file or know what it was, so do the settings and extenders that are as desired.
    """
    old, now = _loaded(node, before), _loaded(node, current)
    was, parts, originals = profile_meanings(old), _parts(now), _parts(convert(old, now["apiVersion"]))
    differing = [name for name, text in profile_meanings(now).items() if was.get(name) != text]
    removed = [name for name in differing if name in ours or _looks_ours(node, now, name, desired)]
    keys: list[_Key] = [("profiles", name) for name in removed]
    gone = [name for name in was if ("profiles", name) not in parts] if before else []
    keys += [("profiles", name) for name in gone if name in desired.absent]
    lost = {name: redact(dump(originals["profiles", name])) for name in gone if name not in desired.absent}
    if is_made or before:
        asked = _parts(with_settings({"extenders": list(desired.extenders)}, desired.settings))
        keys += [key for key, value in asked.items() if key[0] != "profiles" and identical(parts.get(key), value)]
    for key in keys:
        if key in originals:
            parts[key] = originals[key]
        else:
            del parts[key]
    content = _written(node, current, parts, may_go=before is None and (is_made or is_ours(current)))
    return Result(content, removed, [name for name in differing if name not in removed], lost)


def is_ours(content: bytes) -> bool:
    """Whether a file begins as those do that Stowage makes."""
    return content.startswith(HEADER.encode())


def disowned(content: bytes) -> bytes:
    return content.replace(HEADER.encode(), b"", 1)


def startable(node: NodeConfig, content: bytes) -> bytes:
    """A file that is to stay, in a form that today's scheduler can start with."""
    config = _loaded(node, content)
    return content if identical(config, load(content)) else write(config, content)
