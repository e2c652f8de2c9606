"""Leader election, where the scheduler's flags override the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from .context import Section
from .findings import either, quoted
from .flags import BOOLEANS, ELECTION_FLAGS
from .table import Release
from .values import SECOND, duration, seconds

DEFAULT_TIMES = {"leaseDuration": 15 * SECOND, "renewDeadline": 10 * SECOND, "retryPeriod": 2 * SECOND}
DEFAULT_NAMES = {"resourceLock": "leases", "resourceName": "kube-scheduler", "resourceNamespace": "kube-system"}


class _Election(NamedTuple):
    is_on: bool
    times: dict[str, int]
    names: dict[str, str]


def check_election(written: Section, *, flags_known: bool) -> None:
    """Without the real flags, errors go by the file alone and advice by kubeadm's flags."""
    flags, release = written.context.flags.election, written.context.release
    refused = dict(_refusals(_effective(written, flags), release))
    for field, message in refused.items():
        written.error(field, message + (f" The value comes from --{ELECTION_FLAGS[field]}." if field in flags else ""))

    flags = flags if flags_known else {"leaderElect": "true"}
    running, in_file = _effective(written, flags), _effective(written, {})
    for field, value in flags.items():
        if field in written and _effective(written, {field: value}) != in_file:
            written.advise(field, f"has no effect: the flag --{ELECTION_FLAGS[field]} overrides it.")
    if not running.is_on:
        written.advise(
            "leaderElect",
            "leader election is off, so schedulers on several control-plane nodes would compete for the same pods.",
        )
    elif not refused:
        why = "" if in_file.is_on else " --leader-elect=true overrides leaderElect: false."
        for field, message in (dict(_exits(running.times)) | dict(_refusals(running, release))).items():
            written.advise(field, f"the scheduler exits at start: this {message}{why}", blocking=True)
        if (lease := running.names["resourceName"]) != DEFAULT_NAMES["resourceName"]:
            written.advise(
                "resourceName",
                "the built-in role lets the scheduler hold only the lease kube-scheduler. "
                f"Unless another role grants {quoted(lease)}, it never leads and binds no pod.",
                blocking=not flags_known,  # a running cluster may well have that role
            )


def _effective(written: Section, flags: Mapping[str, str | None]) -> _Election:
    is_on = written.get("leaderElect", True)
    times = {field: duration(written.get(field, "0")) or default for field, default in DEFAULT_TIMES.items()}
    names = {field: written.get(field, "") or default for field, default in DEFAULT_NAMES.items()}
    for field, value in flags.items():
        if field in times:
            times[field] = duration(value or "") or 0
        elif field in names:
            names[field] = value or ""
        else:
            is_on = value is None or BOOLEANS.get(value, False)
    return _Election(is_on, times, names)


def _refusals(election: _Election, release: Release) -> Iterator[tuple[str, str]]:
    """What the scheduler checks when it reads the file."""
    is_on, times, names = election
    if not is_on:
        return
    lease, renew = times["leaseDuration"], times["renewDeadline"]
    if lease < renew or (lease == renew and not release.lease_may_equal_renew):
        yield "leaseDuration", _short_lease(times)
    for field in DEFAULT_TIMES:
        if times[field] <= 0:
            yield field, "must be longer than zero."
    if names["resourceLock"] not in release.locks:
        yield "resourceLock", f"must be {either(release.locks)}, not {quoted(names['resourceLock'])}."
    for field in ("resourceName", "resourceNamespace"):
        if not names[field]:
            yield field, "must not be empty."


def _exits(times: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """What it checks only when it joins the election."""
    renew, retry = times["renewDeadline"], times["retryPeriod"]
    if times["leaseDuration"] <= renew:
        yield "leaseDuration", _short_lease(times)
    if renew <= int(1.2 * retry):
        yield "renewDeadline", f"is {seconds(renew)}, but must be longer than 1.2 times retryPeriod, {seconds(retry)}."


def _short_lease(times: Mapping[str, int]) -> str:
    lease, renew = seconds(times["leaseDuration"]), seconds(times["renewDeadline"])
    return f"is {lease}, but must be longer than renewDeadline, {renew}."
