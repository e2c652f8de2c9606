"""What a configuration means, whatever its spelling, and the parts that a merge tells apart."""

from __future__ import annotations

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, cast

from ..._text.data import fingerprint, identical
from ..validate.election import DEFAULT_NAMES, DEFAULT_TIMES
from ..validate.schema import DEFAULT_PROFILE, GROUP, Extender, Profile, SchedulerConfig
from ..validate.values import seconds
from .queue import without_redundant_spelling

# The keys that lead to a value outside profiles and extenders, such as ("leaderElection", "leaseDuration").
Setting = tuple[str, ...]

KUBECONFIG: Setting = ("clientConnection", "kubeconfig")
LEASE_NAME = (("leaderElection", "resourceName"), ("leaderElection", "resourceNamespace"))
LEASE = (("leaderElection", "leaderElect"), ("leaderElection", "resourceLock"), *LEASE_NAME)
NODE_LOCAL = ("clientConnection", "enableProfiling", "enableContentionProfiling")

_SECTIONS = ("clientConnection", "leaderElection")
_LISTS = ("profiles", "extenders")
_DURATIONS = ("leaseDuration", "renewDeadline", "retryPeriod", "httpTimeout")
_SECONDS = {"ns": "1e-9", "us": "1e-6", "µs": "1e-6", "ms": "1e-3", "s": "1", "m": "60", "h": "3600"}
_DURATION_PART = re.compile(r"([0-9]+\.?[0-9]*|\.[0-9]+)(ns|us|µs|ms|s|m|h)")
# Each value here means the same as leaving the setting out. The last is the default itself.
_DEFAULTS: dict[Setting, tuple[object, ...]] = {
    ("parallelism",): (16,),
    ("percentageOfNodesToScore",): (0,),
    ("podInitialBackoffSeconds",): (1,),
    ("podMaxBackoffSeconds",): (10,),
    ("delayCacheUntilActive",): (False,),
    ("enableProfiling",): (True,),
    ("enableContentionProfiling",): (True,),
    ("clientConnection", "acceptContentTypes"): ("",),
    ("clientConnection", "contentType"): ("", "application/vnd.kubernetes.protobuf"),
    ("clientConnection", "qps"): (0, 50),
    ("clientConnection", "burst"): (0, 100),
    ("leaderElection", "leaderElect"): (True,),
    **{("leaderElection", field): ("0s", seconds(time)) for field, time in DEFAULT_TIMES.items()},
    **{("leaderElection", field): ("", name) for field, name in DEFAULT_NAMES.items()},
}


def misshapen(config: SchedulerConfig) -> tuple[str, str] | None:
    """The first field whose shape rules out a merge, and what it should be."""
    for field in _LISTS:
        entries = config.get(field)
        if entries is not None and not (isinstance(entries, list) and all(isinstance(e, dict) for e in entries)):
            return field, "must be a list of mappings: start each entry with a dash"
    for field in _SECTIONS:
        if not isinstance(config.get(field), dict | None):
            return field, "must be a mapping of settings"
    return None


def named_profiles(config: Mapping[str, Any] | None) -> list[Profile]:
    """The profiles that are served, with the name that no profile, or a single unnamed one, implies."""
    entries = (config or {}).get("profiles")
    profiles = [cast(Profile, e) for e in entries if isinstance(e, dict)] if isinstance(entries, list) else []
    if len(profiles) <= 1 and not any(p.get("schedulerName") is not None for p in profiles):
        implied: Profile = {"schedulerName": DEFAULT_PROFILE}
        return [implied | profiles[0] | implied if profiles else implied]  # The name comes first, and replaces a null.
    return profiles


def name_of(profile: Profile) -> str:
    name = profile.get("schedulerName")
    return name if isinstance(name, str) else ""


def url_of(extender: Extender) -> str:
    """Extenders have no name; their address tells them apart."""
    return str(extender.get("urlPrefix") or "").rstrip("/")


