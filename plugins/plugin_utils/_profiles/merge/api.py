"""Moving a configuration between apiVersions."""

from __future__ import annotations

from functools import cache

from ..._text.data import plain
from ..._version import Version
from ..validate import validate
from ..validate.schema import GROUP, KIND, V1, Profile, SchedulerConfig

V1BETA2 = f"{GROUP}/v1beta2"
# Oldest first. Their fields are alike, so what does not carry over is left for the validator to name.
API_VERSIONS = (V1BETA2, f"{GROUP}/v1beta3", V1)
_ONLY_IN_V1BETA2 = ("healthzBindAddress", "metricsBindAddress")


@cache
def is_served(api_version: str, version: Version) -> bool:
    return not validate({"apiVersion": api_version, "kind": KIND}, version).errors


def convert(config: SchedulerConfig, api_version: str) -> SchedulerConfig:
    result = plain(config) | {"apiVersion": api_version}
    if config.get("apiVersion") == V1BETA2 and api_version != V1BETA2:
        for field in _ONLY_IN_V1BETA2:  # Even there they have no effect.
            result.pop(field, None)
    for profile in result.get("profiles") or ():
        entries = profile.get("pluginConfig")
        for entry in entries if isinstance(entries, list) else ():
            args = entry.get("args") if isinstance(entry, dict) else None
            if isinstance(args, dict) and args.get("apiVersion") in API_VERSIONS:
                args["apiVersion"] = api_version
    return result


def conversion_note(what: str, source: str, target: str) -> str:
    note = f"{what} was converted from {source.rpartition('/')[2]} to {target.rpartition('/')[2]}."
    if V1BETA2 in (source, target):
        note += " TaintToleration, NodeAffinity and InterPodAffinity have lower default weights in v1beta2."
    return note


def disables_at_multi_point(profile: Profile) -> bool:
    """v1beta2 lists its default plugins point by point, so there this silently disables none of them."""
    plugins = profile.get("plugins")
    multi_point = plugins.get("multiPoint") if isinstance(plugins, dict) else None
    return isinstance(multi_point, dict) and bool(multi_point.get("disabled"))
