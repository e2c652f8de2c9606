"""One node's scheduler: its file, and the flags that bear on the file."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from ....module_utils._base import flags as _flags
from ....module_utils._base.errors import StowageError
from ..._text.data import identical, plain
from ..._text.decoding import decode
from ..._text.yaml_dump import dump
from ..._text.yaml_rewrite import Style, rewrites
from ..._version import Version
from ..validate import read
from ..validate.flags import BOOLEANS, ELECTION_FLAGS
from ..validate.schema import DEFAULT_PROFILE, SchedulerConfig
from .meaning import KUBECONFIG, Setting, misshapen

DEFAULT_KUBECONFIG = "/etc/kubernetes/scheduler.conf"
_STYLE = Style(lambda item: item.get("schedulerName") or item.get("name") or item.get("urlPrefix") or DEFAULT_PROFILE)
#: An uninstall knows a file of ours by it, where no backup says so.
HEADER = "# kube-scheduler reads this file only when it starts.\n"


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


_SILENCED_BY_CONFIG: dict[str, tuple[Setting, Callable[[str], object]]] = {
    "kubeconfig": (KUBECONFIG, str),
    "kube-api-qps": (("clientConnection", "qps"), _finite),
    "kube-api-burst": (("clientConnection", "burst"), int),
    "kube-api-content-type": (("clientConnection", "contentType"), str),
    "profiling": (("enableProfiling",), BOOLEANS.__getitem__),
    "contention-profiling": (("enableContentionProfiling",), BOOLEANS.__getitem__),
    "lock-object-name": (("leaderElection", "resourceName"), str),
    "lock-object-namespace": (("leaderElection", "resourceNamespace"), str),
}


@dataclass(frozen=True)
class NodeConfig:
    """`content` is the file that --config names: None with no --config, and empty when that file is missing.

    `flags` is the manifest's command line after the program. `broken` means that the scheduler is down.
    """

    name: str
    content: bytes | None
    flags: Sequence[str]
    version: Version
    broken: bool = False


def load(content: bytes) -> SchedulerConfig:
    """Read a node's file, provided that it has a shape into which something can be merged."""
    config = cast(SchedulerConfig, read(content))
    if fault := misshapen(config):
        raise StowageError(f"{' '.join(fault)}.")
    return config


def write(config: SchedulerConfig, template: bytes | None) -> bytes:
    """Spell `config` as much like `template` as can be. The result is checked by reading it as the scheduler does."""
    old = decode(template or b"")
    newline = "\r\n" if "\r\n" in old else "\n"
    for text in rewrites(old, read(template), config, _STYLE) if template else [HEADER + dump(config)]:
        content = text.replace("\n", newline).encode(errors="replace")
        with suppress(StowageError):
            if identical(read(content), config):
                return content
    raise StowageError(
        "The merged configuration cannot be written so that the scheduler reads it back the same. "
        "Look for a value that is not plain text or a finite number, or for a file that would pass 1 MiB."
    )


def flag_values(node: NodeConfig) -> dict[str, str]:
    """The last mention wins."""
    words = [plain(str(word)) for word in node.flags]
    return {name: "true" if value is None else value for name, value in _flags.flags(words)}


def silenced_settings(node: NodeConfig) -> dict[Setting, object]:
    """The values of the flags that --config switches off, as settings of the file."""
    flags = flag_values(node)
    found: dict[Setting, object] = {KUBECONFIG: DEFAULT_KUBECONFIG}
    for flag, (setting, parse) in _SILENCED_BY_CONFIG.items():
        if value := flags.get(flag):
            try:
                found[setting] = plain(parse(value))
            except (KeyError, ValueError):
                raise StowageError(
                    f"{node.name}: --{flag}={value} in the scheduler's manifest is not a value that "
                    f"{'.'.join(setting)} can take in its file. Correct the flag in the manifest and run again."
                ) from None
    return found


def overridden_settings(node: NodeConfig) -> set[Setting]:
    """The settings in which the file has no say, since a flag decides."""
    flags = flag_values(node)
    return {("leaderElection", key) for key, flag in ELECTION_FLAGS.items() if flag in flags}
