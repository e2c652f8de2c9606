"""Which pods and namespaces a route can catch, and whether two routes can catch the same."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...module_utils._kube.routes import NAME_LABEL, Route, covers, namespace_rules, pod_rules
from ...module_utils._kube.selectors import Expression, matches

#: The labels of each, by its name.
Namespaces = Mapping[str, Mapping[str, str]]


def example(rules: Sequence[Expression], like: Mapping[str, str] | None = None) -> dict[str, str] | None:
    """Labels that meet all the rules and are as much LIKE those as can be, or None if there are none."""
    labels = dict(like or {})
    for key in dict.fromkeys(rule["key"] for rule in rules):
        own = [rule for rule in rules if rule["key"] == key]
        named = dict.fromkeys(value for rule in own for value in rule.get("values", ()))
        unnamed = next(value for number in range(len(named) + 1) if (value := f"any{number}") not in named)
        choices = ({} if value is None else {key: value} for value in (labels.pop(key, None), None, unnamed, *named))
        choice = next((each for each in choices if matches({"matchExpressions": own}, each)), None)
        if choice is None:
            return None
        labels |= choice
    return labels


def shared_namespace(one: Route, other: Route, namespaces: Namespaces) -> str | None:
    """Where both could catch one pod, in words. A namespace that a route names counts with the labels that it has."""
    if example([*pod_rules(one), *pod_rules(other)]) is None:
        return None
    if named := [*one.get("namespaces", ()), *other.get("namespaces", ())]:
        labelled = ((name, namespaces.get(name, {NAME_LABEL: name})) for name in named)
        return next(
            (f"the namespace {name}" for name, has in labelled if covers(one, has) and covers(other, has)), None
        )
    labels = example([*namespace_rules(one), *namespace_rules(other)])
    if labels is None:
        return None
    return f"a namespace with {','.join(map('='.join, labels.items()))}" if labels else "most namespaces"
