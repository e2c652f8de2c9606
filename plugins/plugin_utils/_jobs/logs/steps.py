"""The steps that gather the nodes' logs into a folder on the controller."""

from __future__ import annotations

import time
from pathlib import Path
from urllib.parse import quote

from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import write
from ....module_utils._host import logs
from ..._run.context import Context
from ..._run.job import Job
from ..._run.state import ByHost, State, Value
from ..._text.names import count
from . import containers
from .secrets import manifest_without_secrets, without_secrets


class Gathering(State):
    destination = Value[Path]()
    #: How many files each host has given, and what it could not give.
    counts = ByHost(0)
    gaps = ByHost[list[str]](["anything, since this play leaves it out"])


job = Job(Gathering)


@job.step("Nothing was gathered.")
def choose_folder(run: Context, state: Gathering) -> None:
    folder = Path(run.vars["logs_dir"] or time.strftime("stowage-logs-%Y%m%dT%H%M%SZ", time.gmtime())).absolute()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise StowageError(f"logs_dir {folder} is not an empty folder. Name a new one.")
    if not run.check_mode:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    state.destination = folder
    run.say(f"Gathering the logs of {count(len(run.target.nodes), 'node')}")


def _ask(run: Context) -> logs.Gathered:
    try:
        found = run.on_node(logs.gather, 300)()
    except StowageError:
        if not run.node.container:
            raise
        found = containers.gather(run.target.docker, run.host)
    if run.node.container:
        found["files"]["console.log"] = containers.console(run.target.docker, run.host)
    return found


@job.step()
def gather(run: Context, state: Gathering) -> None:
    """One node's trouble must not keep the others' logs from being gathered."""
    try:
        found = _ask(run)
    except StowageError as error:
        found = logs.Gathered(files={}, gaps=[f"anything. {error}"])
    folder = (state.destination / quote(run.host, safe="")).resolve()
    for name, text in found["files"].items():
        if not (folder / name).resolve().is_relative_to(folder):
            raise StowageError(f"{run.host} has sent a file named {name!r}, which is outside its folder.")
        if not run.check_mode:
            hide = manifest_without_secrets if name.startswith("manifests/") else without_secrets
            write(folder / name, hide(text).encode(errors="replace"), 0o600)
    state.counts[run.host], state.gaps[run.host] = len(found["files"]), found["gaps"]


@job.step()
def show_folder(run: Context, state: Gathering) -> None:
    counts = {node.name: state.counts[node.name] for node in run.target.nodes}
    gaps = [f"{host}: could not gather {gap}" for host in counts for gap in state.gaps[host]]
    if not any(counts.values()):
        raise StowageError("\n".join(["No node gave any log.", *gaps]))
    run.warn(*gaps)
    nodes = f"{sum(map(bool, counts.values()))} of {count(len(counts), 'node')}"
    verb, files = "Would gather" if run.check_mode else "Gathered", count(sum(counts.values()), "file")
    run.summarize(
        f"{verb} {files} from {nodes} in {state.destination}.",
        "Keys and tokens are hidden. Names and addresses are not, so read the files before you share them.",
        logs={"folder": str(state.destination), "files": counts},
    )
