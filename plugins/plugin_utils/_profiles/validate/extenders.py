"""Extenders: web services that the scheduler consults."""

from __future__ import annotations

import re

from .context import Section
from .findings import Path, dotted, quoted
from .tls import holds_certificate, key_pair_faults
from .values import is_extended_resource

_VERBS = ("filterVerb", "prioritizeVerb", "preemptVerb", "bindVerb")


def check_extenders(config: Section) -> None:
    binder: Path | None = None
    managed: dict[str, Path] = {}
    for extender in config.each("extenders"):
        if extender.get("prioritizeVerb", "") and extender.get("weight", 0) <= 0:
            extender.error("weight", "must be 1 or more when there is a prioritizeVerb.")
        if extender.get("bindVerb", ""):
            if binder:
                extender.error("bindVerb", f"only one extender may bind, and {dotted(binder)} does.")
            binder = binder or extender.path
        for resource in extender.each("managedResources"):
            name = resource.get("name", "")
            if not is_extended_resource(name):
                resource.error(
                    "name", f"{quoted(name)} is not the name of an extended resource, such as example.com/gpu."
                )
            elif managed.setdefault(name, resource.path) != resource.path:
                resource.error("name", f"{quoted(name)} is already managed by {dotted(managed[name])}.")
        _check_tls(extender.section("tlsConfig"))
        _advise(extender)


def ignores_resources(config: Section) -> bool:
    """If so, the extenders' list replaces ignoredResources in every profile."""
    resources = (resource for extender in config.each("extenders") for resource in extender.each("managedResources"))
    return any(resource.get("ignoredByScheduler", False) for resource in resources)


def _check_tls(tls: Section) -> None:
    data = {part: tls.get(f"{part}Data", b"") for part in ("ca", "cert", "key")}
    given = [part for part in data if data[part] or tls.get(f"{part}File", "")]
    if tls.get("insecure", False) and "ca" in given:
        tls.error("insecure", "cannot be true when a CA is given. Remove one of them.")
    if data["ca"] and not holds_certificate(data["ca"]):
        tls.error("caData", "must be the base64 of a PEM certificate.")
    if "cert" in given and "key" in given:  # else both go unread
        for field, message in key_pair_faults(data["cert"], data["key"]):
            tls.error(field, message)
    for part in given:
        if not data[part]:
            tls.advise(
                f"{part}File",
                "the scheduler exits unless this file is on every control-plane node and mounted into its pod.",
            )


def _advise(extender: Section) -> None:
    verbs = [verb for verb in _VERBS if extender.get(verb, "")]
    if not verbs:
        extender.advise((), f"is never called, since it has none of {', '.join(_VERBS)}.")
    elif not re.match(r"https?://[^/\s]", extender.get("urlPrefix", ""), re.I):
        extender.advise(
            "urlPrefix",
            "does not start with http:// or https:// and a host, so every call to the extender fails.",
            blocking="bindVerb" in verbs or ("filterVerb" in verbs and not extender.get("ignorable", False)),
        )
