"""The steps of the read-only preview."""

from __future__ import annotations

import os
from pathlib import Path

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import write
from ....module_utils._kube import snapshot
from ..._placement.cautions import about_a_file
from ..._placement.cluster import Cluster
from ..._placement.dump import read_dump
from ..._placement.findings import Findings
from ..._placement.page import page
from ..._placement.preview import preview
from ..._placement.schedulers import Schedulers, lab_version, stand_in
from ..._profiles.merge import DesiredConfig
from ..._run.context import Context
from ..._run.identity import dying_with_the_run
from ..._run.job import SKIPPED, Job, Result
from ..._run.state import Value
from ..._text.names import count, some
from ..._text.table import table
from ..._version import DEFAULT_VERSION, Version
from .._shared import placement
from .._shared.control_plane import ControlPlane
from .._shared.inputs import read_desired_config
from . import plan


class Preview(ControlPlane):
    snapshot = Value[snapshot.Snapshot | None](None)


job = Job(Preview)
_UNCHANGED = "Nothing was changed."


def _asked_for(run: Context) -> DesiredConfig | None:
    given = run.vars["preview_profiles"]
    return read_desired_config(run) if given is None else plan.read_entries(given)


def _page_path(run: Context) -> Path | None:
    if not run.vars["preview_html"]:
        return None
    path, dump = Path(run.vars["preview_html"]).absolute(), run.vars["stowage_snapshot"]
    if dump and path.resolve() == run.controller_file(dump).resolve():
        raise StowageError("preview_html is the same file as stowage_snapshot. Give the page another name.")
    if (path.exists() and not path.is_file()) or not os.access(f"{path.parent}/.", os.W_OK):
        raise StowageError(f"preview_html {path} cannot be written. Name a file in a folder that you can write to.")
    return path


@job.step(_UNCHANGED)
def begin(run: Context, state: Preview) -> None:
    run.vars.check("preview")
    if run.vars["stowage_snapshot"] == "":
        raise StowageError("stowage_snapshot is empty. Name a file, or leave the variable out to read a cluster.")
    placement.read_options(run)
    _asked_for(run)
    _page_path(run)


@job.step()
def survey(run: Context, state: Preview) -> None:
    state.survey(run, None)


@job.step(_UNCHANGED)
def read_cluster(run: Context, state: Preview) -> Result:
    if run.host != placement.informed(*state.assess(run, must_be_ready=False)).host:
        return SKIPPED
    run.say(f"Reading the nodes and pods through {run.host}")
    state.snapshot = run.on_node(snapshot.snapshot, 1800)()
    return {}


def _from_file(run: Context) -> tuple[str, Cluster, Schedulers, list[str]]:
    path = run.controller_file(run.vars["stowage_snapshot"])
    run.say(f"Stowage preview acts on no cluster. It reads {path}.")
    cluster = Cluster(read_dump(path))
    warnings = list(about_a_file(cluster))
    version = plan.version_in(cluster)
    if not version:
        version = Version.parse(run.vars["kube_version"] or DEFAULT_VERSION)
        warnings.append(f"The file's nodes give no version, so {version} is assumed. Name another in kube_version.")
    names = sorted({pod.scheduler for pod in (*cluster.pods, *cluster.homeless)})
    if names:
        warnings.append(f"A file does not hold the scheduler's profiles, so {some(names)} counts as stock.")
    return f"the file {path.name}", cluster, stand_in(version, lab_version(version), {}, names), warnings


@job.step(_UNCHANGED)
def rehearse(run: Context, state: Preview) -> None:
    with dying_with_the_run():
        if run.vars["stowage_snapshot"]:
            source, cluster, schedulers, warnings = _from_file(run)
        else:
            views, problems = state.assess(run, must_be_ready=False)
            view, found = placement.informed(views, problems), state.snapshot
            if not found:
                raise StowageError(f"{view.host} is not in this play. Check `hosts` and --limit.")
            source, cluster, schedulers = str(run.target), Cluster(found), placement.schedulers_of(view)
            warnings = [*problems, *placement.staleness(view)]
        sources = [_asked_for(run), plan.presets_for(cluster) if run.vars["preview_profiles"] is None else None]
        profiles = plan.compared([each for each in sources if each], schedulers.version)
        options = placement.read_options(run)
        findings, freeing = preview(source, cluster, schedulers, profiles, options, warnings, run.say)
    field = {name: getattr(findings, name) for name in ("bound", "nodes_in_use", "scheduler_version", "results")}
    lines = [*_replay_lines(findings), "", *placement.plan_lines(freeing, "Today, consolidate.yml could free")]
    run.summarize(*lines, preview=field, consolidation=placement.report_field(freeing))
    run.warn(*findings.warnings)
    if path := _page_path(run):
        write(str(path), page(findings).encode(errors="replace"), None if path.exists() else 0o644)
        run.summarize(f"The page is in {path}.")


def _replay_lines(found: Findings) -> list[str]:
    rows = [("as placed today", found.nodes_in_use, found.pending, found.apps_on_one_node, found.apps_in_one_zone)]
    replayed = [
        (
            f"{each['profile']}{' (control)' if each['control'] else ''}",
            " to ".join(map(str, dict.fromkeys(each["nodes_used_range"]))),
            *(each["pending"], each["apps_on_one_node"], each["apps_in_one_zone"]),
        )
        for each in found.results
    ]
    header = ("PROFILE", "NODES USED", "PENDING", "APPS ON ONE NODE", "APPS IN ONE ZONE")
    width = len(header) - (found.apps_in_one_zone is None)
    return [
        f"{count(found.pods, 'pod')} on {found.nodes_in_use} of {count(found.workload_nodes, 'worker')}. "
        f"The fewest that could hold the requests: {found.bound}.",
        f"Each profile placed all pods anew, on kube-scheduler {found.scheduler_version}. A rollout moves none.",
        *table(header[:width], [row[:width] for row in (*rows, *replayed)]),
    ]
