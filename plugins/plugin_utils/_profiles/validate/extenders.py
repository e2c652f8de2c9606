"""Extenders: web services that the scheduler consults."""

from __future__ import annotations

import re

from .context import Context, Data, items
from .findings import Path, dotted, quoted
from .tls import holds_certificate, key_pair_faults
from .values import is_extended_resource

_VERBS = ("filterVerb", "prioritizeVerb", "preemptVerb", "bindVerb")


def check_extenders(config: Data, context: Context) -> None:
    report = context.report
    binder: Path | None = None
    managed: dict[str, Path] = {}
    for path, extender in items(config, (), "extenders"):
        if extender.get("prioritizeVerb") and extender.get("weight", 0) <= 0:
            report.error((*path, "weight"), "must be 1 or more when there is a prioritizeVerb.")
        if extender.get("bindVerb"):
            if binder:
                report.error((*path, "bindVerb"), f"only one extender may bind, and {dotted(binder)} does.")
            binder = binder or path
        for at, resource in items(extender, path, "managedResources"):
            name = resource.get("name", "")
            if not is_extended_resource(name):
                report.error(
                    (*at, "name"), f"{quoted(name)} is not the name of an extended resource, such as example.com/gpu."
                )
            elif managed.setdefault(name, at) != at:
                report.error((*at, "name"), f"{quoted(name)} is already managed by {dotted(managed[name])}.")
        _check_tls(extender.get("tlsConfig", {}), (*path, "tlsConfig"), context)
        _advise(extender, path, context)


def ignores_resources(config: Data) -> bool:
    """If so, the extenders' list replaces ignoredResources in every profile."""
    resources = (r for extender in config.get("extenders", ()) for r in extender.get("managedResources", ()))
    return any(resource.get("ignoredByScheduler") for resource in resources)


def _check_tls(tls: Data, path: Path, context: Context) -> None:
    report = context.report
    if tls.get("insecure") and (tls.get("caData") or tls.get("caFile")):
        report.error((*path, "insecure"), "cannot be true when a CA is given. Remove one of them.")
    if tls.get("caData") and not holds_certificate(tls["caData"]):
        report.error((*path, "caData"), "must be the base64 of a PEM certificate.")
    if all(tls.get(f"{part}Data") or tls.get(f"{part}File") for part in ("cert", "key")):  # else both go unread
        for field, message in key_pair_faults(tls.get("certData"), tls.get("keyData")):
            report.error((*path, field), message)
    for part in ("ca", "cert", "key"):
        if tls.get(f"{part}File") and not tls.get(f"{part}Data"):
            report.advise(
                (*path, f"{part}File"),
                "the scheduler exits unless this file is on every control-plane node and mounted into its pod.",
            )


def _advise(extender: Data, path: Path, context: Context) -> None:
    if not any(extender.get(verb) for verb in _VERBS):
        context.report.advise(path, f"is never called, since it has none of {', '.join(_VERBS)}.")
    elif not re.match(r"https?://[^/\s]", extender.get("urlPrefix", ""), re.I):
        needed = extender.get("bindVerb") or (extender.get("filterVerb") and not extender.get("ignorable"))
        context.report.advise(
            (*path, "urlPrefix"),
            "does not start with http:// or https:// and a host, so every call to the extender fails.",
            blocking=bool(needed),
        )
