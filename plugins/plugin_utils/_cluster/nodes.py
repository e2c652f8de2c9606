"""What several jobs ask about a node."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._host.membership import NodeIdentity
from ...module_utils._scheduler.survey import Survey
from .._text.certificates import common_name, fingerprint


def node_name(facts: NodeIdentity | Survey, default: str) -> str:
    """A host's name in the cluster, which need not be the inventory's or the machine's.

    A job that drains gives the inventory's as DEFAULT: a machine's host name may be another node's by now.
    """
    if facts["kubelet_certificate"]:
        return common_name(facts["kubelet_certificate"]).removeprefix("system:node:")
    return record["name"] if "record" in facts and (record := facts["record"]) else default.lower()


def same_authority(one: str | None, other: str | None) -> bool:
    """Whether two CA certificates show that their hosts are in one cluster."""
    return bool(one and other and fingerprint(one) == fingerprint(other))


def data_loss(at_risk: Iterable[str]) -> str:
    """The refusal of a drain that would lose those."""
    listed = "".join(f"\n  {line}" for line in at_risk)
    return f"A drain would lose data:{listed}\nMove or delete those, or set drain_discard_data=true."
