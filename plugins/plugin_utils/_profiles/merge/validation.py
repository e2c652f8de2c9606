"""Validating merged configurations, and saying what is wrong in the terms of whoever wrote it."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from ....module_utils._base.errors import StowageError
from ..._text.data import identical
from ..validate import Finding, Verdict, validate
from ..validate.schema import SchedulerConfig
from .desired import DesiredConfig
from .diffs import redact
from .meaning import name_of, named_profiles
from .node import NodeConfig

_ENTRY = re.compile(r"(profiles|extenders)\[(\d+)\](.*)", re.S)


class Review(NamedTuple):
    """The first two stop a run. Findings about the desired configuration have its paths and lines."""

    desired_faults: list[Finding]
    other_faults: list[Finding]
    advice: list[Finding]


class Reviewer:
    def __init__(self, desired: DesiredConfig, extra_plugins: Collection[str]) -> None:
        self._desired, self._extra_plugins = desired, extra_plugins

    def accepts(self, node: NodeConfig, source: bytes | SchedulerConfig) -> bool:
        verdict = self._validate(node, source)
        return not verdict.errors and not any(finding.blocking for finding in verdict.advice)

    def review(self, node: NodeConfig, config: SchedulerConfig) -> Review:
        verdict = self._validate(node, config)
        review = Review([], [], [])
        for finding in verdict.errors + verdict.advice:
            message, path = redact(_by_name(finding.message, config)), self._desired_path(finding.path, config)
            if path is not None:
                found = replace(finding, path=path, message=message, line=self._line(path))
                (review.desired_faults if finding.blocking else review.advice).append(found)
            elif finding.blocking:
                review.other_faults.append(Finding(_by_name(finding.path, config), message, None, finding.blocking))
            elif not finding.path:  # about the whole file, such as a version newer than the validator knows
                review.advice.append(finding)
        return review

    def advice_on_text(self, node: NodeConfig) -> list[Finding]:
        """What only the file's text shows, such as a second document, which never reaches the merge."""
        advice = self._validate(node, self._desired.file).advice if self._desired.file else []
        return [finding for finding in advice if not finding.path and finding.line]

    def refuse_faults(self, reviews: Mapping[str, Review]) -> None:
        """Raise every fault once, however many nodes share it."""
        ours: dict[str, list[str]] = {}
        theirs: dict[str, list[str]] = {}
        for name, review in reviews.items():
            for finding in review.desired_faults:
                ours.setdefault(self._describe(finding), []).append(name)
            for finding in review.other_faults:
                theirs.setdefault(str(finding), []).append(name)
        if not ours and not theirs:
            return
        lines = [f"- {text}" + (f" (on {_listed(at)})" if set(at) != set(reviews) else "") for text, at in ours.items()]
        lines += [f"- {_listed(at)}, once merged: {text}" for text, at in theirs.items()]
        if ours:
            lines.append(f"Correct {self._desired.source} and run again.")
        if theirs:
            lines.append(
                "What a run does not name stays as the node has it. To replace it, name it in scheduler_profiles or "
                "scheduler_config_file; to undo the last change, run with scheduler_restore=true."
            )
        raise StowageError("\n".join(["The scheduler would not work with this configuration:", *lines]))

    def _validate(self, node: NodeConfig, source: bytes | SchedulerConfig) -> Verdict:
        return validate(source, node.version, extra_plugins=self._extra_plugins, flags=node.flags)

    def _describe(self, finding: Finding) -> str:
        if self._desired.file is None:
            return str(finding)
        line = f", line {finding.line}" if finding.line else ""
        return f"{self._desired.source}{line}: {finding.path}: {finding.message}"

    def _desired_path(self, path: str, config: SchedulerConfig) -> str | None:
        """Where a field of the merged configuration is in the desired one, if it came from there."""
        desired = self._desired
        found = _ENTRY.fullmatch(path)
        if not found:
            named = (".".join(setting) for setting in desired.settings)
            return path if any(path == name or path.startswith((f"{name}.", f"{name}[")) for name in named) else None
        if found[1] == "extenders":
            entry = config["extenders"][int(found[2])]
            return next(
                (f"extenders[{i}]{found[3]}" for i, e in enumerate(desired.extenders) if identical(e, entry)), None
            )
        name = name_of(named_profiles(config)[int(found[2])])
        if name not in desired.names:
            return None
        position = desired.positions[desired.names.index(name)]
        return f"{desired.source if desired.file is None else 'profiles'}[{position}]{found[3]}"

    def _line(self, path: str) -> int | None:
        """A field that is missing has the line of the nearest thing around it."""
        while path and path not in self._desired.lines:
            path = path[: max(path.rfind("."), path.rfind("["), 0)]
        return self._desired.lines.get(path)


def _by_name(text: str, config: SchedulerConfig) -> str:
    """Nobody sees the merged list, so an index into it would mislead."""
    names = {str(index): name_of(profile) for index, profile in enumerate(named_profiles(config))}
    return re.sub(r"(?<=profiles\[)\d+(?=\])", lambda found: names.get(found[0]) or found[0], text)


def _listed(names: list[str]) -> str:
    return ", ".join(dict.fromkeys(names))
