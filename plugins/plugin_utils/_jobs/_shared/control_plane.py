"""The survey of the control plane, with which the rollout, the audit and the upgrade all begin, and the proof."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence

from ....module_utils._base.deadlines import Deadline
from ....module_utils._base.errors import StowageError
from ....module_utils._kube.lock import HeldError, Holder
from ....module_utils._scheduler import rollout, survey
from ....module_utils._scheduler.survey import NotKubeadm, Survey
from ..._cluster import election, fitness, proof, staleness
from ..._cluster.cluster_configuration import location_in, read
from ..._cluster.location import DEFAULT_LOCATION
from ..._cluster.probe_pod import read_probe
from ..._cluster.view import View, elections
from ..._run.context import Context
from ..._run.identity import is_dead
from ..._run.state import Failure, State, Surveys

_GUARD_SECONDS = 240


class ControlPlane(State):
    """The base of those jobs' states."""

    _surveys = Surveys[Survey | NotKubeadm]()

    def survey(self, run: Context, me: Holder | None, backups: bool = False) -> None:
        """Survey this task's host. With ME, take the cluster's lock first."""
        try:
            facts = _survey_once_free(run, me, backups)
            if facts["kubeadm"] is True:
                _look_closer(run, View(run.host, facts))
            self._surveys[run.host] = facts
        except StowageError as error:
            self._surveys[run.host] = Failure(str(error), isinstance(error, HeldError))

    def survey_of(self, host: str) -> Survey | None:
        facts = self._surveys[host]
        return facts if not isinstance(facts, Failure) and facts["kubeadm"] is True else None

    def assess(self, run: Context, must_be_ready: bool = True) -> tuple[list[View], list[str]]:
        return fitness.assess({node.name: self._surveys[node.name] for node in run.target.control_plane}, must_be_ready)

    def read_files(self, run: Context, paths: Callable[[Sequence[View]], list[str]]) -> None:
        """Read the files that only the other nodes' surveys point to."""
        views, problems = self.assess(run, must_be_ready=False)
        if not problems:
            view = next(view for view in views if view.host == run.host)
            _read_files(run, view, paths(views))
            self._surveys[run.host] = view.facts

    def prove(self, run: Context, me: Holder, profiles: list[str], named: Collection[str], timeout: int) -> proof.Proof:
        """Send a probe pod to each profile. Another scheduler's answers prove nothing of ours."""
        views, probe = self.assess(run)[0], read_probe(run.vars)
        probed = run.on_node(rollout.prove, timeout + 120)(me, probe, profiles, timeout, elections(views)[0]["lease"])
        if problem := election.stranger(views, probed["holder"]):
            raise StowageError(problem)
        return proof.review(probed["answers"], named)


def _survey_once_free(run: Context, me: Holder | None, backups: bool) -> Survey | NotKubeadm:
    paths, dead, deadline = [DEFAULT_LOCATION.on_node], None, Deadline(_GUARD_SECONDS)
    if not me:
        return run.on_node(survey.survey, 400)(paths, backups)
    while True:
        facts = run.on_node(survey.lock_and_survey, 400)(paths, backups, me, dead)
        if "held_by" not in facts:
            return facts
        holder = facts["held_by"]
        if holder.get("guard") and not deadline.has_passed:
            time.sleep(1)
        elif is_dead(holder) and dead != holder["id"]:
            dead = holder["id"]
        else:
            raise HeldError(holder)


def _look_closer(run: Context, view: View) -> None:
    named = location_in(view.configuration)[0] if "cluster" in view.facts and view.configuration else None
    if "cluster" in view.facts and not run.target.is_named:
        run.report.learn_name(str(read(view.configuration).get("clusterName", "")))
    _read_files(run, view, [location.on_node for location in (view.location, named) if location])
    found = view.facts["files"][view.location.on_node] if view.location else None
    if view.process and view.location and (not found or found["changed_at"] > view.process["started"]):
        defaulted = run.on_node(survey.defaulted)(found["content"]) if found else None
        view.facts["stale"] = staleness.differs(view.process["loaded"], defaulted)


def _read_files(run: Context, view: View, paths: Sequence[str]) -> None:
    if unread := sorted(set(paths) - set(view.facts["files"])):
        view.facts["files"].update(run.on_node(survey.files)(unread))
