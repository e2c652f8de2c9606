"""Leader election, where the scheduler's flags override the file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .context import Context, Data
from .findings import either, quoted
from .flags import ELECTION_FLAGS, KUBEADM_FLAGS, Flags
from .table import Release
from .values import SECOND, duration, seconds

_TIMES = {"leaseDuration": 15 * SECOND, "renewDeadline": 10 * SECOND, "retryPeriod": 2 * SECOND}
_NAMES = {"resourceLock": "leases", "resourceName": "kube-scheduler", "resourceNamespace": "kube-system"}


def check_election(written: Data, context: Context, *, flags_known: bool) -> None:
    """Without the real flags, errors go by the file alone and advice by kubeadm's flags."""
    report, release = context.report, context.release
    refused = dict(_refusals(_effective(written, context.flags), release))
    for field, message in refused.items():
        source = f" The value comes from {ELECTION_FLAGS[field]}." if field in context.flags.election else ""
        report.error(("leaderElection", field), message + source)

    flags = context.flags if flags_known else Flags.parse(KUBEADM_FLAGS, release)
    running, in_file = _effective(written, flags), _effective(written, None)
    for field in flags.election:
        if field in written and running[field] != in_file[field]:
            report.advise(("leaderElection", field), f"has no effect: the flag {ELECTION_FLAGS[field]} overrides it.")
    if not running["leaderElect"]:
        report.advise(
            ("leaderElection", "leaderElect"),
            "leader election is off, so schedulers on several control-plane nodes would compete for the same pods.",
        )
    elif not refused:
        why = "" if in_file["leaderElect"] else " --leader-elect=true overrides leaderElect: false."
        for field, message in (dict(_exits(running)) | dict(_refusals(running, release))).items():
            report.advise(
                ("leaderElection", field), f"the scheduler exits at start: this {message}{why}", blocking=True
            )
        if running["resourceName"] != _NAMES["resourceName"]:
            report.advise(
                ("leaderElection", "resourceName"),
                "the built-in role lets the scheduler hold only the lease kube-scheduler. "
                f"Unless another role grants {quoted(running['resourceName'])}, it never leads and binds no pod.",
                blocking=not flags_known,  # a running cluster may well have that role
            )


def _effective(written: Data, flags: Flags | None) -> Data:
    settings: dict[str, Any] = {"leaderElect": written.get("leaderElect", True)}
    settings |= {field: duration(written.get(field, "0")) or default for field, default in _TIMES.items()}
    settings |= {field: written.get(field) or default for field, default in _NAMES.items()}
    for field, value in flags.election.items() if flags else ():
        settings[field] = duration(value) or 0 if field in _TIMES else value
    return settings


def _refusals(settings: Data, release: Release) -> Iterator[tuple[str, str]]:
    """What the scheduler checks when it reads the file."""
    if not settings["leaderElect"]:
        return
    lease, renew = settings["leaseDuration"], settings["renewDeadline"]
    if lease < renew or (lease == renew and not release.lease_may_equal_renew):
        yield "leaseDuration", _short_lease(settings)
    for field in _TIMES:
        if settings[field] <= 0:
            yield field, "must be longer than zero."
    if settings["resourceLock"] not in release.locks:
        yield "resourceLock", f"must be {either(release.locks)}, not {quoted(settings['resourceLock'])}."
    for field in ("resourceName", "resourceNamespace"):
        if not settings[field]:
            yield field, "must not be empty."


def _exits(settings: Data) -> Iterator[tuple[str, str]]:
    """What it checks only when it joins the election."""
    renew, retry = settings["renewDeadline"], settings["retryPeriod"]
    if settings["leaseDuration"] <= renew:
        yield "leaseDuration", _short_lease(settings)
    if renew <= int(1.2 * retry):
        yield "renewDeadline", f"is {seconds(renew)}, but must be longer than 1.2 times retryPeriod, {seconds(retry)}."


def _short_lease(settings: Data) -> str:
    lease, renew = seconds(settings["leaseDuration"]), seconds(settings["renewDeadline"])
    return f"is {lease}, but must be longer than renewDeadline, {renew}."
