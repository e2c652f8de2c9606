"""Changing a cluster's routes, and proving them on this node's own API server."""

from __future__ import annotations

import time
from typing import TypedDict

from .._base.deadlines import stretched
from .._base.errors import StowageError
from .._base.flags import flags
from .._base.gate import reads, writes
from .._base.system import wait_until_no
from .._kube import lock, workloads
from .._kube.api import Api, ApiError
from .._kube.lock import Holder
from .._kube.policies import Policies, StoredRoute, StoredRoutes
from .._kube.routes import DEFAULT_SCHEDULER, ROUTED, Route, name_of
from . import probe
from . import process as scheduler
from .probe import Probe

GATE = "MutatingAdmissionPolicy"
#: An API server compiles its policies anew once a second.
_REFRESH_SECONDS = 3


class RoutingFacts(TypedDict):
    #: Whether this node's API server applies policies. It may store them without that.
    is_on: bool
    is_served: bool
    routes: StoredRoutes


class Trial(TypedDict):
    """A pod that a route catches, for a dry run."""

    route: Route
    labels: dict[str, str]
    #: Where it could be made, each with the profile that it is to get there, or None if it is to be left alone.
    namespaces: dict[str, str | None]


class Site(TypedDict):
    #: The first of a trial's namespaces that admits its pod, or else why they do not.
    namespace: str | None
    refusal: str


def _is_gate_on(version: str) -> bool:
    process = scheduler.find("kube-apiserver")
    if not process:  # The proof will tell.
        return True
    settings = ",".join(value or "" for name, value in flags(process.argv) if name == "feature-gates")
    gates = {
        name.rpartition(":")[2].strip(): value.strip().lower() in ("true", "t", "1")
        for name, _, value in (each.partition("=") for each in settings.split(","))
    }
    return gates.get(GATE, version == "v1" or gates.get("AllAlpha" if version == "v1alpha1" else "AllBeta", False))


def routing_facts() -> RoutingFacts:
    try:
        policies = Policies(Api(patience=0, own_server=True))
    except ApiError:
        policies = Policies(Api(patience=10))
    is_on = bool(policies.version and _is_gate_on(policies.version))
    return {"is_on": is_on, "is_served": bool(policies.version), "routes": policies.load()}


@reads
def namespaces() -> dict[str, dict[str, str]]:
    """The labels of each that can get new pods."""
    found = (each["metadata"] for each in Api().items("/api/v1/namespaces"))
    return {each["name"]: each.get("labels", {}) for each in found if not each.get("deletionTimestamp")}


@reads
def placed(profiles: list[str]) -> dict[str, int]:
    return workloads.placed(Api(), profiles)


def _refusal(api: Api, own: Probe, namespace: str, profile: str, labels: dict[str, str]) -> probe.RefusedError | None:
    try:
        probe.dry_run(api, namespace, probe.pod(own, profile, labels))
    except probe.RefusedError as error:
        return error
    return None


def _site(api: Api, own: Probe, trial: Trial) -> Site:
    site: Site = {"namespace": None, "refusal": ""}
    for namespace, profile in trial["namespaces"].items():
        refusal = _refusal(api, own, namespace, profile or DEFAULT_SCHEDULER, trial["labels"])
        if refusal and profile and not _refusal(api, own, namespace, DEFAULT_SCHEDULER, trial["labels"]):
            raise StowageError(
                f"the namespace {namespace} refuses a pod only if it names {profile}, so a route would stop its "
                f"workloads: {refusal.reason}"
            )
        if not site["namespace"]:
            site = {"namespace": None if refusal else namespace, "refusal": str(refusal or "")}
    return site


@reads
def rehearse(wanted: StoredRoutes, own: Probe, trials: list[Trial]) -> list[Site]:
    """Have the server check the WANTED policies, and find where each trial can be made."""
    api = Api(dry_run=True)
    policies = Policies(api)
    for name, stored in wanted.items():
        policies.put(name, stored)
    return [_site(api, own, trial) for trial in trials]


@writes
def change(me: Holder, wanted: dict[str, StoredRoute | None]) -> None:
    api = Api()
    lock.confirm(api, me)
    Policies(api).change(wanted)


@writes
def put_back(me: Holder, wanted: dict[str, StoredRoute | None]) -> None:
    """The same for a rollback, whose lock may have expired. Once it returns, the API servers have had time to see."""
    api = Api(patience=5)
    lock.acquire(api, me)
    Policies(api).change(wanted)
    time.sleep(stretched(_REFRESH_SECONDS))


def _complaint(api: Api, own: Probe, namespace: str, labels: dict[str, str], profile: str | None) -> str:
    admitted = probe.dry_run(api, namespace, probe.pod(own, DEFAULT_SCHEDULER, labels))
    routed, named = (admitted["metadata"].get("annotations") or {}).get(ROUTED), admitted["spec"].get("schedulerName")
    if routed == profile and profile in (None, named):
        return ""
    if profile is None:
        return f"its API server still sends new pods in {namespace} to {routed}"
    return (
        f"its API server gives a new pod in {namespace} the scheduler {named}, and not {profile}. Look for another "
        f"policy or webhook that sets schedulerName, and for {GATE} in its --disable-admission-plugins"
    )


@writes
def prove(me: Holder, own: Probe, trials: list[Trial], sites: list[Site], seconds: float) -> None:
    """Wait until each trial's pod gets the profile that it should. None of them is stored."""
    api = Api(own_server=True)
    lock.confirm(api, me)
    with lock.renewed(me):
        for trial, site in zip(trials, sites):
            route, namespace = trial["route"], site["namespace"]
            if namespace:
                _wait(api, own, namespace, trial["labels"], trial["namespaces"][namespace], seconds)
                continue
            policies = Policies(api)
            stored = policies.load().get(name_of(route))
            if stored and stored["binding"]:
                with policies.on_trial(route):
                    labels = probe.own_labels(own, name_of(route))
                    _wait(api, own, own["namespace"], labels, route["schedulerName"], seconds)
            else:
                time.sleep(stretched(_REFRESH_SECONDS))


def _wait(api: Api, own: Probe, namespace: str, labels: dict[str, str], profile: str | None, seconds: float) -> None:
    wait_until_no(lambda: _complaint(api, own, namespace, labels, profile), seconds)
