"""A preview's findings, as one HTML page that needs no other file and runs no script."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from ...module_utils._kube.holds import Hold
from .findings import Amounts, Findings, NodeOutlook

#: Up to this many nodes, each has a row of bars, and no list of nodes is folded.
_FEW_NODES = 24
#: Beyond this many columns, a gap between them would be thinner than a pixel.
_DISTINCT_COLUMNS = 120
_HOLDS_SHOWN = 5
_REMEDIES_SHOWN = 2
_WARNINGS_SHOWN = 8
#: There is nothing to fix in these, so they come after the causes that an operator can act on.
_INTENDED = ("Needed for the load", "Kept as headroom", "A control-plane node")
_GIB = 2**30


def _count(number: float, noun: str) -> str:
    return f"{_number(number)} {noun}{'' if _number(number) == '1' else 's'}"


def _number(number: float) -> str:
    return f"{number:,.{0 if number >= 100 else 1}f}".removesuffix(".0")


def _bytes(amount: float) -> str:
    return f"{_number(amount / _GIB)} GiB" if amount < 2048 * _GIB else f"{_number(amount / _GIB / 1024)} TiB"


class _Resource(NamedTuple):
    name: str
    of: Callable[[Amounts], float]
    in_words: Callable[[float], str]


_CPU = _Resource("CPU", lambda amounts: amounts.cpu, lambda amount: _count(amount, "core"))
_MEMORY = _Resource("Memory", lambda amounts: amounts.memory, _bytes)
_GPUS = _Resource("GPUs", lambda amounts: amounts.gpus, lambda amount: _count(amount, "GPU"))


class _Share(NamedTuple):
    part: float
    whole: float

    @property
    def length(self) -> float:
        """In percent of a bar. Static pods can request more than a node has."""
        return round(min(100 * self.part / self.whole, 100), 1) if self.whole else 0

    @property
    def label(self) -> str:
        if not self.whole:
            return "none"
        percent = 100 * self.part / self.whole
        # A node reads as empty, or as full, only when it is.
        return "<1%" if 0 < percent < 1 else f"{min(percent, 99) if percent < 100 else percent:.0f}%"


class _Tile(NamedTuple):
    label: str
    figure: str
    whole: str


class _Meter(NamedTuple):
    resource: str
    share: _Share
    exactly: str


class _Row(NamedTuple):
    node: NodeOutlook
    before: list[_Meter]
    after: list[_Meter]


class _Columns(NamedTuple):
    """One resource on many nodes. The paths are one unit wide for each node, and 100 high."""

    width: int
    in_service: int
    freed: _Share
    capacity: str
    requests: str
    overall: _Share


class _Chart(NamedTuple):
    resource: str
    before: _Columns
    after: _Columns


class _Figure(NamedTuple):
    text: str
    is_worse: bool = False


class _Placement(NamedTuple):
    name: str
    note: str
    kind: str
    nodes: _Share
    spread: str
    figures: list[_Figure]


class _Cause(NamedTuple):
    name: str
    nodes: _Share
    alone: int
    remedies: list[str]


class _Kept(NamedTuple):
    node: NodeOutlook
    holds: list[Hold]
    more: str


class _Group(NamedTuple):
    title: str
    nodes: list[_Kept]


class _View:
    """All that the template shows."""

    def __init__(self, findings: Findings) -> None:
        self.findings = findings
        self.workers = [node for node in findings.nodes if not node.is_control_plane]
        self.control_plane = [node for node in findings.nodes if node.is_control_plane]
        self.freed = [node for node in self.workers if node.is_freed]
        self.staying = [node for node in self.workers if not node.is_freed]
        self.resources = [_CPU, _MEMORY, *([_GPUS] if any(node.allocatable.gpus for node in self.workers) else [])]
        self.is_small = len(self.workers) <= _FEW_NODES
        self.has_zones = findings.apps_in_one_zone is not None
        self.warnings, self.more_warnings = findings.warnings[:_WARNINGS_SHOWN], findings.warnings[_WARNINGS_SHOWN:]

    def headline(self) -> str:
        total = self.findings.workload_nodes
        if self.freed:
            return f"{len(self.freed):,} of {_count(total, 'node')} could be freed today"
        if total > 1:
            return f"None of the {total:,} nodes could be freed today"
        return "The only node cannot be freed" if total else "No node takes workloads"

    def lead(self) -> str:
        findings = self.findings
        if not self.workers:
            return "So there is nothing to free."
        spare = _count(findings.spare_nodes, "spare node") if findings.spare_nodes else "no spare node"
        if not self.freed:
            fewest = f"The requests need at least {_count(findings.bound, 'node')}, and the plan keeps {spare}."
            return f"{fewest} What holds each node is listed below."
        means = f"That takes moving {_count(findings.moves, 'pod')}" if findings.moves else "No pod has to move"
        return f"{means}, and the cluster keeps {spare}."

    def tiles(self) -> list[_Tile]:
        if not self.freed:
            return []
        tiles = [
            _Tile(
                f"{resource.name} freed",
                resource.in_words(_capacity(resource, self.freed)),
                resource.in_words(_capacity(resource, self.workers)),
            )
            for resource in self.resources
        ]
        return [*tiles, _Tile("Pods to move", f"{self.findings.moves:,}", f"{self.findings.pods:,}")]

    def rows(self) -> list[_Row]:
        return [
            _Row(node, self._meters([node.before], [node]), self._meters([node.after], [node]))
            for node in (*self.staying, *self.freed)
        ]

    def overall_before(self) -> list[_Meter]:
        return self._meters([node.before for node in self.workers], self.workers)

    def overall_after(self) -> list[_Meter]:
        return self._meters([node.after for node in self.staying], self.staying)

    def _meters(self, requests: Sequence[Amounts], nodes: Sequence[NodeOutlook]) -> list[_Meter]:
        shares = [(each, _Share(sum(map(each.of, requests)), _capacity(each, nodes))) for each in self.resources]
        return [
            _Meter(each.name, share, f"{each.in_words(share.part)} of {each.in_words(share.whole)}")
            for each, share in shares
        ]

    def charts(self) -> list[_Chart]:
        charts = []
        for resource in self.resources:
            nodes = [node for node in self.workers if resource.of(node.allocatable)]
            before = [_Share(resource.of(node.before), resource.of(node.allocatable)) for node in nodes]
            after = [_Share(resource.of(n.after), resource.of(n.allocatable)) for n in nodes if not n.is_freed]
            if nodes:
                charts.append(_Chart(resource.name, _columns(before, len(nodes)), _columns(after, len(nodes))))
        return charts

    def size(self, node: NodeOutlook) -> str:
        return ", ".join(
            each.in_words(each.of(node.allocatable)) for each in self.resources if each.of(node.allocatable)
        )

    def placements(self) -> list[_Placement]:
        findings, columns = self.findings, 3 if self.has_zones else 2

        def nodes(used: int) -> _Share:
            return _Share(used, findings.workload_nodes)

        today = (findings.pending, findings.apps_on_one_node, findings.apps_in_one_zone)[:columns]
        figures = list(map(_figure, today))
        rows = [_Placement("Today", "Where the pods are now", "today", nodes(findings.nodes_in_use), "", figures)]
        control: Sequence[int | None] = [None] * columns
        for result in findings.results:
            counts = (result["pending"], result["apps_on_one_node"], result["apps_in_one_zone"])[:columns]
            control = counts if result["control"] else control
            note = "The control: the profile in use today" if result["control"] else ""
            least, most = result["nodes_used_range"]
            spread = f"{least:,} to {most:,}" if least < most else ""
            figures = list(map(_figure, counts, control))
            rows.append(_Placement(result["profile"], note, "replay", nodes(result["nodes_used"]), spread, figures))
        note, blanks = "No placement could use fewer", [_Figure("")] * columns
        return [*rows, _Placement("Lower bound", note, "bound", nodes(findings.bound), "", blanks)]

    def any_is_worse(self) -> bool:
        return any(figure.is_worse for row in self.placements() for figure in row.figures)

    def replays(self) -> str:
        counts = {result["replays"] for result in self.findings.results}
        if counts <= {1}:
            return "Each profile was replayed once. The scheduler breaks ties at random, so another run may differ."
        times = f"{counts.pop()} replays" if len(counts) == 1 else "its replays"
        return f"The scheduler breaks ties at random, so a profile's figures are the worst of {times}."

    def causes(self) -> list[_Cause]:
        held: Counter[str] = Counter()
        alone: Counter[str] = Counter()
        remedies: dict[str, Counter[str]] = defaultdict(Counter)
        for node in self.staying:
            causes = _causes(node)
            held.update(causes)
            alone.update(causes if len(causes) == 1 else ())
            for hold in node.holds:
                remedies[hold.cause][hold.remedy] += 1
        return [
            _Cause(
                cause,
                _Share(held[cause], len(self.staying)),
                alone[cause],
                [remedy for remedy, _ in remedies[cause].most_common(_REMEDIES_SHOWN)],
            )
            for cause in sorted(held, key=lambda cause: (cause in _INTENDED, -held[cause], cause))
        ]

    def kept(self) -> list[_Kept]:
        """The nodes that are easiest to release come first."""

        def effort(node: NodeOutlook) -> tuple[bool, bool, int]:
            return node.is_control_plane, any(hold.cause in _INTENDED for hold in node.holds), len(node.holds)

        return list(map(_kept, sorted((*self.staying, *self.control_plane), key=effort)))

    def groups(self) -> list[_Group]:
        """Each node is in one, by its only cause if it has just one."""
        several, apart = "Several causes", "Control-plane nodes that take no workloads"
        groups: dict[str, list[_Kept]] = {title: [] for title in (*(c.name for c in self.causes()), several, apart)}
        for kept in self.kept():
            causes = _causes(kept.node)
            groups[apart if kept.node.is_control_plane else causes.pop() if len(causes) == 1 else several].append(kept)
        return [_Group(title, nodes) for title, nodes in groups.items() if nodes]


def _capacity(resource: _Resource, nodes: Sequence[NodeOutlook]) -> float:
    return sum(resource.of(node.allocatable) for node in nodes)


def _columns(shares: list[_Share], width: int) -> _Columns:
    def path(heights: list[float]) -> str:
        if width <= _DISTINCT_COLUMNS:
            return "".join(f"M{x}.1 100v-{height:g}h.8V100z" for x, height in enumerate(heights))
        steps = (f"V{100 - height:g}h{len(list(same))}" for height, same in itertools.groupby(heights))
        return f"M0 100{''.join(steps)}V100z"

    heights = sorted((share.length for share in shares), reverse=True)
    overall = _Share(sum(share.part for share in shares), sum(share.whole for share in shares))
    freed = _Share(width - len(shares), width)
    return _Columns(width, len(shares), freed, path([100] * len(shares)), path(heights), overall)


def _figure(count: int | None, control: int | None = None) -> _Figure:
    return _Figure("") if count is None else _Figure(f"{count:,}", control is not None and count > control)


def _causes(node: NodeOutlook) -> set[str]:
    return {hold.cause for hold in node.holds}


def _kept(node: NodeOutlook) -> _Kept:
    by_cause = defaultdict(list)
    for hold in node.holds:
        by_cause[hold.cause].append(hold)
    # One of each cause in turn, so that a hundred holds of one kind do not hide the single one of another.
    holds = [hold for turn in itertools.zip_longest(*by_cause.values()) for hold in turn if hold]
    rest = Counter(hold.cause for hold in holds[_HOLDS_SHOWN:])
    kinds = ", ".join(f"{cause[:1].lower()}{cause[1:]} ({number:,})" for cause, number in rest.most_common())
    return _Kept(node, holds[:_HOLDS_SHOWN], f"And {rest.total():,} more: {kinds}." if rest else "")


def _visible(value: object) -> object:
    """Spells out what has no glyph. A right-to-left override would turn the rest of its sentence around."""
    # What has __html__ is a macro's output, whose parts have been through here.
    if not isinstance(value, str) or hasattr(value, "__html__") or value.isprintable():
        return value
    return "".join(c if c.isprintable() or c in "\n\t" else c.encode("unicode_escape").decode() for c in value)


def page(findings: Findings) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, finalize=_visible, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(counted=_count, number=_number)
    template = environment.from_string(Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8"))
    return template.render(view=_View(findings), findings=findings) + "\n"
