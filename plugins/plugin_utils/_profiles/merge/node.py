"""One node's scheduler: its file, and the flags that bear on the file."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ....module_utils._base import flags as _flags
from ....module_utils._base.errors import StowageError
from ..._text.data import plain
from ..._version import Version
from ..validate import read
from ..validate.flags import ELECTION_FLAGS
from .meaning import KUBECONFIG, Config, Setting, misshapen

DEFAULT_KUBECONFIG = "/etc/kubernetes/scheduler.conf"

_BOOLEANS = dict.fromkeys(("1", "t", "T", "true", "True", "TRUE"), True)
_BOOLEANS |= dict.fromkeys(("0", "f", "F", "false", "False", "FALSE"), False)


def _finite(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(text)
    return float(text)


_SILENCED_BY_CONFIG: dict[str, tuple[Setting, Callable[[str], object]]] = {
    "kubeconfig": (KUBECONFIG, str),
    "kube-api-qps": (("clientConnection", "qps"), _finite),
    "kube-api-burst": (("clientConnection", "burst"), int),
    "kube-api-content-type": (("clientConnection", "contentType"), str),
    "profiling": (("enableProfiling",), _BOOLEANS.__getitem__),
    "contention-profiling": (("enableContentionProfiling",), _BOOLEANS.__getitem__),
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


def load(content: bytes) -> Config:
    """Read a node's file, provided that it has a shape into which something can be merged."""
    config = read(content)
    if fault := misshapen(config):
        raise StowageError(f"{' '.join(fault)}.")
    return config


def flag_values(node: NodeConfig) -> dict[str, str]:
    """The last mention wins."""
    words = [plain(str(word)) for word in node.flags]
    return {name: "true" if value is None else value for name, value in _flags.flags(words)}


def silenced_settings(node: NodeConfig) -> dict[Setting, Any]:
    """The values of the flags that --config switches off, as settings of the file."""
    flags = flag_values(node)
    found: dict[Setting, Any] = {KUBECONFIG: DEFAULT_KUBECONFIG}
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


def overridden_settings(node: NodeConfig) -> dict[Setting, str]:
    """The settings in which the file has no say, each with the flag that decides."""
    flags = flag_values(node)
    return {("leaderElection", key): flag for key, flag in ELECTION_FLAGS.items() if flag[2:] in flags}
