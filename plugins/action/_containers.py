"""The steps of the container provider."""

from __future__ import annotations

from ..module_utils._base.errors import StowageError
from ..plugin_utils._cluster.settings import resolve_version
from ..plugin_utils._jobs._shared.supply import source
from ..plugin_utils._jobs.site import options as wishes
from ..plugin_utils._jobs.site.node_options import read_options
from ..plugin_utils._jobs.site.preflight import size_problems
from ..plugin_utils._jobs.site.provision import Provision
from ..plugin_utils._providers.docker import containers, images
from ..plugin_utils._providers.docker.cluster import authority, balancer_name, point_balancer, start_all
from ..plugin_utils._providers.docker.members import containers as list_containers
from ..plugin_utils._providers.docker.members import kube_version
from ..plugin_utils._providers.sources import built
from ..plugin_utils._run.steps import Result, Steps
from ..plugin_utils._text.names import count
from ..plugin_utils._version import Version


class ActionModule(Steps):
    _requires_connection = False
    aftermath = {"check": "Nothing was changed.", "create": "Run site.yml again to go on, or destroy.yml to clean up."}

    def _running_version(self, provision: Provision) -> Version | None:
        found = [
            kube_version(self.target.docker, member) for member in provision.found.values() if member.control_plane
        ]
        return min(map(Version.parse, found), default=None)

    def step_check(self) -> Result:
        """Everything that can be refused, and everything that can fail to be fetched."""
        target = self.target
        if not target.containers:
            return {"skipped": True}
        self.vars.check("container_nodes")
        provision = Provision(target, self.vars, self.vars_of)
        version = resolve_version(target.name, self.vars, self._running_version(provision))
        wishes.check_all(self, provision.settings, version, [authority(target.docker, target.name)])
        engine = target.docker
        for node in target.nodes:
            options = read_options(node.name, self.vars_of(node.name))
            for problem in (
                size_problems(options, node, engine.info["NCPU"], engine.info["MemTotal"]) if node.container else ()
            ):
                raise StowageError(f"{node.name}: {problem}.")
        for warning in provision.warnings:
            self.say(warning)
        self.warn(*provision.warnings)
        self.handover.save("version", str(version))
        missing = [node.name for node in provision.missing]
        if self.check_mode:
            new = missing + [balancer_name(target.name)] * provision.needs_balancer
            by_verb = {"create": new, "start": provision.idle}
            self.summarize(*(f"Would {verb} {', '.join(names)}." for verb, names in by_verb.items() if names))
            # Without its balancer no node reaches the API server.
            is_cut_off = balancer_name(target.name) in provision.idle
            self.handover.save(
                "absent/container_nodes", [n.name for n in target.nodes] if is_cut_off else missing + provision.idle
            )
            self.finish_early()
            return {"changed": bool(new or provision.idle)}
        if missing or provision.needs_balancer:
            self.state.save("containers/images", self._images(provision.settings.kube_source, version))
        return None

    def _images(self, kind: str, version: Version) -> list[str]:
        engine, supply = self.target.docker, source(kind, self.vars, self.target.engine, self.say)
        supply.kubectl(version)  # First, since a version that is not to be had should not cost a build.
        own_base = self.vars.given("container_base_image") is None
        base = images.base_image(engine, self.vars["container_base_image"], own_base, self.say)
        recipe = built.recipe() if kind == "built" else self.vars["kube_download_url"]
        architecture = engine.info["Architecture"]
        return [
            base,
            images.node_image(
                engine, base, str(version), lambda: supply.payload(version, architecture), recipe, self.say
            ),
        ]

    def step_create(self) -> Result:
        if not self.target.containers:
            return {"skipped": True}
        if wanted := self.state.load("containers/images"):
            provision = Provision(self.target, self.vars, self.vars_of)
            self.say(f"Creating and booting {count(len(provision.missing), 'node container')}")
            provision.create(wanted[0], wanted[1], self.handover.load("version"))
        changed = point_balancer(self.target.docker, self.target.name)
        return {"changed": bool(start_all(self.target.docker, self.target.name)) or changed}

    def _own_containers(self) -> list[str]:
        if not self.target.containers:
            raise StowageError("Only container nodes can be stopped and started, and this inventory has none.")
        names = [member.name for member in list_containers(self.target.docker, self.target.name)]
        if not names:
            raise StowageError(f'The cluster "{self.target.name}" has no containers. Create it with site.yml.')
        return names

    def step_stop(self) -> Result:
        self._own_containers()
        engine = self.target.docker
        running = [m.name for m in list_containers(engine, self.target.name) if m.status not in ("exited", "created")]
        if not self.check_mode:
            self.say(f"Stopping {count(len(running), 'container')}")
            containers.side_by_side(lambda name: containers.stop(engine, name), running)
        verb = "Would stop" if self.check_mode else "Stopped"
        self.summarize(f"{verb} {count(len(running), 'container')}. start.yml resumes the cluster.")
        return {"changed": bool(running)}

    def step_start(self) -> Result:
        self._own_containers()
        if self.check_mode:
            idle = [
                member.name for member in list_containers(self.target.docker, self.target.name) if not member.running
            ]
            self.summarize(f"Would start {count(len(idle), 'container')}.")
            self.finish_early()
            return {"changed": bool(idle)}
        self.say("Starting the cluster's containers")
        return {"changed": bool(start_all(self.target.docker, self.target.name))}
