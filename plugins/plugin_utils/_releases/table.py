"""The rows of table.json, one for each minor release."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from .._version import Version

Minor = tuple[int, int]
#: A release of etcd or containerd.
Triple = tuple[int, int, int]


class EtcdRun(TypedDict):
    """The patch releases after the previous run's, or from 0, up to and including one."""

    through_patch: int
    etcd: str


class Row(TypedDict):
    cgroup_v1: bool
    oldest_containerd: str
    advised_containerd: str
    oldest_etcd: str
    oldest_external_etcd: str
    pause: str
    kubeadm_api: str
    reads_v1beta3: bool
    drains_watches: bool
    policy_api: str | None
    upgrade_drops_kubelet_flags: list[str]
    default_etcd: list[EtcdRun]
    # The rest is what this minor changed, and it holds for later ones too.
    removed_flags: dict[str, list[str]]
    removed_kubeadm_gates: list[str]
    removed_gates: list[str]
    locked_gates: dict[str, bool]


def triple(text: str) -> Triple:
    major, minor, patch = Version.parse(text)
    return major, minor, patch


def _load() -> dict[Minor, Row]:
    rows: dict[str, Row] = json.loads(Path(__file__).with_name("table.json").read_text(encoding="utf-8"))
    return {triple(f"{minor}.0")[:2]: row for minor, row in rows.items()}


ROWS: Mapping[Minor, Row] = _load()
NEWEST: Minor = max(ROWS)
