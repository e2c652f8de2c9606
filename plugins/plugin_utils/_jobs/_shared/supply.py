"""The source of Kubernetes' programs that the user's variables name."""

from collections.abc import Callable

from ..._providers import sources
from ..._providers.docker.engine import Engine
from ..._run.variables import Variables


def source(name: str, variables: Variables, engine: Engine | None, say: Callable[[str], None]) -> sources.Source:
    url, base = variables["kube_download_url"], variables["container_base_image"]
    is_own_base = variables.given("container_base_image") is not None
    return sources.source(name, engine, say, download_url=url, base_image=base, is_own_base=is_own_base)
