"""Taking Stowage's changes out of a scheduler's file, and keeping everybody else's."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, cast

from ....module_utils._base.errors import StowageError
from ..._text.data import identical
from ..presets import PRESETS, expand
from ..validate.schema import V1, SchedulerConfig
from .api import convert
from .draft import from_nothing, from_own_file
from .meaning import meaning, name_of, named_profiles, profile_meanings, settings, url_of, with_settings
from .node import HEADER, NodeConfig, load, write

# A profile, an extender or a setting: its kind, and what tells it from the others.
_Key = tuple[str, ...]


def _parts(config: SchedulerConfig) -> dict[_Key, Any]:
    return {
        **{("settings", *setting): value for setting, value in settings(config).items()},
        **{("profiles", name_of(each)): each for each in named_profiles(config)},
        **{("extenders", url_of(each)): each for each in config.get("extenders") or ()},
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


def take_back(node: NodeConfig, before: bytes | None, ours: bytes, current: bytes) -> tuple[bytes | None, list[str]]:
    """CURRENT without our change from BEFORE to OURS. Also the profiles of ours that go with somebody's edit in them.

    None stands for no file. A profile of theirs that we replaced and they have edited again stays as it is.
    """
    old, written, now = (_loaded(node, content) for content in (before, ours, current))
    was, wrote, has = map(_meanings, (old, written, now))
    parts, originals, edited = _parts(now), _parts(convert(old, now["apiVersion"])), []
    for key in (key for key in {**was, **wrote} if not identical(was.get(key), wrote.get(key))):
        is_untouched = identical(has.get(key), wrote.get(key))
        if key[0] == "profiles" and key not in was and key in has and not is_untouched:
            edited.append(key[1])
        elif not is_untouched:
            continue
        if key in originals:
            parts[key] = originals[key]
        else:
            parts.pop(key, None)
    return _written(node, current, parts, may_go=before is None), edited


def _is_a_preset(node: NodeConfig, config: SchedulerConfig, name: str) -> bool:
    for preset in (preset for preset in PRESETS if preset != "stock"):
        with suppress(StowageError):
            profile = expand({"schedulerName": name, "preset": preset}, node.version, config.get("apiVersion", V1))
            if profile_meanings({"profiles": [profile]})[name] == profile_meanings(config)[name]:
                return True
    return False


def take_back_by_looks(
    node: NodeConfig, before: bytes | None, current: bytes, named: Collection[str]
) -> tuple[bytes | None, list[str]]:
    """The same where it is not known what we wrote. Also the profiles that stay although they may be ours.

    Of the profiles that BEFORE lacks or has otherwise, those are ours that are NAMED, or are one of our presets.
    """
    old, now = _loaded(node, before), _loaded(node, current)
    was, parts, originals, doubtful = profile_meanings(old), _parts(now), _parts(convert(old, now["apiVersion"])), []
    for name in (name for name, text in profile_meanings(now).items() if was.get(name) != text):
        if name not in named and not _is_a_preset(node, now, name):
            doubtful.append(name)
        elif ("profiles", name) in originals:
            parts["profiles", name] = originals["profiles", name]
        else:
            del parts["profiles", name]
    return _written(node, current, parts, may_go=before is None and is_ours(current)), doubtful


def is_ours(content: bytes) -> bool:
    """Whether a file begins as those do that Stowage makes."""
    return content.startswith(HEADER.encode())


def disowned(content: bytes) -> bytes:
    return content.removeprefix(HEADER.encode())


def startable(node: NodeConfig, content: bytes) -> bytes:
    """A file that is to stay, in a form that today's scheduler can start with."""
    config = _loaded(node, content)
    return content if identical(config, load(content)) else write(config, content)
