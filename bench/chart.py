"""The guide's chart. `python -m bench.chart FILE > docs/pack-or-spread.svg` reads what --save wrote."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import NamedTuple

from .report import Record, grouped, read

_COLOURS = {"default": "#8c959f", "most-allocated": "#e69f00", "pack": "#0072b2", "pack-resilient": "#009e73"}
_WIDTH, _TOP, _ROW, _BAR, _PANEL = 860, 70, 22, 14, 230


class _Panel(NamedTuple):
    left: int
    title: str
    full_scale: int
    value: Callable[[Record], float]


_PANELS = (
    _Panel(220, "Nodes over the lower bound", 50, lambda t: 100 * (t["nodes_used"] / t["lower_bound"] - 1)),
    _Panel(550, "Apps wholly on one node", 10, lambda t: 100 * t["apps_on_one_node"] / t["apps"]),
)


def chart(trials: Sequence[Record]) -> str:
    shown = [trial for trial in trials if trial["phase"] == "fresh" and trial["profile"] in _COLOURS]
    parts = [_text(20, 26, "Less is better on both sides. Each bar is the median over seeds.", 'fill="#57606a"')]
    parts += [_text(panel.left, _TOP - 14, panel.title, 'font-weight="bold"') for panel in _PANELS]
    top = _TOP
    for size in sorted(grouped(shown, "nodes"), key=lambda group: group[0]["nodes"]):
        parts.append(_text(20, top + _BAR - 2, f"{size[0]['nodes']:,} nodes", 'font-weight="bold"'))
        for seeds in grouped(size, "profile"):
            parts += _row(seeds, top)
            top += _ROW
        top += _ROW // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{top}" viewBox="0 0 {_WIDTH} {top}"'
            ' font-family="sans-serif" font-size="13">',
            "<title>Nodes used and apps on one node, for each preset</title>",
            f'<rect width="{_WIDTH}" height="{top}" fill="white"/>',
            *parts,
            "</svg>",
        ]
    )


def _row(seeds: Sequence[Record], top: int) -> Iterator[str]:
    profile, baseline = seeds[0]["profile"], top + _BAR - 2
    yield _text(_PANELS[0].left - 10, baseline, profile, 'text-anchor="end"')
    for panel in _PANELS:
        value = median(map(panel.value, seeds))
        length = max(1, round(_PANEL * min(value / panel.full_scale, 1)))
        yield f'<rect x="{panel.left}" y="{top}" width="{length}" height="{_BAR}" fill="{_COLOURS[profile]}"/>'
        if value > panel.full_scale:  # A gap marks a bar that runs off the scale.
            yield f'<path d="M{panel.left + length - 24} {top + _BAR}l6 -{_BAR}h6l-6 {_BAR}z" fill="white"/>'
        yield _text(panel.left + length + 6, baseline, f"{round(value, 1 if value < 10 else 0):g}%")


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" {style}>{words}</text>'


if __name__ == "__main__":
    print(chart(read(sys.argv[1:])))
