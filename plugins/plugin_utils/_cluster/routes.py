"""scheduler_routes as users write it, and routes in words."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ...module_utils._base.errors import StowageError
from ...module_utils._kube.routes import DEFAULT_SCHEDULER, Route, expressions, namespace_rules, pod_rules
from ...module_utils._kube.selectors import Expression, Selector
from .._text.names import check_dns_label, is_dns_name, near_matches, some
from .overlap import Namespaces, example, shared_namespace

MAX_ROUTES, MAX_ITEMS = 100, 1000
_SCOPES = ("namespaces", "namespaceSelector")
_OPERATORS = {"In": "in", "NotIn": "notin", "Exists": "", "DoesNotExist": "!"}
_WORD = r"[A-Za-z0-9](?:[\w.-]{0,61}[A-Za-z0-9])?"


class Entries(NamedTuple):
    present: tuple[Route, ...] = ()
    #: One with nothing but a schedulerName stands for all the routes to that profile.
    absent: tuple[Route, ...] = ()


def _mapping(value: object, where: str, keys: Collection[str] = ()) -> Mapping[str, object]:
    if not isinstance(value, dict):
        raise StowageError(f"{where} must be a mapping.")
    for key in (key for key in value if keys and key not in keys):
        raise StowageError(f"{where} has no field {key}.{near_matches(str(key), keys)}")
    if len(value) > MAX_ITEMS:
        raise StowageError(f"{where} has more than the limit of {MAX_ITEMS:,} items.")
    return value


def _list(value: object, where: str) -> Sequence[object]:
    if not isinstance(value, list) or not 0 < len(value) <= MAX_ITEMS:
        raise StowageError(f"{where} must be a list of 1 to {MAX_ITEMS:,} items.")
    return value


def _text(value: object, where: str) -> str:
    if not isinstance(value, str):
        raise StowageError(f"{where} is missing." if value is None else f"{where} is not text. Put it in quotes.")
    return value


def _label_key(value: object, where: str) -> str:
    prefix, slash, name = _text(value, where).rpartition("/")
    if (slash and not is_dns_name(prefix)) or not re.fullmatch(_WORD, name, re.ASCII):
        raise StowageError(f"{where} is {value!r}, which cannot be a label's key.")
    return str(value)


def _label_value(value: object, where: str) -> str:
    if not re.fullmatch(f"(?:{_WORD})?", _text(value, where), re.ASCII):
        raise StowageError(f"{where} is {value!r}, which cannot be a label's value.")
    return str(value)


def _expression(value: object, where: str) -> Expression:
    given = _mapping(value, where, ("key", "operator", "values"))
    key, operator = _label_key(given.get("key"), f"{where}.key"), _text(given.get("operator"), f"{where}.operator")
    if operator not in _OPERATORS:
        raise StowageError(f"{where}.operator is {operator!r}. Write one of {', '.join(_OPERATORS)}.")
    if operator in ("In", "NotIn"):
        values = {_label_value(each, f"{where}.values") for each in _list(given.get("values"), f"{where}.values")}
        return {"key": key, "operator": operator, "values": sorted(values)}
    if given.get("values"):
        raise StowageError(f"{where} has values, and {operator} takes none.")
    return {"key": key, "operator": operator}


def _selector(value: object, where: str) -> Selector:
    """A key with no value is refused: a selector that has lost its rules would catch everything."""
    given, selector = _mapping(value, where, ("matchLabels", "matchExpressions")), Selector()
    if labels := _mapping(given.get("matchLabels", {}), at := f"{where}.matchLabels"):
        selector["matchLabels"] = {
            _label_key(key, f"A key of {at}"): _label_value(item, f"{at}.{key}") for key, item in labels.items()
        }
    if given.get("matchExpressions", []) != []:
        rules = enumerate(_list(given["matchExpressions"], at := f"{where}.matchExpressions"))
        selector["matchExpressions"] = [_expression(rule, f"{at}[{index}]") for index, rule in rules]
    return selector


def _route(given: Mapping[str, object], where: str, may_lack_scope: bool) -> Route:
    name = _text(given.get("schedulerName") or None, f"{where}.schedulerName")
    if name == DEFAULT_SCHEDULER:
        raise StowageError(f"{where} leads to {name}, where pods go in any case. Name another profile.")
    route, scopes = Route(schedulerName=name), [key for key in _SCOPES if key in given]
    if may_lack_scope and not scopes and "podSelector" not in given:
        return route
    if len(scopes) != 1:
        raise StowageError(
            f"{where} needs either namespaces or namespaceSelector. For all but kube-system, write "
            "`namespaceSelector: {}`."
        )
    if "namespaces" in given:
        listed = [given["namespaces"]] if isinstance(given["namespaces"], str) else given["namespaces"]
        at = f"{where}.namespaces"
        route["namespaces"] = sorted({_text(each, f"An item of {at}") for each in _list(listed, at)})
        for namespace in route["namespaces"]:
            check_dns_label(f"{where}: the namespace", namespace)
    else:
        route["namespaceSelector"] = _selector(given["namespaceSelector"], f"{where}.namespaceSelector")
    if pods := _selector(given.get("podSelector", {}), f"{where}.podSelector"):
        route["podSelector"] = pods
    if example(namespace_rules(route)) is None or example(pod_rules(route)) is None:
        raise StowageError(f"{where} can catch no pod, as its rules contradict each other.")
    return route


def read_entries(given: Sequence[object] | None) -> Entries:
    if len(given or ()) > MAX_ROUTES:
        raise StowageError(f"scheduler_routes has more than the limit of {MAX_ROUTES} entries.")
    by_state: dict[str, list[Route]] = {"present": [], "absent": []}
    for index, entry in enumerate(given or ()):
        where = f"scheduler_routes[{index}]"
        fields = _mapping(entry, where, ("schedulerName", *_SCOPES, "podSelector", "state"))
        if (state := str(fields.get("state", "present"))) not in by_state:
            raise StowageError(f"{where}.state is {state!r}. Write present or absent.")
        by_state[state].append(_route(fields, where, state == "absent"))
    for route in by_state["present"]:
        if route in by_state["absent"] or {"schedulerName": route["schedulerName"]} in by_state["absent"]:
            raise StowageError(f"scheduler_routes has {described(route)} as both present and absent. Keep one.")
    for one, other in itertools.combinations(by_state["present"], 2):
        if ("namespaces" in one) == ("namespaces" in other) and (problem := overlap(one, other, {})):
            raise StowageError(problem)
    return Entries(tuple(by_state["present"]), tuple(by_state["absent"]))


def overlap(one: Route, other: Route, namespaces: Namespaces) -> str | None:
    place = shared_namespace(one, other, namespaces)
    return place and (
        f"Two routes overlap in {place}: {described(one)}, and {described(other)}. Narrow one, as with NotIn or "
        "DoesNotExist, or give it `state: absent`."
    )


def check_profiles(routes: Sequence[Route], profiles: Collection[str]) -> None:
    for name in (route["schedulerName"] for route in routes if route["schedulerName"] not in profiles):
        raise StowageError(
            f"scheduler_routes leads to {name}, which would not be among the profiles.{near_matches(name, profiles)} "
            "Add it to scheduler_profiles, or take the route out."
        )


def _as_for_kubectl(selector: Selector) -> str:
    def one(rule: Expression) -> str:
        key, operator, values = rule["key"], _OPERATORS[rule["operator"]], rule.get("values")
        if operator == "in" and values and len(values) == 1:
            return f"{key}={values[0]}"
        return f"{key} {operator} ({','.join(values)})" if values else f"{operator}{key}"

    return ",".join(map(one, expressions(selector)))


def scope(route: Route) -> str:
    """What it catches."""
    if "namespaces" in route:
        where = some(route["namespaces"], shown=10)
    else:
        rules = _as_for_kubectl(route["namespaceSelector"])
        where = f"namespaces with {rules}" if rules else "all namespaces but kube-system"
    return (
        f"pods with {_as_for_kubectl(route['podSelector'])} in {where}"
        if "podSelector" in route
        else f"pods in {where}"
    )


def described(route: Route) -> str:
    return f"the route of {scope(route)} to {route['schedulerName']}"
