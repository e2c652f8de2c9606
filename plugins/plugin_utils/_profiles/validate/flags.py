"""The scheduler's command line, as far as it bears on the configuration file."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._base.flags import flags
from .table import Release

_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_ELECTION = {
    "leader-elect": "leaderElect",
    "leader-elect-lease-duration": "leaseDuration",
    "leader-elect-renew-deadline": "renewDeadline",
    "leader-elect-retry-period": "retryPeriod",
    "leader-elect-resource-lock": "resourceLock",
    "leader-elect-resource-name": "resourceName",
    "leader-elect-resource-namespace": "resourceNamespace",
}
ELECTION_FLAGS = {field: f"--{flag}" for flag, field in _ELECTION.items()}
KUBEADM_FLAGS = ("--leader-elect=true",)


@dataclass(frozen=True)
class Flags:
    election: Mapping[str, Any]  # fields of leaderElection that the flags override
    gates: Mapping[str, bool]  # those that the flags set, and those in the release's row of the table
    has_master: bool

    @classmethod
    def parse(cls, words: Sequence[str], release: Release) -> Flags:
        election: dict[str, Any] = {}
        given: dict[str, bool] = {}
        has_master = False
        for name, value in flags(words):
            if name == "leader-elect":
                election["leaderElect"] = value is None or value in _TRUE
            elif name in _ELECTION:
                election[_ELECTION[name]] = value or ""
            elif name == "master":
                has_master = bool(value)
            elif name == "feature-gates" and value:
                for gate, _, state in (item.partition("=") for item in value.split(",")):
                    given[gate.rpartition(":")[2].strip()] = state.strip() in _TRUE
        gates = {
            name: given.get(name, given.get(f"All{gate['stage'].title()}", gate["default"]))
            for name, gate in release.gates.items()
        }
        return cls(election, given | gates, has_master)
