"""Whether a node may be removed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._errors import StowageError


def etcd_member(name: str, addresses: Sequence[str], members: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    """A member that never started has no name, only an address."""
    unnamed = (each for each in members if not each["name"] and set(each["addresses"]) & set(addresses))
    return next((each for each in members if each["name"] == name), None) or next(unnamed, None)


def check_quorum(name: str, leaving: Mapping[str, Any], members: Sequence[Mapping[str, Any]]) -> None:
    staying = [member for member in members if member is not leaving and member["votes"]]
    sick = [member["name"] for member in staying if not member["healthy"]]
    if len(staying) - len(sick) < len(staying) // 2 + 1:
        raise StowageError(
            f"Removing {name} would break etcd's quorum: of the {len(staying)} members that would be left, "
            f"{', '.join(sick)} {'is' if len(sick) == 1 else 'are'} not healthy. Mend or remove those first."
        )


def check_data(at_risk: Sequence[str], discard: bool) -> None:
    if at_risk and not discard:
        listed = "".join(f"\n  {line}" for line in at_risk)
        raise StowageError(
            f"A drain would lose data:{listed}\nMove or delete those pods, or set drain_discard_data=true."
        )
