"""The benchmark's trials as Markdown tables. `python -m bench.report FILE...` reads what --save wrote."""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import median
from typing import Literal

from .workload import Outcome


class Record(Outcome):
    """One phase of one trial, as --save writes it."""

    nodes: int
    zones: int
    arrival: str
    profile: str
    seed: int
    phase: str
    load: float


_COLUMNS: dict[str, Callable[[Record], float]] = {
    "Nodes used": lambda trial: trial["nodes_used"],
    "Over the bound": lambda trial: trial["nodes_used"] - trial["lower_bound"],
    "% over": lambda trial: 100 * (trial["nodes_used"] / trial["lower_bound"] - 1),
    "Apps on one node": lambda trial: trial["apps_on_one_node"],
}
_ZONE_COLUMN: dict[str, Callable[[Record], float]] = {"Apps in one zone": lambda trial: trial["apps_in_one_zone"]}


def read(paths: Iterable[str]) -> list[Record]:
    return [json.loads(line) for path in paths for line in Path(path).read_text().splitlines()]


def grouped(
    trials: Iterable[Record], *fields: Literal["nodes", "zones", "arrival", "profile", "phase"]
) -> list[list[Record]]:
    groups = defaultdict(list)
    for trial in trials:
        groups[tuple(trial[field] for field in fields)].append(trial)
    return list(groups.values())


def report(trials: Iterable[Record]) -> str:
    return "\n".join(_table(case) for case in grouped(trials, "nodes", "zones", "arrival"))


def _table(trials: Sequence[Record]) -> str:
    first, loads = trials[0], [trial["load"] for trial in trials]
    columns = _COLUMNS | _ZONE_COLUMN if first["zones"] else _COLUMNS
    rows = [["Profile", "Phase", "Seeds", *columns, "Pods/s", "CPU ms a pod"]]
    for phase in grouped(trials, "phase"):
        for seeds in grouped(phase, "profile"):
            rate = median(trial["pods_placed"] / trial["seconds"] for trial in seeds)
            cpu = sum(trial["cpu_seconds"] for trial in seeds) / sum(trial["pods_placed"] for trial in seeds)
            cells = [median_and_worst([column(trial) for trial in seeds]) for column in columns.values()]
            label = [seeds[0]["profile"], seeds[0]["phase"], str(len(seeds))]
            rows.append([*label, *cells, f"{rate:.0f}", f"{cpu * 1000:.2f}"])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    title = (
        f"{first['nodes']} nodes, {first['zones'] or 'no'} zones, {first['apps']} apps, arrival: {first['arrival']}. "
        f"Median (worst). Load average {min(loads):.0f} to {max(loads):.0f}."
    )
    return "\n".join([title, "", *(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows), ""])


def median_and_worst(values: Sequence[float]) -> str:
    return f"{round(median(values), 1):g} ({round(max(values), 1):g})"


if __name__ == "__main__":
    print(report(read(sys.argv[1:])))
