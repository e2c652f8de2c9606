"""Topology spread constraints for "at least N nodes or zones, with more replicas than that allowed"."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from ...module_utils._base.errors import StowageError
from .._version import Version
from .validate.values import is_label_value, is_qualified_name

_HOSTNAME = "kubernetes.io/hostname"
_ZONE = "topology.kubernetes.io/zone"
_SINCE = Version(1, 27, 0)
_SELECTOR_FIELDS = {"matchLabels", "matchExpressions"}


class Selector(TypedDict, total=False):
    matchLabels: dict[str, str]
    matchExpressions: list[dict[str, str | list[str]]]


class Constraint(TypedDict, total=False):
    topologyKey: str
    maxSkew: int
    whenUnsatisfiable: str
    minDomains: int
    nodeTaintsPolicy: str
    labelSelector: Selector
    matchLabelKeys: list[str]


def spread(
    labels: object,
    nodes: object = None,
    zones: object = None,
    *,
    max_skew: object = 1,
    match_label_keys: object = ("pod-template-hash",),
    kube_version: object = None,
) -> list[Constraint]:
    """Return a pod's topologySpreadConstraints. LABELS are the pods' labels, or a whole label selector."""
    if kube_version is not None and Version.parse(kube_version) < _SINCE:
        raise StowageError(
            f"spread needs Kubernetes 1.27 or later; {kube_version} would drop minDomains and matchLabelKeys. "
            "Upgrade, or use required pod anti-affinity, which allows one replica a node."
        )
    if nodes is None and zones is None:
        raise StowageError("Say how far to spread, as in spread(nodes=2) or spread(zones=3).")
    least_nodes = None if nodes is None else _count("nodes", nodes)
    least_zones = None if zones is None else _count("zones", zones)
    skew = _count("max_skew", max_skew)

    def constraint(key: str, least: int | None) -> Constraint:
        selector = _selector(labels)
        keys = _revision_keys(match_label_keys, selector)
        return {
            "topologyKey": key,
            "maxSkew": skew,
            "whenUnsatisfiable": "DoNotSchedule" if least else "ScheduleAnyway",
            **(Constraint(minDomains=least) if least else Constraint()),
            "nodeTaintsPolicy": "Honor",
            "labelSelector": selector,
            **(Constraint(matchLabelKeys=keys) if keys else Constraint()),
        }

    constraints = []
    if least_nodes:
        # That many zones are that many nodes. Two hard constraints can block each other where zones differ in size.
        is_implied = least_zones is not None and least_zones >= least_nodes
        constraints.append(constraint(_HOSTNAME, None if is_implied else least_nodes))
    if least_zones:
        constraints.append(constraint(_ZONE, least_zones))
    return constraints


def _count(name: str, value: object) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(value)):
        raise StowageError(f"{name} is {value!r}. Give a whole number, 1 or more.")
    return int(str(value))


def _selector(given: object) -> Selector:
    if not isinstance(given, Mapping):
        raise StowageError(f"spread takes the labels of the workload's pods, as in {{'app': 'web'}}, not {given!r}.")
    if not given.keys() & _SELECTOR_FIELDS:
        given = {"matchLabels": given}
    if strays := sorted(map(str, given.keys() - _SELECTOR_FIELDS)):
        raise StowageError(f"A selector has only matchLabels and matchExpressions. Move or remove {', '.join(strays)}.")
    selector: Selector = {}
    if labels := given.get("matchLabels"):
        selector["matchLabels"] = _labels(labels)
    if expressions := given.get("matchExpressions"):
        if not _is_list(expressions) or not all(isinstance(e, Mapping) and "key" in e for e in expressions):
            raise StowageError("matchExpressions must be a list of entries, each with a key and an operator.")
        selector["matchExpressions"] = [dict(expression) for expression in expressions]
    if not selector:
        raise StowageError("spread was given no labels. Give those of the workload's pods, as in {'app': 'web'}.")
    return selector


def _labels(given: object) -> dict[str, str]:
    if not isinstance(given, Mapping):
        raise StowageError(f"matchLabels must be a mapping, as in {{'app': 'web'}}, not {given!r}.")
    for key, value in given.items():
        if not _is_key(key):
            raise StowageError(f"{key!r} is not a label name. Use one such as app or app.kubernetes.io/name.")
        if not isinstance(value, str) or not is_label_value(value):
            raise StowageError(
                f"The label {key} is {value!r}. Give a string of up to 63 letters, digits, '-', '_' and '.'; "
                "put a number in quotes."
            )
    return dict(given)


def _revision_keys(given: Any, selector: Selector) -> list[str]:
    if not _is_list(given) or not all(map(_is_key, given)):
        raise StowageError(f"match_label_keys must be a list of label names, not {given!r}.")
    # The API server refuses a key that the selector has too, and it would narrow nothing that the user has not.
    taken = {*selector.get("matchLabels", ()), *(e["key"] for e in selector.get("matchExpressions", ()))}
    return [key for key in dict.fromkeys(given) if key not in taken]


def _is_key(value: object) -> bool:
    return isinstance(value, str) and is_qualified_name(value)


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)
