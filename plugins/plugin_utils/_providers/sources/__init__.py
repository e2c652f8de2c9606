"""Where Kubernetes' programs and images come from. Both sources give files in the cache, by their path on a node."""

from __future__ import annotations

from collections.abc import Callable

from ..docker.engine import Engine
from .built import Built
from .upstream import Upstream

Source = Built | Upstream


def source(
    name: str,
    engine: Engine | None,
    say: Callable[[str], None],
    *,
    download_url: str,
    base_image: str,
    is_own_base: bool,
) -> Source:
    """IS_OWN_BASE says that the user named BASE_IMAGE, so a Debian that is bootstrapped here cannot stand in for it."""
    return Upstream(download_url, say) if name == "upstream" else Built(engine, not is_own_base, base_image, say)
