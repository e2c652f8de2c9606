"""Giving new nodes the images that load_image has put on the others."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._base.errors import StowageError
from ....module_utils._host import images
from ..._run.context import Context, UnreachableError
from ..._text.names import some
from .preflight import Host
from .state import Build


def find_donors(run: Context, state: Build, hosts: Sequence[Host]) -> None:
    """The kubelet may have removed an image from some nodes, so each comes from one that still has it.

    A worker is preferred, so that no archive takes etcd's disk.
    """
    hosts = sorted(hosts, key=lambda host: host.node.control_plane)
    found = [(host.node.name, host.facts.get("loaded_images", {})) for host in hosts if host.is_member]
    donors = {name: host for host, has in reversed(found) for name, is_there in has.items() if is_there}
    state.image_donors = donors
    if gone := sorted({name for _, has in found for name in has} - set(donors)):
        run.warn(f"No node has {some(gone)} any more, so the new nodes do not get it. Load it again.")


def export(run: Context, state: Build) -> None:
    if names := [name for name, host in state.image_donors.items() if host == run.host]:
        run.say(f"{run.host}: saving the loaded images for the new nodes")
        path = state.folder / f"images-{list(state.image_donors).index(names[0])}.tar"
        try:
            run.download(lambda remote: run.on_node(images.export_images, 1900)(names, remote), path)
        except StowageError as error:
            run.warn(f"The new nodes do not get {some(names)}. Load it again. {error}")
        else:
            state.image_archives.add((path, names))


def receive(run: Context, state: Build) -> None:
    for path, names in state.image_archives:
        run.say(f"{run.host}: loading the images that the other nodes have")
        try:
            run.on_node(images.import_images, 1900)(run.upload(path))
            run.on_node(images.remember_images)(names)
        except UnreachableError:
            raise
        except StowageError as error:
            run.warn(f"{run.host} joins without {some(names)}. Load it again. {error}")
