"""What the audit finds wrong with routes."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence

from ....module_utils._kube.policies import in_effect, rendered
from ..._cluster import policy_flags
from ..._cluster.overlap import Namespaces
from ..._cluster.routes import Entries, described, overlap
from ..._cluster.view import View, stored_routes
from ..._version import Version


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:]


def faults(views: Sequence[View], namespaces: Namespaces) -> Iterator[str]:
    stored, informed = stored_routes(views), [view for view in views if "cluster" in view.facts]
    for name, each in stored.items():
        route = _sentence(described(each["route"]))
        lacking = [view.host for view in views if each["route"]["schedulerName"] not in view.profiles]
        if lacking and each["binding"]:
            yield (
                f"{route} leads to a profile that nobody serves on {', '.join(lacking)}, so new pods may stay Pending "
                "with no event. Run scheduler.yml: with the profile it adds that, and without it removes the route."
            )
        if each["is_paused"]:
            yield f"{route} was stopped by a run that did not finish. Run scheduler.yml."
        elif each != rendered(each["route"]):
            yield (
                f"{route} has been edited, in the policy or binding {name}. Run scheduler.yml with it in "
                "scheduler_routes."
            )
    pairs = itertools.combinations(in_effect(stored), 2)
    yield from filter(None, (overlap(one, other, namespaces) for one, other in pairs))
    record = informed[0].cluster["record"] if informed else None
    is_hidden = record and record.get("has_routes") and not any(v.cluster["routing"]["is_served"] for v in informed)
    if (stored or is_hidden) and (off := [view for view in informed if not view.cluster["routing"]["is_on"]]):
        yield policy_flags.refusal([view.host for view in off], Version.parse(off[0].cluster["version"]))


def missing(views: Sequence[View], entries: Entries) -> list[str]:
    if not any("cluster" in view.facts for view in views):
        return []
    present = [each["route"] for each in stored_routes(views).values()]
    return [
        f"The cluster does not have {described(route)}, which the inventory names. Run scheduler.yml."
        for route in entries.present
        if route not in present
    ]
