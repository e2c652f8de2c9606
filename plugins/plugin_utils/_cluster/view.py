"""One control-plane node's survey, parsed."""

from __future__ import annotations

import base64
import functools
from collections.abc import Sequence

from ...module_utils._base.errors import StowageError
from ...module_utils._base.flags import flag
from ...module_utils._kube.policies import StoredRoutes
from ...module_utils._scheduler.election import Election
from ...module_utils._scheduler.process import MANIFEST
from ...module_utils._scheduler.survey import ClusterFacts, RunningScheduler, Survey
from .._profiles.merge import NodeConfig, profile_names
from .._profiles.validate import read
from .._text.certificates import fingerprint
from .._version import Version
from .images import kubernetes_version
from .location import Location
from .manifest import Manifest, is_scheduler
from .nodes import node_name


class View:
    def __init__(self, host: str, facts: Survey) -> None:
        self.host, self.facts = host, facts

    def content(self, path: str) -> bytes | None:
        found = self.facts["files"][path]
        return base64.b64decode(found["content"]) if found else None

    @property
    def cluster(self) -> ClusterFacts:
        return self.facts["cluster"]

    @property
    def configuration(self) -> str:
        """kubeadm's ClusterConfiguration. A cluster without one is refused before any plan."""
        return self.cluster["configuration"] or ""

    @property
    def process(self) -> RunningScheduler | None:
        return self.facts["process"]

    @functools.cached_property
    def node(self) -> str:
        return node_name(self.facts, self.facts["hostname"])

    @property
    def label(self) -> str:
        return self.host if self.host == self.node else f"{self.host} (node {self.node})"

    @property
    def authority(self) -> str:
        return fingerprint(self.facts["authority"]) if self.facts["authority"] else ""

    @functools.cached_property
    def manifest(self) -> Manifest:
        content = self.content(MANIFEST)
        if content is None:
            raise StowageError(f"{MANIFEST} is missing")
        return Manifest(content)

    @property
    def manifest_problem(self) -> str:
        try:
            _ = self.manifest
        except StowageError as error:
            return str(error)
        return ""

    @property
    def location(self) -> Location | None:
        return None if self.manifest_problem else self.manifest.location

    @property
    def other_schedulers(self) -> list[str]:
        return [path for path in self.facts["other_manifests"] if is_scheduler(self.content(path) or b"")]

    @property
    def known_version(self) -> Version | None:
        """The scheduler's version of Kubernetes. For a custom scheduler, that of the API server."""
        server = Version.parse(self.cluster["version"]) if "cluster" in self.facts else None
        said = self.process["version"] if self.process else ""
        return kubernetes_version(said or ("" if self.manifest_problem else self.manifest.tag), server) or server

    @property
    def version(self) -> Version:
        if not self.known_version:
            raise StowageError(f"{self.label}: neither its scheduler nor the API server says the Kubernetes version.")
        return self.known_version

    @property
    def is_up(self) -> bool:
        return bool(self.process and self.process["healthy"])

    @property
    def is_stale(self) -> bool:
        """Whether the process runs something other than what is on disk."""
        if not self.process or self.manifest_problem:
            return False
        return flag(self.process["argv"], "config") != flag(self.manifest.flags, "config") or self.facts.get(
            "stale", False
        )

    @property
    def served(self) -> list[str] | None:
        """The profiles that the process says it has, or None if it will not say."""
        return self.process["profiles"] if self.process else None

    @property
    def profiles(self) -> list[str]:
        """Those that it serves. It cannot be asked while it restarts, or its API server does; then its file says."""
        return self.served or self.profiles_on_disk

    @property
    def profiles_on_disk(self) -> list[str]:
        """None at all if the file cannot be read."""
        try:
            content = self.config.content
            return profile_names(None if content is None else read(content))
        except StowageError:
            return []

    @property
    def is_proved(self) -> bool:
        """Whether a run has proved the profiles since the node's pending change was made."""
        record = self.cluster["record"]
        return (record["proved_by"] if record else None) != self.facts["proof_before"]

    @property
    def leads(self) -> bool:
        return "cluster" in self.facts and bool(self.cluster["election"]["leads"])

    @property
    def config(self) -> NodeConfig:
        content = (self.content(self.location.on_node) or b"") if self.location else None
        return NodeConfig(self.host, content, self.manifest.flags, self.version, not self.is_up)


def stored_routes(views: Sequence[View]) -> StoredRoutes:
    """Any API server that serves the policies has them all."""
    answers = (view.cluster["routing"] for view in views if "cluster" in view.facts)
    return next((each["routes"] for each in answers if each["is_served"]), {})


def elections(views: Sequence[View]) -> list[Election]:
    """A scheduler that is up knows best which lease it uses, so those come first."""
    return [view.cluster["election"] for view in sorted(views, key=lambda v: not v.is_up) if "cluster" in view.facts]
