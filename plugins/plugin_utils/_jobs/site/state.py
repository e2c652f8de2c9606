"""What the steps of site's two roles share, each among its own."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._host.facts import HostFacts
from ....module_utils._host.kubeadm import Invitation
from ..._providers.docker.gateway import Gateway
from ..._run.state import ByHost, Items, State, Surveys, Value
from .plan import NodePlan, Plan


class Containers(State):
    #: The base image and the node image, if there are containers to create.
    images = Value[tuple[str, str] | None](None)
    #: The ranges that each machine behind a tunnel needs for itself.
    networks = ByHost[dict[str, str]]({})


class Build(State):
    surveys = Surveys[HostFacts]()
    plan = Value[Plan]()
    nodes = ByHost[NodePlan]()
    #: The host that takes the lock, if one must, and those that listen on the pod network's port.
    locker = Value("")
    echoes = ByHost[tuple[str, int] | None](None)
    #: The ranges that each machine behind a tunnel needs for itself, the tunnels' container, and the image for one.
    networks = ByHost[dict[str, str]]({})
    gateway = Value[Gateway | None](None)
    gateway_image = Value("")
    #: The files of the release that a host lacks.
    lacking = ByHost[list[str]]([])
    #: In check mode, what would change on each member, on each node's labels and taints, and in the API.
    host_changes = ByHost[list[str]]()
    mark_changes = Value[dict[str, list[str]]]({})
    addon_changes = Value[list[str]]([])
    #: What lets nodes join, and the files that a control-plane node needs first.
    invitation = Value[Invitation | None](None)
    control_plane_files = Value[dict[str, str]]({})
    #: By loaded image, the host that gives it to new nodes, and the archives with the images in each.
    image_donors = Value[dict[str, str]]({})
    image_archives = Items[tuple[Path, list[str]]]()
    #: Whether a host has changed, those that were seen to work before that, and the lead's admin credentials.
    has_changed = Value(False)
    working = Items[str]()
    credentials = Value[dict[str, str]]()
    #: The hosts that have begun to give their API server the flags for routes, and those that have done so.
    begun_policies = Items[str]()
    with_policies = Items[str]()