def profile_names(config: Mapping[str, Any] | None) -> list[str]:
    """The scheduler names that a configuration serves. None stands for a scheduler with no --config."""
    return [name for profile in named_profiles(config) if (name := name_of(profile))]


def settings(config: SchedulerConfig) -> dict[Setting, object]:
    found: dict[Setting, object] = {}
    for key, value in config.items():
        if key in _SECTIONS and isinstance(value, dict):
            found |= {(key, inner): item for inner, item in value.items() if item is not None}
        elif key not in ("apiVersion", "kind", *_LISTS) and value is not None:
            found[key,] = value
    return found


def default_of(setting: Setting) -> object:
    return _DEFAULTS.get(setting, (None,))[-1]


def with_settings(config: SchedulerConfig, values: Mapping[Setting, object]) -> SchedulerConfig:
    result: dict[str, Any] = dict(config)
    for (key, *inner), value in values.items():
        result[key] = (result.get(key) or {}) | {inner[0]: value} if inner else value
    return cast(SchedulerConfig, result)


def with_profiles(config: SchedulerConfig, profiles: list[Profile]) -> SchedulerConfig:
    """What the file only implies stays implied, unless the profiles change."""
    return config if identical(profiles, named_profiles(config)) else config | {"profiles": profiles}


def meaning(config: SchedulerConfig) -> SchedulerConfig:
    """One spelling for files that say the same: no nulls, no spelt-out defaults, and no order where none counts."""
    values = {setting: _spelling(setting[-1], value) for setting, value in settings(config).items()}
    result = with_settings({}, {s: v for s, v in sorted(values.items()) if v not in _DEFAULTS.get(s, ())})
    result["profiles"] = [_profile(profile) for profile in sorted(named_profiles(config), key=name_of)]
    if extenders := config.get("extenders"):
        result["extenders"] = [_without_zeros(_spelling("", e)) for e in sorted(extenders, key=url_of)]
    return result


def profile_meanings(config: Mapping[str, Any]) -> dict[str, str]:
    """By name, a text that is the same for profiles that say the same."""
    return {name_of(profile): fingerprint(_profile(profile)) for profile in named_profiles(config)}


def _profile(profile: Profile) -> Profile:
    profile = without_redundant_spelling(profile)
    result: Profile = _without_zeros(_spelling("", {k: v for k, v in profile.items() if k != "pluginConfig"}))
    if profile.get("percentageOfNodesToScore") == 0:  # Here zero overrides the file's own setting.
        result["percentageOfNodesToScore"] = 0
    entries = profile.get("pluginConfig")
    if isinstance(entries, list) and all(
        isinstance(e, dict) and isinstance(e.get("args"), dict | None) for e in entries
    ):
        entries = [e | {"args": args} for e in entries if (args := _args(e.get("args") or {}))]
        entries.sort(key=lambda entry: str(entry.get("name")))
    return result | {"pluginConfig": entries} if entries else result


def _args(args: Mapping[str, Any]) -> dict[str, Any]:
    """Zeros stay: in a plugin's args they often differ from the default."""
    typed = ("apiVersion", "kind") if str(args.get("apiVersion") or GROUP).startswith(GROUP) else ()
    return {key: _spelling("", value) for key, value in args.items() if key not in typed and value not in (None, [])}


def _spelling(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {inner: _spelling(inner, item) for inner, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_spelling("", item) for item in value]
    if key in _DURATIONS and isinstance(value, str) and value and not _DURATION_PART.sub("", value):
        total = sum((Decimal(n) * Decimal(_SECONDS[unit]) for n, unit in _DURATION_PART.findall(value)), Decimal())
        return f"{total.normalize():f}s"
    return value


def _without_zeros(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, item in value.items() if (kept := _without_zeros(item))}
    return [_without_zeros(item) for item in value] if isinstance(value, list) else value
