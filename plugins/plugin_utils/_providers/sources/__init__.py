"""Where Kubernetes' programs and images come from. Both sources give files in the cache, by their path on a node."""

from __future__ import annotations

from collections.abc import Callable

from ..docker.engine import Engine
from .built import Built
from .upstream import Upstream

Source = Built | Upstream


def source(
    name: str, engine: Engine | None, say: Callable[[str], None], url: str, base: str, may_bootstrap: bool
) -> Source:
    """With MAY_BOOTSTRAP, a Debian that is made here can stand in for the image BASE."""
    return Upstream(url, say) if name == "upstream" else Built(engine, may_bootstrap, base, say)
