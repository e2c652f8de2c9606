"""The processor time and the memory of preview.yml, over all its processes, and how soon it refuses a huge file."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.dump import MAX_PODS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._text.table import table

from .freeing import placed_by_stock
from .snapshots import app, node, services

_PLAYBOOK = Path(__file__).parents[1] / "playbooks/preview.yml"
_PROFILES = ["pack"]
_CPU = ("control", *_PROFILES, "the rest", "all", "all, by profile")
_COLUMNS = ("Nodes", "Pods", "Seconds", *(f"CPU: {part}" for part in _CPU), "Peak GiB")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    #: The CPU seconds of each profile's replays, from its progress line to the next one or to the end of the run.
    replays: dict[str, float]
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
        log, replays = Path(folder, "log"), defaultdict[str, float](float)
        environment = {**os.environ, "PYTHONUNBUFFERED": "1"}
        with (
            log.open("w") as output,
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, env=environment) as process,
        ):
            while process.poll() is None:
                family, so_far = list(_family(process.pid)), sum(sampled.values())
                peak = max(peak, sum(map(_memory, family)))
                sampled |= {pid: seconds for pid in family if (seconds := _cpu(pid)) is not None}
                if begun := re.findall(r"Replaying .* pods: (\S+)\n", log.read_text()):
                    replays[begun[-1]] += sum(sampled.values()) - so_far
                time.sleep(0.5)
        # The kernel's total misses a process that nobody has waited for, and the samples miss each one's last moment.
        cpu = max(sum(os.times()[2:4]) - sum(before[2:4]), sum(sampled.values()))
        return Cost(time.monotonic() - started, cpu, replays, peak / 2**20, json.loads(report.read_text())["errors"])


def measure() -> str:
    rows = []
    for nodes, pods in ((100, 2000), (1000, 8000)):
        cost = _preview(placed_by_stock(services(nodes, pods, 1)))
        if cost.errors:
            raise RuntimeError(cost.errors)
        each = cost.cpu_seconds / (1 + len(_PROFILES))
        replays = [cost.replays[name] for name in ("current", *_PROFILES)]
        seconds = (cost.seconds, *replays, cost.cpu_seconds - sum(replays), cost.cpu_seconds, each)
        rows.append((nodes, pods, *(f"{value:.0f}" for value in seconds), f"{cost.gib:.2f}"))
    refused = _preview([node("node"), *app("app", ["node"] * (MAX_PODS + 1))])
    return "\n".join(
        [
            "A whole preview of the control and pack, with the consolidation and the page",
            *table(_COLUMNS, rows),
            f"With {MAX_PODS + 1} pods it ended after {refused.seconds:.1f} s: {refused.errors}",
        ]
    )
