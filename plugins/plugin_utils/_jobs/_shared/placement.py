"""What the jobs that rehearse on a real scheduler share: its profiles, their options, and how a plan is told."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.holds import Hold
from ..._cluster.view import View
from ..._placement.consolidation import Options, Plan
from ..._placement.schedulers import Schedulers, lab_version, stand_in
from ..._profiles.merge.node import load
from ..._run.context import Context
from ..._run.report import Consolidation
from ..._text.names import count, some

_LISTED = 30


def read_options(run: Context) -> Options:
    run.vars.check("consolidate")
    has_limit = run.vars["consolidate_max_nodes"] is not None
    return Options(
        spare_nodes=run.vars.at_least("consolidate_spare_nodes", 0),
        max_nodes=run.vars.at_least("consolidate_max_nodes", 0) if has_limit else None,
        may_move=tuple(run.vars["consolidate_move"]),
    )


def informed(views: Sequence[View], problems: Sequence[str]) -> View:
    """The node whose scheduler places pods now, or else any that can use the API server."""
    able = [view for view in views if "cluster" in view.facts]
    if not able or len({view.authority for view in views}) > 1:
        raise StowageError("\n".join(problems))
    return max(able, key=lambda view: (view.leads, view.is_up))


def schedulers_of(view: View) -> Schedulers:
    content = view.config.content
    try:
        config = {} if content is None else load(content)
    except StowageError as error:
        raise StowageError(f"{view.label}: the scheduler's file cannot be read: {error}") from error
    return stand_in(view.version, lab_version(view.version), config)


def staleness(view: View) -> list[str]:
    if not view.is_stale:
        return []
    return [f"{view.label}: kube-scheduler does not run the file that is on disk. Run scheduler.yml to restart it."]


def _told(holds: Sequence[Hold], field: str) -> str:
    texts = list(dict.fromkeys(getattr(hold, field) for hold in holds))
    return " ".join(texts[:5]) + (f" There are {len(texts) - 5} more." if len(texts) > 5 else "")


def report_field(plan: Plan) -> Consolidation:
    return {
        "digest": plan.digest,
        "freed": plan.freed,
        "moves": [{"pod": move.pod, "from": move.source} for move in plan.moves],
        "kept": [
            {"node": name, "reason": _told(holds, "reason"), "remedy": _told(holds, "remedy")}
            for name, holds in plan.kept.items()
        ],
    }


def plan_lines(plan: Plan, verb: str) -> list[str]:
    """VERB is as in "Would free"."""
    lines = []
    if plan.freed_before:
        lines.append(f"Freed by an earlier run, and still cordoned: {some(plan.freed_before, shown=_LISTED)}.")
    if plan.emptying:
        what = f"{count(len(plan.emptying), 'node')} by moving {count(len(plan.moves), 'pod')}"
        lines.append(f"{verb} {what}: {some(sorted(plan.emptying), shown=_LISTED)}.")
    else:
        lines.append(f"No {'other ' if plan.freed_before else ''}node can be freed.")
    return lines + _kept_lines(plan.kept)


def _kept_lines(kept: Mapping[str, Sequence[Hold]]) -> list[str]:
    if len(kept) <= _LISTED:
        lines = [f"  {name}: {_told(holds, 'reason')} {_told(holds, 'remedy')}" for name, holds in kept.items()]
        return ["What holds the others, and what would release them:", *lines] if lines else []
    causes = Counter(cause for holds in kept.values() for cause in dict.fromkeys(hold.cause for hold in holds))
    lines = [f"  {cause}: {count(number, 'node')}" for cause, number in causes.most_common()]
    return ["What holds the others. The report and the preview's page name each:", *lines]
