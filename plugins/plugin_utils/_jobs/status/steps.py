"""The steps of the read-only audit."""

from __future__ import annotations

import datetime

from ....module_utils._base.errors import StowageError
from ....module_utils._scheduler import rollout, routing
from ..._cluster import election
from ..._cluster.overlap import Namespaces
from ..._cluster.routes import read_entries, scope
from ..._cluster.view import stored_routes
from ..._placement.view import render
from ..._providers.docker import gateway
from ..._run.context import Context
from ..._run.job import Job
from ..._run.state import Value
from ..._text.names import count
from ..._text.table import table
from .._shared.control_plane import ControlPlane
from .._shared.inputs import read_desired_config
from . import audit, routes, tunnels


class Status(ControlPlane):
    pods = Value[rollout.PodAudit | None](None)
    #: Where there are routes: how many pods each of their profiles has placed, and the namespaces.
    placed = Value[dict[str, int] | None](None)
    namespaces = Value[Namespaces]({})


job = Job(Status)


@job.step()
def survey(run: Context, state: Status) -> None:
    run.vars.check("status")
    state.survey(run, None)
    with state.turn("pods"):  # Whichever node can, asks about the pods.
        if (facts := state.survey_of(run.host)) and "cluster" in facts and not state.pods:
            state.pods = run.on_node(rollout.audit, 1800)(run.vars["status_placement"])
        if facts and "cluster" in facts and (stored := facts["cluster"]["routing"]["routes"]) and state.placed is None:
            profiles = sorted({each["route"]["schedulerName"] for each in stored.values()})
            state.placed, state.namespaces = (
                run.on_node(routing.placed, 1800)(profiles),
                run.on_node(routing.namespaces)(),
            )


def _show_tunnels(run: Context, now: datetime.datetime) -> list[str]:
    """Return the warnings, which it has given."""
    found = gateway.find(run.target.engine, run.target.name)
    if not found:
        return []
    rows = tunnels.rows(found, now)
    warnings = list(tunnels.warnings(found, rows))
    run.summarize("", *tunnels.lines(rows), tunnels=rows)
    run.warn(*warnings)
    return warnings


@job.step()
def find_faults(run: Context, state: Status) -> None:
    views, problems = state.assess(run)
    pods = state.pods or rollout.PodAudit(waiting={}, unschedulable={}, not_ready=[])
    now = datetime.datetime.now(datetime.UTC)
    faults = problems + audit.faults(views, pods["waiting"], run.vars["status_other_schedulers"], now)
    faults += election.lease_faults(views, complete=not problems)
    faults += routes.faults(views, state.namespaces)
    try:
        desired = read_desired_config(run)
        faults += audit.missing_profiles(views, desired.names if desired else ())
        faults += routes.missing(views, read_entries(run.vars["scheduler_routes"]))
    except StowageError as error:
        faults.append(f"The inventory's profiles and routes cannot be compared with the cluster's: {error}")
    warnings = list(audit.warnings(views, pods["not_ready"], pods["unschedulable"]))
    run.warn(*warnings)
    rows = audit.rows(views, run.role.hosts)
    cells = [
        (
            row["node"],
            row["version"] or "?",
            "yes" if row["leader"] else "no",
            row["health"],
            ", ".join(row["profiles"] or "?"),
        )
        for row in rows
    ]
    run.summarize(*table(("NODE", "VERSION", "LEADER", "HEALTH", "PROFILES"), cells), nodes=rows, faults=faults)
    found, placed = [each["route"] for each in stored_routes(views).values()], state.placed or {}
    run.summarize(routes=[{**each, "pods": placed.get(each["schedulerName"])} for each in found])
    if found:
        lines = [(scope(each), each["schedulerName"], placed.get(each["schedulerName"], "?")) for each in found]
        run.summarize("", *table(("ROUTE", "PROFILE", "PODS THAT THE PROFILE HAS PLACED"), lines))
    warnings += _show_tunnels(run, now)
    if "placement" in pods:
        run.summarize("", *render(pods["placement"]), placement=pods["placement"])
    for view in views:
        if "cluster" in view.facts and (holder := view.cluster["lock"]):
            run.warn(f"Another run is at work: {holder['who']}.")
    if faults:
        raise StowageError("\n".join(faults))
    run.summarize(f"{count(len(warnings), 'warning')}, and no fault." if warnings else "No faults.")
