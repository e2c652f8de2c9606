"""How a node comes by Kubernetes' images."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

PROXIES = ("http_proxy", "https_proxy", "no_proxy")


def pause_image(repository: str) -> str:
    return f"{repository}/pause:3.10"


def proxy_environment(given: Mapping[str, str | None], direct: Sequence[str]) -> dict[str, str]:
    """The proxy settings in both spellings, with DIRECT added to no_proxy. Empty if there is no proxy."""
    values = {name: value for name in PROXIES if (value := given.get(name))}
    if not values.keys() - {"no_proxy"}:
        return {}
    listed = [entry.strip() for entry in values.get("no_proxy", "").split(",")]
    values["no_proxy"] = ",".join(dict.fromkeys(filter(None, [*listed, *direct])))
    return values | {name.upper(): value for name, value in values.items()}
