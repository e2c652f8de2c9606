"""The survey of the control plane, with which the rollout, the audit and the upgrade all begin."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from typing import Any

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.lock import refusal
from ..._cluster import proof, staleness
from ..._cluster.cluster_configuration import location_in
from ..._cluster.fitness import cluster_problems, node_problems, sort_surveys
from ..._cluster.location import DEFAULT_LOCATION
from ..._cluster.view import View, elections
from ..._profiles.merge import DesiredConfig, desired_config
from ..._profiles.validate import MAX_BYTES
from ..._run.identity import is_dead
from ..._run.steps import Steps
from ..status import audit
from .locking import LockingSteps

_GUARD_SECONDS = 240


def read_config_file(steps: Steps, variable: str) -> tuple[str, bytes]:
    """The path and the content of the file that a variable names. Of a huge one, enough to see that it is."""
    path = steps.controller_file(steps.vars[variable])
    try:
        with open(path, "rb") as handle:
            content = handle.read(MAX_BYTES + 1)
        return str(path), steps.decrypted(path) if content.startswith(b"$ANSIBLE_VAULT;") else content
    except OSError as error:
        raise StowageError(f"{variable} {path} cannot be read on the controller: {error.strerror}.") from error


def read_desired_config(steps: Steps) -> DesiredConfig | None:
    """None when the run names no profiles."""
    profiles = steps.vars["scheduler_profiles"]
    if steps.vars["scheduler_config_file"] is None:
        return None if profiles is None else desired_config(profiles)
    path, content = read_config_file(steps, "scheduler_config_file")
    return desired_config(profiles, content, path)


class SchedulerSteps(LockingSteps):
    module = "_scheduler"

    def survey(self, lock: bool, backups: bool = False) -> None:
        """A host that cannot be surveyed does not fail here, so that the next step can name them all."""
        try:
            facts = self._facts_once_free(lock, backups)
            if "error" in facts:
                raise StowageError(f"{self.host} {facts['error']}")
            if facts["kubeadm"]:
                self._look_closer(View(self.host, facts))
        except StowageError as error:
            facts = {"error": str(error)}
        self.state.save(f"scheduler/survey/{self.host}", facts)

    def _facts_once_free(self, lock: bool, backups: bool) -> dict[str, Any]:
        dead, deadline = None, time.monotonic() + _GUARD_SECONDS
        while True:
            operation, locking = ("lock_and_survey", {"me": self.me, "dead": dead}) if lock else ("survey", {})
            wanted = {"paths": [DEFAULT_LOCATION.on_node], "backups": backups, **locking}
            facts: dict[str, Any] = self.remote.call("_scheduler", operation, wanted, 400)
            holder = facts.get("held_by")
            if not holder:
                return facts
            if holder.get("guard") and time.monotonic() < deadline:
                time.sleep(1)
            elif is_dead(holder) and dead != holder["id"]:
                dead = holder["id"]
            else:
                raise StowageError(refusal(holder))

    def _look_closer(self, view: View) -> None:
        configuration = view.facts.get("cluster", {}).get("configuration")
        locations = [view.location, location_in(configuration)[0] if configuration else None]
        self._read_files(view, [location.on_node for location in locations if location])
        found = view.facts["files"][view.location.on_node] if view.location else None
        if view.process and view.location and (not found or found["changed_at"] > view.process["started"]):
            defaulted = self.call("defaulted", module="_scheduler", content=found["content"]) if found else None
            view.facts["stale"] = staleness.differs(view.process["loaded"], defaulted)  # type: ignore[index]

    def _read_files(self, view: View, paths: Sequence[str]) -> None:
        if unread := sorted(set(paths) - set(view.facts["files"])):
            view.facts["files"].update(self.call("files", module="_scheduler", paths=unread))

    def survey_more(self, paths: Callable[[Sequence[View]], list[str]]) -> None:
        """Read the files that only the other nodes' surveys point to."""
        views, problems = self.surveyed()
        if not problems:
            view = next(view for view in views if view.host == self.host)
            self._read_files(view, paths(views))
            self.state.save(f"scheduler/survey/{self.host}", view.facts)

    def surveyed(self) -> tuple[list[View], list[str]]:
        """The control plane, and every reason why it is not fit to be changed."""
        surveys = {node.name: self.survey_of("scheduler/survey", node.name) for node in self.target.control_plane}
        views, problems = sort_surveys(surveys)
        problems += [*cluster_problems(views, not problems), *(p for view in views for p in node_problems(view))]
        # Nodes are told of one holder of the lock a second apart.
        held = [problem for problem in problems if problem.startswith("Another run holds")]
        return views, held[:1] or list(dict.fromkeys(problems))

    def prove(self, profiles: Sequence[str], named: Collection[str], timeout: int) -> proof.Proof:
        """Send a probe pod to each profile. Another scheduler's answers prove nothing of ours."""
        views, namespace = self.surveyed()[0], self.vars["scheduler_probe_namespace"]
        options = {"namespace": namespace, "timeout": timeout, "lease": elections(views)[0]["lease"]}
        said = self.call("prove", module="_scheduler", me=self.me, profiles=profiles, deadline=timeout + 120, **options)
        if problem := audit.stranger(views, said["holder"]):
            raise StowageError(problem)
        return proof.review(said["answers"], named)
