"""Laying a wish over one configuration."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..._text.data import identical
from ..._version import Version
from .api import API_VERSIONS, convert
from .desired import DesiredConfig, expanded_profiles
from .meaning import V1, Config, name_of, named_profiles, url_of, with_settings


class Overlay:
    """Presets are expanded once, for the oldest scheduler and file, so that every node gets the same profile."""

    def __init__(self, wish: DesiredConfig, version: Version, api_version: str) -> None:
        self.wish = wish
        self._profiles = expanded_profiles(wish, version, api_version)

    def apply(self, base: Config) -> Config:
        api_version = base["apiVersion"] if base.get("apiVersion") in API_VERSIONS else V1
        wanted = convert({"profiles": self._profiles}, api_version)["profiles"]
        kept = [profile for profile in named_profiles(base) if name_of(profile) not in self.wish.absent]
        config = with_profiles(with_settings(base, self.wish.settings), _replace(kept, wanted, name_of))
        if self.wish.extenders:
            config["extenders"] = _replace(base.get("extenders") or [], self.wish.extenders, url_of)
        return config


def with_profiles(config: Config, profiles: list[Config]) -> Config:
    """What the file only implies stays implied, unless the profiles change."""
    return config if identical(profiles, named_profiles(config)) else config | {"profiles": profiles}


def _replace(present: list[Config], wanted: Sequence[Config], key: Callable[[Config], str]) -> list[Config]:
    """A wanted entry takes the place of its namesake, or else goes last."""
    named, waiting, result = set(map(key, wanted)), list(wanted), []
    for entry in present:
        if key(entry) not in named:
            result.append(entry)
        elif (index := next((i for i, other in enumerate(waiting) if key(other) == key(entry)), None)) is not None:
            result.append(waiting.pop(index))
    return result + waiting
