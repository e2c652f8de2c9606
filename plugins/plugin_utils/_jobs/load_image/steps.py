"""The steps that copy an image onto the nodes that lack it."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._base.errors import StowageError
from ....module_utils._host.images import import_images, lacks_images, remember_images
from ..._providers.docker import gateway, image_archive
from ..._providers.docker.engine import Engine
from ..._run.context import Context
from ..._run.job import SKIPPED, Job, Result
from ..._run.state import Items, State, Value
from ..._text.names import count, near_matches


class Loading(State):
    #: Their ids, by name.
    images = Value[dict[str, str]]()
    archive = Value[Path]()
    loaded = Items[str]()
    skipped = Items[str]()


job = Job(Loading)


def _is_wanted(run: Context) -> bool:
    return not run.vars["stowage_nodes"] or run.host in run.vars["stowage_nodes"]


@job.step("Nothing was changed.")
def find_image(run: Context, state: Loading) -> None:
    name, names = run.vars["stowage_image"], [node.name for node in run.target.nodes]
    if not name:
        raise StowageError("Name the image or the archive with -e stowage_image=NAME.")
    for node in run.vars["stowage_nodes"]:
        if node not in names:
            raise StowageError(f"The cluster has no node {node}.{near_matches(node, names)}")
    path = run.controller_file(name)
    if path.is_file():
        state.images, state.archive = image_archive.images_in(path), image_archive.uncompressed(path, state.folder)
    elif name.endswith((".tar", ".tgz", ".gz", ".xz")) or name.startswith((".", "/", "~")):
        raise StowageError(
            f"There is no file {path}.{near_matches(path.name, (p.name for p in path.parent.glob('*')))}"
        )
    else:
        state.images = image_archive.engine_image(run.target.engine or Engine.find(), name)
        state.archive = state.folder / "saved.tar"


@job.step("Nothing was changed.")
def look(run: Context, state: Loading) -> Result:
    if not _is_wanted(run):
        return SKIPPED
    if not run.on_node(lacks_images)(state.images):
        state.skipped.add(run.host)
    return {}


@job.step()
def load_image(run: Context, state: Loading) -> Result:
    if not _is_wanted(run):
        return SKIPPED
    is_lacking = run.host not in state.skipped
    if is_lacking and not run.check_mode:
        with state.turn("save"):
            if not state.archive.exists():
                run.say("Saving the image from Docker")
                image_archive.save(run.target.engine or Engine.find(), run.vars["stowage_image"], state.archive)
        run.say(f"{run.host}: loading the image")
        run.on_node(import_images, 1900)(run.upload(state.archive))
    if not (run.check_mode or run.vars["stowage_nodes"] or run.play.is_limited):
        run.on_node(remember_images)(list(state.images))
    if is_lacking:
        state.loaded.add(run.host)
    return {"changed": is_lacking}


@job.step()
def show_image(run: Context, state: Loading) -> None:
    images, got, had = list(state.images), sorted(state.loaded), sorted(state.skipped)
    if missed := [host for host in run.vars["stowage_nodes"] if host not in got + had]:
        raise StowageError(f"stowage_nodes names {', '.join(missed)}, which this play or its --limit leaves out.")
    verb = "Would load" if run.check_mode else "Loaded"
    line = f"{verb} {', '.join(images)} onto {count(len(got), 'node')}; {len(had)} had it already."
    run.summarize(line, images=images, loaded=got, skipped=had)
    if not (run.target.inventory or run.vars["stowage_nodes"]) and (
        found := gateway.find(run.target.engine, run.target.name)
    ):
        run.warn(f"The outside workers got nothing: {', '.join(found.peers)}. Name their inventory with -i.")
    if any(name.endswith(":latest") for name in images):
        run.summarize(
            "For the tag latest Kubernetes always pulls. Set imagePullPolicy: IfNotPresent, or use another tag."
        )
