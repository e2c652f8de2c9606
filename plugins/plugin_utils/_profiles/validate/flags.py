"""The scheduler's command line, as far as it bears on the configuration file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ....module_utils._base.flags import flags
from .table import Release

BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)
# By the field of leaderElection that each overrides.
ELECTION_FLAGS = {
    "leaderElect": "leader-elect",
    "leaseDuration": "leader-elect-lease-duration",
    "renewDeadline": "leader-elect-renew-deadline",
    "retryPeriod": "leader-elect-retry-period",
    "resourceLock": "leader-elect-resource-lock",
    "resourceName": "leader-elect-resource-name",
    "resourceNamespace": "leader-elect-resource-namespace",
}
_ELECTION_FIELDS = {flag: field for field, flag in ELECTION_FLAGS.items()}


@dataclass(frozen=True)
class Flags:
    election: Mapping[str, str | None]  # fields of leaderElection that the flags override; None for a bare flag
    gates: Mapping[str, bool]  # those that the flags set, and those in the release's row of the table
    has_master: bool

    @classmethod
    def parse(cls, words: Sequence[str], release: Release) -> Flags:
        values = dict(flags(words))
        election = {_ELECTION_FIELDS[name]: value for name, value in values.items() if name in _ELECTION_FIELDS}
        given: dict[str, bool] = {}
        for name, value in flags(words):  # Unlike the others, this flag adds up when it is repeated.
            if name == "feature-gates" and value:
                for gate, _, state in (item.partition("=") for item in value.split(",")):
                    given[gate.rpartition(":")[2].strip()] = BOOLEANS.get(state.strip(), False)
        gates = {
            name: given.get(name, given.get(f"All{gate['stage'].title()}", gate["default"]))
            for name, gate in release.gates.items()
        }
        return cls(election, given | gates, bool(values.get("master")))
