"""The routes' part of a plan."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator, Mapping

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.policies import StoredRoute, StoredRoutes, in_effect, rendered
from ....module_utils._kube.routes import Route, covers, name_of, pod_rules, profile_for
from ....module_utils._scheduler.routing import Trial
from ..._cluster.overlap import Namespaces, example
from ..._cluster.routes import Entries, described, overlap
from ..._profiles.merge import diff
from ..._text.names import near_matches
from ..._text.yaml_dump import dump

Changes = dict[str, StoredRoute | None]
_NAMESPACES_TRIED = 200


@dataclasses.dataclass(frozen=True)
class Routing:
    before: StoredRoutes = dataclasses.field(default_factory=dict)
    after: StoredRoutes = dataclasses.field(default_factory=dict)
    #: Those whose profile goes. They are paused before the first node changes.
    leaving: Collection[str] = ()
    namespaces: Namespaces = dataclasses.field(default_factory=dict)

    @property
    def changes(self) -> Changes:
        names = sorted({*self.before, *self.after})
        return {name: self.after.get(name) for name in names if self.before.get(name) != self.after.get(name)}

    @property
    def made(self) -> StoredRoutes:
        return {name: stored for name, stored in self.changes.items() if stored}

    @property
    def removed(self) -> StoredRoutes:
        return {name: stored for name, stored in self.before.items() if name not in self.after}

    @property
    def pauses(self) -> StoredRoutes:
        """The policy stays, so that the route is not forgotten if the run dies and the nodes go back."""
        bound = (name for name in self.leaving if self.before[name]["binding"])
        return {name: {**self.before[name], "is_paused": True, "binding": None} for name in bound}

    @property
    def way_back(self) -> Changes:
        return {name: self.before.get(name) for name in self.changes}

    def trials(self, names: Collection[str], state: StoredRoutes, labels: Mapping[str, str]) -> list[Trial]:
        """For each of those routes, a pod like one with LABELS, and what is to become of it in that STATE."""
        trials, routes = [], in_effect(state)
        for route in ({**self.before, **self.after}[name]["route"] for name in names):
            own = example(pod_rules(route), labels) or {}
            places = [(name, has) for name, has in sorted(self.namespaces.items()) if covers(route, has)]
            expected = {name: profile_for(routes, has, own) for name, has in places[:_NAMESPACES_TRIED]}
            trials.append(Trial(route=route, labels=own, namespaces=expected))
        return trials

    def diff(self) -> str:
        def pieces(name: str, part: str, kind: str) -> str:
            specs = [dict(side.get(name) or {}).get(part) for side in (self.before, self.after)]
            texts = (dump({"spec": _sorted(spec)}) if spec else "" for spec in specs)
            return diff(*texts, *(f"{kind} {name}" if spec else "/dev/null" for spec in specs))

        kinds = {"policy": "MutatingAdmissionPolicy", "binding": "MutatingAdmissionPolicyBinding"}
        return "".join(pieces(name, part, kind) for name in self.changes for part, kind in kinds.items())


def _sorted(value: object) -> object:
    if isinstance(value, dict):
        return {key: _sorted(item) for key, item in sorted(value.items())}
    return list(map(_sorted, value)) if isinstance(value, list) else value


def resumed(stored: StoredRoute) -> StoredRoute:
    """A route that a dead run has left paused counts as one that is there."""
    return rendered(stored["route"]) if stored["is_paused"] else stored


def _without(stored: StoredRoute, absent: Route) -> StoredRoute | None:
    route = stored["route"]
    if absent in (route, {"schedulerName": route["schedulerName"]}):
        return None
    if "namespaces" not in route or route | {"namespaces": absent.get("namespaces", [])} != absent:
        return stored
    left = [name for name in route["namespaces"] if name not in absent["namespaces"]]
    return stored if left == route["namespaces"] else rendered(route | {"namespaces": left}) if left else None


def wanted(present: StoredRoutes, entries: Entries) -> StoredRoutes:
    """The entries for a profile replace its routes. Other profiles' routes stay."""
    named = {route["schedulerName"] for route in entries.present}
    kept = [resumed(each) for each in present.values() if each["route"]["schedulerName"] not in named]
    for absent in entries.absent:
        kept = [left for each in kept if (left := _without(each, absent))]
    return {name_of(each["route"]): each for each in (*kept, *map(rendered, entries.present))}


def restored(present: StoredRoutes, earlier: Changes) -> StoredRoutes:
    return {name: resumed(each) for name, each in {**present, **earlier}.items() if each}


def plan_routes(
    present: StoredRoutes, asked: StoredRoutes, profiles: Collection[str], namespaces: Namespaces
) -> Routing:
    """A route goes with its profile."""
    after = {name: each for name, each in asked.items() if each["route"]["schedulerName"] in profiles}
    leaving = [name for name, each in present.items() if each["route"]["schedulerName"] not in profiles]
    return Routing(present, after, leaving, namespaces)


def check_overlaps(routing: Routing) -> None:
    """Two that were there before may have come to overlap through a namespace's labels. That is for the audit."""
    new = [each["route"] for each in routing.made.values()]
    others = [each["route"] for name, each in routing.after.items() if name not in routing.made]
    for at, route in enumerate(new):
        for other in (*new[at + 1 :], *others):
            if problem := overlap(route, other, routing.namespaces):
                raise StowageError(problem)


def advice(routing: Routing, entries: Entries) -> Iterator[str]:
    for route in (each["route"] for each in routing.made.values()):
        for name in (name for name in route.get("namespaces", ()) if name not in routing.namespaces):
            near = near_matches(name, routing.namespaces)
            yield f"There is no namespace {name} yet, so its route waits for it.{near if 'mean' in near else ''}"
    named = {route["schedulerName"] for route in entries.present}
    for absent in (each for each in entries.absent if each["schedulerName"] not in named):
        for name, stored in routing.after.items():
            if stored["route"]["schedulerName"] == absent["schedulerName"] and name not in routing.made:
                yield f"No absent entry matches {described(stored['route'])}, so it stays."
