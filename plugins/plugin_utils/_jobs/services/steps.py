"""The steps that list the Services."""

from __future__ import annotations

from ....module_utils._base.errors import StowageError
from ....module_utils._kube.services import Services, services
from ..._providers import service_urls
from ..._providers.docker import publishers
from ..._run.context import Context
from ..._run.job import Job, Result
from ..._run.state import Items, State, Value
from ..._text.table import table


class Listing(State):
    found = Value[Services | None](None)
    errors = Items[str]()


job = Job(Listing)


@job.step()
def ask_services(run: Context, state: Listing) -> None:
    """Whichever control-plane node answers first is enough."""
    with state.turn("services"):
        try:
            state.found = state.found or run.on_node(services)(wait=10 if run.target.is_local else 0)
        except StowageError as error:
            state.errors.add(str(error))


@job.step()
def show_services(run: Context, state: Listing) -> Result:
    found, target = state.found, run.target
    if not found:
        advice = ["If the cluster is stopped, run start.yml."] if target.is_local else []
        raise StowageError("\n".join(state.errors + advice))
    every = list(service_urls.rows(found["services"], found["nodes"]))
    wanted = service_urls.pick(every, run.vars["stowage_service"]) if run.vars["stowage_service"] else every
    changed = False
    if target.is_local and publishers.is_needed(target.docker, run.vars["services_access"]):
        changed = publishers.publish(target.docker, target.name, wanted, every, run.check_mode)
        if not target.docker.host.startswith(("unix://", "npipe://")):
            run.warn(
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
    run.summarize(*table(("NAMESPACE", "NAME", "PORT", "URL"), cells), services=[row.to_data() for row in wanted])
    return {"changed": changed}
