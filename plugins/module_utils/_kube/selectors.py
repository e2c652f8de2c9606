"""Label selectors, node selectors and tolerations."""

from __future__ import annotations

import re
from typing import Mapping, Sequence, TypedDict

from .objects import KubeObject


class Expression(TypedDict, total=False):
    key: str
    operator: str
    values: list[str]


class Selector(TypedDict, total=False):
    """Of labels. With matchFields and no matchLabels, it is a term of a node selector."""

    matchLabels: dict[str, str]
    matchExpressions: list[Expression]
    matchFields: list[Expression]


def _holds(expression: Expression, value: str | None) -> bool:
    operator, values = expression["operator"], expression.get("values", [])
    if operator in ("Gt", "Lt"):
        numbers = [int(each) for each in (value or "", *values) if re.fullmatch(r"[-+]?[0-9]{1,19}", each)]
        return len(numbers) == 2 and (numbers[0] > numbers[1] if operator == "Gt" else numbers[0] < numbers[1])
    return {"In": value in values, "NotIn": value not in values, "DoesNotExist": value is None}.get(
        operator, value is not None
    )


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(labels.get(key) == value for key, value in selector.get("matchLabels", {}).items()) and all(
        _holds(each, labels.get(each["key"])) for each in selector.get("matchExpressions", [])
    )


def selects_node(terms: Sequence[Selector], node: KubeObject) -> bool:
    """Any term will do, but an empty one selects nothing."""
    metadata = node["metadata"]
    return any(
        any(term.values())
        and matches(term, metadata.get("labels", {}))
        and all(_holds(each, metadata["name"]) for each in term.get("matchFields", []))
        for term in terms
    )


def tolerates(pod: KubeObject, taint: Mapping[str, str]) -> bool:
    return any(
        each.get("effect", "") in ("", taint["effect"])
        and each.get("key", "") in ("", taint["key"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in pod["spec"].get("tolerations", [])
    )
