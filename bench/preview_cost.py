"""The processor time and the memory of preview.yml, over all its processes, and how soon it refuses a huge file."""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.dump import MAX_PODS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._text.table import table

from .freeing import placed_by_stock
from .snapshots import app, node, services

_PLAYBOOK = Path(__file__).parents[1] / "playbooks/preview.yml"
_PROFILES = ["pack"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gib: float
    errors: list[str]


def _family(pid: int) -> Iterator[int]:
    yield pid
    with contextlib.suppress(OSError):
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                yield from _family(int(child))


def _memory(pid: int) -> int:
    """In KiB, with shared pages divided among those who share them."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return 0


def _cpu(pid: int) -> float | None:
    with contextlib.suppress(OSError):
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return None


def _preview(items: Sequence[Any]) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        dump, report = Path(folder, "dump.json"), Path(folder, "report.json")
        dump.write_text(json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}))
        variables = {"stowage_snapshot": str(dump), "stowage_report_file": str(report), "preview_profiles": _PROFILES}
        variables["preview_html"] = f"{folder}/page.html"
        started, before, peak, sampled = time.monotonic(), os.times(), 0, dict[int, float]()
        command = ["ansible-playbook", str(_PLAYBOOK), "--extra-vars", json.dumps(variables)]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                family = list(_family(process.pid))
                peak = max(peak, sum(map(_memory, family)))
                sampled |= {pid: seconds for pid in family if (seconds := _cpu(pid)) is not None}
                time.sleep(0.5)
        # The kernel's total misses a process that nobody has waited for, and the samples miss each one's last moment.
        cpu = max(sum(os.times()[2:4]) - sum(before[2:4]), sum(sampled.values()))
        return Cost(time.monotonic() - started, cpu, peak / 2**20, json.loads(report.read_text())["errors"])


def measure() -> str:
    rows = []
    for nodes, pods in ((100, 2000), (1000, 8000)):
        cost = _preview(placed_by_stock(services(nodes, pods, 1)))
        if cost.errors:
            raise RuntimeError(cost.errors)
        each = cost.cpu_seconds / (1 + len(_PROFILES))
        rows.append((nodes, pods, f"{cost.seconds:.0f}", f"{cost.cpu_seconds:.0f}", f"{each:.0f}", f"{cost.gib:.2f}"))
    refused = _preview([node("node"), *app("app", ["node"] * (MAX_PODS + 1))])
    return "\n".join(
        [
            "A whole preview of the control and pack, with the consolidation and the page",
            *table(("Nodes", "Pods", "Seconds", "CPU seconds", "For each profile", "Peak GiB"), rows),
            f"With {MAX_PODS + 1} pods it ended after {refused.seconds:.1f} s: {refused.errors}",
        ]
    )
