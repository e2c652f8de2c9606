"""The settings that all profiles share."""

from __future__ import annotations

import ipaddress
import re

from .context import Section
from .findings import did_you_mean, quoted
from .values import integer


def check_settings(config: Section) -> None:
    client = config.section("clientConnection")
    config.in_range("parallelism", 1, default=16)
    config.in_range("percentageOfNodesToScore", 0, 100)
    client.in_range("burst", 0)
    initial = config.in_range("podInitialBackoffSeconds", 1, default=1)
    if (longest := config.get("podMaxBackoffSeconds", 10)) < initial:
        config.error("podMaxBackoffSeconds", f"is {longest}, but must be at least podInitialBackoffSeconds, {initial}.")
    for field in ("healthzBindAddress", "metricsBindAddress"):
        if not _binds_nothing(config.get(field, "")):
            config.error(field, "must be empty, or an IP address with port 0. Remove it.")
    _advise_on_client(client)


def _binds_nothing(address: str) -> bool:
    if not address:
        return True
    found = re.fullmatch(r"(?:\[([^][%]*)]|([^][:]*)):([^:]*)", address)
    if not found or integer(found[3]) != 0:
        return False
    host = found[1] or found[2] or ""
    try:
        # Kubernetes allows leading zeros in IPv4 addresses.
        ipaddress.ip_address(host if ":" in host else re.sub(r"\b0+(?=[0-9])", "", host))
    except ValueError:
        return False
    return True


def _advise_on_client(client: Section) -> None:
    if not client.get("kubeconfig", "") and not client.context.flags.has_master:
        client.advise(
            "kubeconfig",
            "is not set, so on a kubeadm node the scheduler exits: --config makes it ignore --kubeconfig. "
            "Set it to /etc/kubernetes/scheduler.conf.",
            blocking=True,
        )
    content_type, known = client.get("contentType", ""), client.context.release.content_types
    if content_type and content_type not in known:
        client.advise(
            "contentType",
            f"the scheduler cannot write {quoted(content_type)}, so it starts but binds no pod."
            + (did_you_mean(_media_type(content_type), known) or " Remove it."),
            blocking=True,
        )
    accepted = client.get("acceptContentTypes", "")
    if accepted and not {*known, "*/*", "application/*"} & set(map(_media_type, accepted.split(","))):
        client.advise(
            "acceptContentTypes",
            f"the API server cannot answer in {quoted(accepted)}, so the scheduler binds no pod. Remove it.",
            blocking=True,
        )


def _media_type(text: str) -> str:
    return text.partition(";")[0].strip().lower()
