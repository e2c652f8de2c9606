"""The steps for working with a cluster day to day: finding Services, loading images, and resuming it."""

from __future__ import annotations

from pathlib import Path

from ..module_utils._base.errors import StowageError
from ..plugin_utils._providers import service_urls as _service_urls
from ..plugin_utils._providers.docker import image_archive as _image_archive
from ..plugin_utils._providers.docker import publishers
from ..plugin_utils._providers.docker.engine import Engine
from ..plugin_utils._run.steps import Result, Steps
from ..plugin_utils._text.names import count, near_matches
from ..plugin_utils._text.table import table


class ActionModule(Steps):
    module = "_local"
    aftermath = {"find_image": "Nothing was changed."}

    def step_ask_services(self) -> Result:
        """Whichever control-plane node answers first is enough."""
        with self.state.turn("services"):
            if self.state.load("services/found") is None:
                try:
                    self.state.save("services/found", self.call("services", wait=10 if self.target.is_local else 0))
                except StowageError as error:
                    self.state.append("services/errors", str(error))
        return None

    def step_show_services(self) -> Result:
        found, target = self.state.load("services/found"), self.target
        errors = self.state.load("services/errors", [])
        if found is None:
            raise StowageError("\n".join([*errors, *["If the cluster is stopped, run start.yml."] * target.is_local]))
        every = list(_service_urls.rows(found["services"], found["nodes"]))
        wanted = _service_urls.pick(every, self.vars["stowage_service"]) if self.vars["stowage_service"] else every
        changed = False
        if target.is_local and publishers.is_needed(target.docker, self.vars["services_access"]):
            changed = publishers.publish(target.docker, target.name, wanted, every, self.check_mode)
            if not target.docker.host.startswith(("unix://", "npipe://")):
                self.warn(
                    f"These ports are on the loopback of the engine's machine, {target.docker.host}. Forward "
                    "them with `ssh -L`."
                )
        cells = [
            (
                row.namespace,
                row.name,
                f"{row.port}/{row.protocol}" if row.port else "-",
                " ".join(filter(None, [row.url, row.note and f"({row.note})"])),
            )
            for row in wanted
        ]
        self.summarize(*table(("NAMESPACE", "NAME", "PORT", "URL"), cells), services=[row.to_data() for row in wanted])
        return {"changed": changed}

    def step_find_image(self) -> Result:
        name, names = self.vars["stowage_image"], [node.name for node in self.target.nodes]
        if not name:
            raise StowageError("Name the image or the archive with -e stowage_image=NAME.")
        for node in self.vars["stowage_nodes"]:
            if node not in names:
                raise StowageError(f"The cluster has no node {node}.{near_matches(node, names)}")
        path = self.controller_file(name)
        if path.is_file():
            found = {
                "images": _image_archive.images_in(path),
                "archive": str(_image_archive.uncompressed(path, self.state.folder)),
            }
        elif name.endswith((".tar", ".tgz", ".gz", ".xz")) or name.startswith((".", "/", "~")):
            raise StowageError(
                f"There is no file {path}.{near_matches(path.name, (p.name for p in path.parent.glob('*')))}"
            )
        else:
            found = {"images": _image_archive.engine_image(self.target.engine or Engine.find(), name), "archive": ""}
        self.state.save("image/found", found)
        return None

    def step_load_image(self) -> Result:
        found, only = self.state.load("image/found"), self.vars["stowage_nodes"]
        if only and self.host not in only:
            return {"skipped": True}
        if not self.call("lacks_images", images=found["images"]):
            self.state.append("image/had", self.host)
            return None
        if not self.check_mode:
            archive = Path(found["archive"] or self.state.folder / "saved.tar")
            with self.state.turn("image"):
                if not archive.exists():
                    _image_archive.save(self.target.engine or Engine.find(), self.vars["stowage_image"], archive)
            self.say(f"{self.host}: loading the image")
            self.call("import_images", archive=self.remote.upload(archive), deadline=1900)
        self.state.append("image/got", self.host)
        return {"changed": True}

    def step_show_image(self) -> Result:
        images, got, had = (
            list(self.state.load("image/found")["images"]),
            *(sorted(self.state.load(f"image/{k}", [])) for k in ("got", "had")),
        )
        if missed := [host for host in self.vars["stowage_nodes"] if host not in got + had]:
            raise StowageError(f"stowage_nodes names {', '.join(missed)}, which this play or its --limit leaves out.")
        verb = "Would load" if self.check_mode else "Loaded"
        self.summarize(
            f"{verb} {', '.join(images)} onto {count(len(got), 'node')}; {len(had)} had it already.",
            images=images,
            loaded=got,
            skipped=had,
        )
        if any(name.endswith(":latest") for name in images):
            self.summarize(
                "For the tag latest Kubernetes always pulls. Set imagePullPolicy: IfNotPresent, or use another tag."
            )
        return None

    def step_resume(self) -> Result:
        if self.target.node(self.host).container:
            seconds = self.vars["cluster_timeout"]
            self.call("wait_for_return", module="_cluster", seconds=seconds, deadline=4 * seconds)
        return None

    def step_resumed(self) -> Result:
        self.summarize(f'The cluster "{self.target.name}" is running.')
        return None
