"""The steps of the read-only audit."""

from __future__ import annotations

import datetime

from ..module_utils._base.errors import StowageError
from ..plugin_utils._jobs._shared.survey import SchedulerSteps, read_desired_config
from ..plugin_utils._jobs.status import audit
from ..plugin_utils._placement.view import render
from ..plugin_utils._run.steps import Result
from ..plugin_utils._text.names import count
from ..plugin_utils._text.table import table


class ActionModule(SchedulerSteps):
    def step_survey(self) -> Result:
        self.vars.check("status")
        self.survey(lock=False)
        asker = self.state.load(f"scheduler/survey/{self.host}").get("cluster")
        with self.state.turn("audit"):  # Whichever node can, asks about the pods.
            if asker and self.state.load("status/pods") is None:
                self.state.save(
                    "status/pods", self.call("audit", placement=self.vars["status_placement"], deadline=1800)
                )
        return None

    def step_judge(self) -> Result:
        views, problems = self.surveyed()
        pods = self.state.load("status/pods", {"waiting": {}, "unschedulable": {}, "not_ready": []})
        now = datetime.datetime.now(datetime.UTC)
        faults = problems + audit.faults(views, pods["waiting"], self.vars["status_other_schedulers"], now)
        faults += audit.lease_faults(views, complete=not problems)
        try:
            wish = read_desired_config(self)
            faults += audit.missing_profiles(views, wish.names if wish else ())
        except StowageError as error:
            faults.append(f"The inventory's profiles cannot be compared with the cluster's: {error}")
        warnings = list(audit.warnings(views, pods["not_ready"], pods["unschedulable"]))
        self.warn(*warnings)
        rows = audit.rows(views)
        unknown = {"version": None, "leader": False, "health": "unknown", "profiles": None}
        unheard = [host for host in self.state.load("hosts") if host not in [view.host for view in views]]
        rows += [{"host": host, "node": host, **unknown} for host in unheard]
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
        self.summarize(*table(("NODE", "VERSION", "LEADER", "HEALTH", "PROFILES"), cells), nodes=rows, faults=faults)
        if "placement" in pods:
            self.summarize("", *render(pods["placement"]), placement=pods["placement"])
        for holder in {view.cluster["lock"]["who"] for view in views if view.facts.get("cluster", {}).get("lock")}:
            self.warn(f"Another run is at work: {holder}.")
        if faults:
            raise StowageError("\n".join(faults))
        self.summarize(f"{count(len(warnings), 'warning')}, and no fault." if warnings else "No faults.")
        return None
