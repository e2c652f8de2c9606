"""The steps of the read-only audit."""

from __future__ import annotations

import datetime

from ..module_utils._errors import StowageError
from ..plugin_utils._placement_view import render
from ..plugin_utils._rollout import audit
from ..plugin_utils._scheduler_steps import SchedulerSteps
from ..plugin_utils._steps import Result
from ..plugin_utils._table import table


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
        pods = self.state.load("status/pods", {"waiting": {}})
        self.state.forget("status/")
        now = datetime.datetime.now(datetime.UTC)
        faults = problems + audit.faults(views, pods["waiting"], self.vars["status_other_schedulers"], now)
        rows = audit.rows(views)
        unknown = {"version": None, "leader": False, "health": "unknown", "profiles": None}
        rows += [
            {"host": host, "node": host, **unknown} for host in self.play_hosts if host not in [v.host for v in views]
        ]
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
        self.summarize("No faults.")
        return None
