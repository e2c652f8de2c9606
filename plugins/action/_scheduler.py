"""The steps of a rollout of scheduler profiles."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

from ..module_utils._base.errors import StowageError
from ..module_utils._base.files import digest
from ..plugin_utils._cluster import election
from ..plugin_utils._cluster.cluster_configuration import location_in, pointed_at
from ..plugin_utils._cluster.location import Location, Mount
from ..plugin_utils._cluster.view import View, elections
from ..plugin_utils._jobs._shared.survey import SchedulerSteps, read_desired_config
from ..plugin_utils._jobs.scheduler import planner, restore, summary
from ..plugin_utils._jobs.scheduler.changes import orders
from ..plugin_utils._jobs.scheduler.plan import Plan
from ..plugin_utils._jobs.status import audit
from ..plugin_utils._profiles.presets import caveats
from ..plugin_utils._run.steps import Result

_UNTOUCHED = "The scheduler was not changed."


class ActionModule(SchedulerSteps):
    aftermath = dict.fromkeys(("begin", "read", "plan", "vet"), _UNTOUCHED)
    after_failure = ("quote", "list_undo", "undo", "fail", "settle")

    @property
    def orders(self) -> dict[str, Any]:
        return dict(self.state.load("scheduler/orders"))

    @property
    def _is_operator(self) -> bool:
        """Whether this host does what concerns the whole cluster."""
        return self.host == self.target.control_plane[0].name

    def step_begin(self) -> Result:
        self.vars.check("scheduler")
        self.vars.at_least("scheduler_timeout", 5)
        self.vars.at_least("scheduler_probe_timeout", 1)
        read_desired_config(self)
        self.say(f"Surveying the scheduler on {', '.join(node.name for node in self.target.control_plane)}")
        return None

    def step_survey(self) -> Result:
        self.survey(lock=not self.check_mode, backups=self.vars["scheduler_restore"])
        return None

    def step_read(self) -> Result:
        self.survey_more(restore.paths_needed if self.vars["scheduler_restore"] else planner.paths_needed)
        return None

    def _plan(self, views: Sequence[View]) -> Plan:
        wish = read_desired_config(self)
        if self.vars["scheduler_restore"]:
            if wish is not None:
                self.warn(
                    "scheduler_restore ignores the profiles that are set. A later run with them brings them back."
                )
            return restore.plan_restore(views)
        plan = planner.plan_rollout(views, wish, self.vars["scheduler_extra_plugins"])
        default = [planner.DEFAULT_PROFILE] * (planner.wants_default(views) or bool(self.handover.load("created")))
        named = default if wish is None else wish.profiles
        self.state.save("scheduler/named", [*(wish.names if wish else ()), *plan.added, *plan.changed])
        self.state.save(
            "scheduler/caveats", list(dict.fromkeys(line for profile in named for line in caveats(profile)))
        )
        return plan

    def step_plan(self) -> Result:
        views, problems = self.surveyed()
        if problems:
            raise StowageError("\n".join(problems))
        plan = self._plan(views)
        approved = self.vars["scheduler_plan_digest"]
        if approved is not None and approved.removeprefix("sha256:") != plan.digest.removeprefix("sha256:"):
            raise StowageError(
                "The plan is not the one that was approved in scheduler_plan_digest. The cluster or the wanted "
                "profiles have changed since. Review it again with --check --diff, and without that variable."
            )
        if problems := audit.lease_problems(views, any(node.restarts for node in plan.nodes)):
            raise StowageError("\n".join(problems))
        self.warn(*election.warnings(elections(views)))
        work = orders(plan, self.me["id"], self.vars["scheduler_timeout"])
        self.state.save("scheduler/orders", work)
        self.warn(*plan.advice)
        self.summarize(plan={"digest": plan.digest, "order": work["order"]}, profiles=plan.profiles)
        self.state.save("scheduler/if_done", {"notes": plan.notes, "warnings": summary.warnings(plan)})
        if self.check_mode:
            self._say_what_follows()
            if holder := views[0].cluster["lock"]:
                self.warn(f"Another run is at work, so this plan may not hold: {holder['who']}.")
            self.summarize(*summary.plan_lines(plan))
            self.report.offer_approval(
                f"Plan digest: {plan.digest}", "To run exactly this plan, add -e scheduler_plan_digest=DIGEST."
            )
        result = {"order": [] if self.check_mode else work["order"], "changed": plan.has_changes and self.check_mode}
        return {**result, "changed": plan.has_changes, "diff": {"prepared": plan.diff()}} if self._task.diff else result

    def _say_what_follows(self) -> None:
        """What is true only once the plan has been carried out."""
        texts = self.state.load("scheduler/if_done")
        self.summarize(*texts["notes"])
        self.warn(*texts["warnings"])

    def step_vet(self) -> Result:
        work, mine = self.orders, self.orders["nodes"][self.host]
        if mine["files"] and not self.call(
            "validate_config", expected=mine["expected"], flags=mine["flags"], content=mine["content"]
        ):
            self.warn(f"{self.host}: its scheduler was down, so its own binary could not check the file beforehand.")
        if work["has_work"] and self._is_operator:
            texts = {"old": work["old_configuration"], "new": work["new_configuration"]}
            users = self.call(
                "rehearse", removed=work["removed"], namespace=self.vars["scheduler_probe_namespace"], **texts
            )
            if users and not self.vars["scheduler_force"]:
                raise StowageError(f"{summary.in_use(users)} Change their schedulerName, or set scheduler_force=true.")
            if users:
                self.warn(summary.in_use(users))
        return None

    def step_apply(self) -> Result:
        mine = self.orders["nodes"][self.host]
        doing = "restarting kube-scheduler with the new configuration" if mine["interim"] else "writing the file"
        self.say(f"{self.host}: {doing}")
        self.state.append("scheduler/touched", self.host)
        self.call("apply", me=self.me, change=mine, deadline=mine["timeout"] + max(mine["timeout"], 90) + 30)
        return {"changed": True}

    def step_prove(self) -> Result:
        if self.check_mode or not self._is_operator:
            return {"skipped": True}
        work, timeout = self.orders, self.vars["scheduler_probe_timeout"]
        self.say(f"Proving {', '.join(work['profiles'])} with probe pods")
        self.state.save("scheduler/unproved", True)
        found = self.prove(work["profiles"], self.state.load("scheduler/named", []), timeout)
        self.state.save("scheduler/unproved", False)
        if found.problems and not self.vars["scheduler_force"]:
            advice = "If that is meant, as for nodes that are yet to come, set scheduler_force=true."
            raise StowageError("\n".join([*found.problems, advice]))
        self.warn(*found.problems, *found.warnings)
        if work["has_work"]:
            self._persist(work)
        self.state.save("scheduler/proved", True)
        self._say_what_follows()
        lines = summary.result_lines(work, found.proved, self.state.load("scheduler/caveats", []))
        self.summarize(*lines, proofs=found.answers)
        return {"changed": work["has_work"]}

    def _persist(self, work: dict[str, Any]) -> None:
        """If somebody edits kubeadm-config meanwhile, our change is made again on top of theirs."""
        old, new, record, where = work["old_configuration"], work["new_configuration"], work["record"], work["location"]
        for _ in range(10):
            self.state.save("scheduler/persisting", {"old": old, "new": new})
            theirs = self.call("persist", me=self.me, record=record, old=old, new=new)
            if theirs is None:
                return
            old, new = theirs, pointed_at(theirs, where and Location(where["path"], Mount(**where["mount"])))
            if record["change"] != (work["last_record"] or {}).get("change"):
                record = {**record, "configuration_before": old, "configuration_after": digest(new.encode())}
        raise StowageError("The ConfigMap kubeadm-config keeps being changed by somebody else.")

    def step_quote(self) -> Result:
        """Before the rollback replaces the process: what the leader has to say about the failed proof."""
        work = self.state.load("scheduler/orders")
        if self.state.load("scheduler/unproved"):
            with contextlib.suppress(StowageError):
                said = self.call("leader_log", lease=work["lease"], deadline=30)
                if said["log"]:
                    self.add_errors(f"{self.host}: kube-scheduler logged:\n{said['log']}")
                elif problem := audit.stranger(self.surveyed()[0], said["holder"]):
                    self.add_errors(problem)
        with contextlib.suppress(StowageError), self.state.turn("retract"):  # Another node may manage it.
            if texts := self.state.load("scheduler/persisting"):
                self._retract(work["last_record"], texts["old"], texts["new"])
        return None

    def _retract(self, record: dict[str, Any] | None, old: str, new: str) -> None:
        """If somebody has edited kubeadm-config meanwhile, only the scheduler's file is taken out of their text."""
        location = location_in(old)[0]
        for _ in range(10):
            theirs = self.call("retract", me=self.me, record=record, old=old, new=new, deadline=60)
            if theirs is None:
                self.state.save("scheduler/persisting", None)
                return
            old, new = pointed_at(theirs, location), theirs

    def step_list_undo(self) -> Result:
        """In reverse, so that the node which failed, or else the one that was changed last, is mended first."""
        touched = self.state.load("scheduler/touched", [])
        pending = self.orders["pending"] if touched or self.state.load("scheduler/unproved") is not None else []
        if self.state.load("scheduler/persisting"):
            # kubeadm-config may name the file by now. Each node's guard finds out, and keeps or undoes its part.
            self.state.append("scheduler/stuck", *touched, *pending)
            return {"hosts": []}
        return {"hosts": list(dict.fromkeys([*reversed(touched), *pending]))}

    def step_undo(self) -> Result:
        self.say(f"{self.host}: putting the previous configuration back")
        try:
            left = self.call("undo", me=self.me, deadline=max(self.vars["scheduler_timeout"], 90) + 90)
        except StowageError as error:
            self.add_errors(f"The rollback failed on {error}")
            self.state.append("scheduler/stuck", self.host)
            return {"changed": True}
        self.warn(*(f"{self.host}: {path} has somebody else's edit, which is kept." for path in left["kept"]))
        for path in left["conflicts"]:
            self.add_errors(f"{self.host}: somebody has edited our own lines in {path}, so it was left as it is.")
        self.state.append("scheduler/edited" if left["conflicts"] else "scheduler/undone", self.host)
        return {"changed": True}

    def step_fail(self) -> Result:
        undone, stuck, edited = (self.state.load(f"scheduler/{key}", []) for key in ("undone", "stuck", "edited"))
        aftermath = summary.aftermath(self.state.load("hosts"), undone, stuck, edited) or _UNTOUCHED
        self.report.set_aftermath(aftermath)
        self.summarize(rolled_back=undone)
        if not self.state.load("failed_task"):
            self.add_errors(self.args["failure"])
        return {"failed": True, "msg": aftermath}

    def step_settle(self) -> Result:
        if self.check_mode or not self.state.load(f"scheduler/survey/{self.host}", {}).get("kubeadm"):
            return {"skipped": True}
        with contextlib.suppress(StowageError):  # Then the lock expires, and the node's guard settles it.
            self.call("settle", me=self.me, proved=bool(self.state.load("scheduler/proved")), deadline=45)
        return None
