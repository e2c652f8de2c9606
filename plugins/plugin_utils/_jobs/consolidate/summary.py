"""What a consolidation tells people."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Sequence

from ....module_utils._kube.holds import Hold
from ....module_utils._maintenance.consolidation import GivenBack
from ..._placement.consolidation import Plan
from ..._placement.trial import Move
from ..._text.names import count, some
from .._shared.placement import plan_lines

_MOVES_SHOWN = 50


def would(plan: Plan) -> list[str]:
    lines = plan_lines(plan, "Would free")
    if plan.reopening:
        lines.append(f"Would uncordon {some(plan.reopening)}, which an earlier run had begun to empty.")
    if plan.moves:
        lines += ["Would evict, in this order:", *(f"  {m.pod} from {m.source}" for m in plan.moves[:_MOVES_SHOWN])]
    if len(plan.moves) > _MOVES_SHOWN:
        lines.append(f"  and {len(plan.moves) - _MOVES_SHOWN} more, which the report names.")
    return lines


def done(plan: Plan) -> list[str]:
    lines = plan_lines(plan, "Freed")
    if plan.reopening:
        lines.append(f"Uncordoned {some(plan.reopening)}, which an earlier run had begun to empty.")
    if plan.freed:
        lines.append(
            "Freed nodes are empty and cordoned. remove_node.yml takes one out, and consolidate_release=true gives "
            "them all back."
        )
    return lines


def stopped(plan: Plan, freed: Collection[str], evicted: Sequence[Move]) -> Plan:
    """As much of the plan as has come true."""
    hold = Hold("A run that stopped", "The run stopped before it was freed, or needed it again.", "Run again.")
    rest = plan.without({name: [hold] for name in plan.freed if name not in freed})
    return dataclasses.replace(rest, moves=list(evicted))


def aftermath(evicted: int, back: GivenBack | None) -> str:
    moved = f"{count(evicted, 'pod')} had been moved and replaced."
    if not back:
        return (
            f"{moved} Nodes may still be cordoned, and pods may be waiting for them. Run consolidate.yml again to "
            "finish, or add consolidate_release=true to uncordon them."
        )
    parts = (
        (back["uncordoned"], "Uncordoned again: {}."),
        (back["freed"], "Empty and still cordoned: {}."),
        (back["pending"], "Still Pending, which uncordoning did not help: {}."),
    )
    told = [text.format(some(names, shown=30)) for names, text in parts if names]
    return " ".join([moved, *told, "Fix the cause and run consolidate.yml again."])
