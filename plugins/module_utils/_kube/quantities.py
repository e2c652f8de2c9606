"""Quantities, in thousandths of their unit, and what a pod takes from a node as kube-scheduler counts it."""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from fractions import Fraction
from typing import Any, Mapping

from .._base.errors import StowageError
from .objects import KubeObject

_SCALES = {suffix: Fraction(1000) ** power for power, suffix in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)}
_SCALES.update({f"{letter}i": Fraction(1024) ** power for power, letter in enumerate("KMGTPE", 1)})
_QUANTITY = re.compile(r"(\+?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,2})?)([A-Za-z]*)")


def amounts(resources: Mapping[str, str | float] | None) -> Counter[str]:
    """Read a list of resources, such as a node's allocatable."""
    return Counter({name: thousandths(str(quantity)) for name, quantity in (resources or {}).items()})


def pod_requests(pod: KubeObject) -> Counter[str]:
    spec, status = pod["spec"], pod.get("status") or {}
    statuses = [*(status.get("containerStatuses") or ()), *(status.get("initContainerStatuses") or ())]
    status_by_name = {entry["name"]: entry for entry in statuses}
    resize_refused = any(
        condition.get("type") == "PodResizePending" and condition.get("reason") == "Infeasible"
        for condition in status.get("conditions") or ()
    )

    def held_by(container: Mapping[str, Any]) -> Counter[str]:
        """While it is being resized, a container holds the larger of what it has and what it wants."""
        state = status_by_name.get(container.get("name"), {})
        has = _requests(state) | amounts(state.get("allocatedResources"))
        return has if resize_refused and has else has | _requests(container)

    # Init containers run in turn, each beside the sidecars that started before it. Counter's | is the maximum.
    running: Counter[str] = Counter()
    init_peak: Counter[str] = Counter()
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            running += held_by(container)
        else:
            init_peak |= running + _requests(container)
    for container in spec.get("containers") or ():
        running += held_by(container)
    total = running | init_peak
    for name, amount in _requests(spec).items():
        total[name] = amount
    return total + amounts(spec.get("overhead"))


def lacks_requests(pod: KubeObject) -> bool:
    requests = pod_requests(pod)
    return not (requests["cpu"] or requests["memory"])


def _requests(holder: Mapping[str, Any]) -> Counter[str]:
    return amounts((holder.get("resources") or {}).get("requests"))


@functools.lru_cache(maxsize=4096)
def thousandths(quantity: str) -> int:
    found = _QUANTITY.fullmatch(quantity)
    if not found or found[2] not in _SCALES:
        raise StowageError(f"{quantity!r} is not a Kubernetes quantity, such as 500m or 2Gi.")
    return math.ceil(Fraction(found[1]) * _SCALES[found[2]] * 1000)
