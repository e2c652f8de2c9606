"""Validating merged configurations, and saying what is wrong in the terms of whoever wrote it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from ....module_utils._base.errors import StowageError
from ..._text.data import identical
from ..._text.yaml_outline import field_lines
from ..validate import Finding, validate
from .desired import DesiredConfig
from .diffs import redact
from .meaning import Config, name_of, named_profiles
from .node import NodeConfig

_ENTRY = re.compile(r"(profiles|extenders)\[(\d+)\](.*)", re.S)


class Review(NamedTuple):
    """The first two stop a run. Findings about the wish have its paths and lines."""

    wish_faults: list[Finding]
    other_faults: list[Finding]
    advice: list[Finding]


class Judge:
    def __init__(self, wish: DesiredConfig, extra_plugins: Collection[str]) -> None:
        self._wish, self._extra_plugins = wish, extra_plugins
        self._lines = field_lines(wish.file) if wish.file else {}

    def accepts(self, node: NodeConfig, source: bytes | Config) -> bool:
        verdict = validate(source, node.version, extra_plugins=self._extra_plugins, flags=node.flags)
        return not verdict.errors and not any(finding.blocking for finding in verdict.advice)

    def review(self, node: NodeConfig, config: Config) -> Review:
        verdict = validate(config, node.version, extra_plugins=self._extra_plugins, flags=node.flags)
        review = Review([], [], [])
        for stops, finding in [*((True, f) for f in verdict.errors), *((f.blocking, f) for f in verdict.advice)]:
            message, path = redact(_by_name(finding.message, config)), self._wish_path(finding.path, config)
            if path is not None:
                found = replace(finding, path=path, message=message, line=self._line(path))
                (review.wish_faults if stops else review.advice).append(found)
            elif stops:
                review.other_faults.append(Finding(_by_name(finding.path, config), message, None, finding.blocking))
            elif not finding.path:  # about the whole file, such as a version newer than the validator knows
                review.advice.append(finding)
        return review

    def advice_on_text(self, node: NodeConfig) -> list[Finding]:
        """What only the file's text shows, such as a second document, which never reaches the merge."""
        if self._wish.file is None:
            return []
        verdict = validate(self._wish.file, node.version, extra_plugins=self._extra_plugins, flags=node.flags)
        return [finding for finding in verdict.advice if not finding.path and finding.line]

    def refuse_faults(self, reviews: Mapping[str, Review]) -> None:
        """Raise every fault once, however many nodes share it."""
        ours: dict[str, list[str]] = {}
        theirs: dict[str, list[str]] = {}
        for name, review in reviews.items():
            for finding in review.wish_faults:
                ours.setdefault(self._describe(finding), []).append(name)
            for finding in review.other_faults:
                theirs.setdefault(f"{finding.path}: {finding.message}".removeprefix(": "), []).append(name)
        if not ours and not theirs:
            return
        lines = [f"- {text}" + (f" (on {_listed(at)})" if set(at) != set(reviews) else "") for text, at in ours.items()]
        lines += [f"- {_listed(at)}, once merged: {text}" for text, at in theirs.items()]
        if ours:
            lines.append(f"Correct {self._wish.source} and run again.")
        if theirs:
            lines.append(
                "What a run does not name stays as the node has it. To replace it, name it in scheduler_profiles or "
                "scheduler_config_file; to undo the last change, run with scheduler_restore=true."
            )
        raise StowageError("\n".join(["The scheduler would not work with this configuration:", *lines]))

    def _describe(self, finding: Finding) -> str:
        if self._wish.file is None:
            return f"{finding.path}: {finding.message}"
        line = f", line {finding.line}" if finding.line else ""
        return f"{self._wish.source}{line}: {finding.path}: {finding.message}"

    def _wish_path(self, path: str, config: Config) -> str | None:
        """Where a field of the merged configuration is in the wish, if it came from there."""
        wish = self._wish
        found = _ENTRY.fullmatch(path)
        if not found:
            named = (".".join(setting) for setting in wish.settings)
            return path if any(path == name or path.startswith((f"{name}.", f"{name}[")) for name in named) else None
        if found[1] == "extenders":
            entry = config["extenders"][int(found[2])]
            return next(
                (f"extenders[{i}]{found[3]}" for i, e in enumerate(wish.extenders) if identical(e, entry)), None
            )
        name = name_of(named_profiles(config)[int(found[2])])
        if name not in wish.names:
            return None
        return f"{wish.source if wish.file is None else 'profiles'}[{wish.positions[wish.names.index(name)]}]{found[3]}"

    def _line(self, path: str) -> int | None:
        """A field that is missing has the line of the nearest thing around it."""
        while path and path not in self._lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return self._lines.get(path)


def _by_name(text: str, config: Config) -> str:
    """Nobody sees the merged list, so an index into it would mislead."""
    names = {str(index): name_of(profile) for index, profile in enumerate(named_profiles(config))}
    return re.sub(r"(?<=profiles\[)\d+(?=\])", lambda found: names.get(found[0]) or found[0], text)


def _listed(names: list[str]) -> str:
    return ", ".join(dict.fromkeys(names))
