"""What a run asks for: scheduler_profiles or scheduler_config_file, checked for shape and laid over a file."""

from __future__ import annotations

import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar, cast

from ....module_utils._base.errors import StowageError
from ..._text.data import plain
from ..._text.yaml_outline import field_lines
from ..._version import Version
from ..presets import expand
from ..validate import coerce, read
from ..validate.schema import DEFAULT_PROFILE, KIND, V1, Extender, Profile, SchedulerConfig
from .api import API_VERSIONS, V1BETA2, convert, disables_at_multi_point
from .diffs import redact
from .meaning import (
    KUBECONFIG,
    LEASE,
    Setting,
    misshapen,
    name_of,
    named_profiles,
    settings,
    url_of,
    with_profiles,
    with_settings,
)

_VARIABLE = "scheduler_profiles"
_EXAMPLE = '[{"schedulerName": "packer", "preset": "pack"}]'
_FILE_ONLY = ("apiVersion", "kind", "profiles", "extenders")
_Entry = TypeVar("_Entry", Profile, Extender)


@dataclass(frozen=True)
class DesiredConfig:
    """`names` are the profiles to add or replace, and `absent` those to remove. The rest is the merge's own."""

    names: tuple[str, ...] = ()
    absent: tuple[str, ...] = ()
    profiles: tuple[Profile, ...] = ()
    # Each profile's index in the user's list, which also holds the absent ones.
    positions: tuple[int, ...] = ()
    extenders: tuple[Extender, ...] = field(default=(), repr=False)
    settings: dict[Setting, object] = field(default_factory=dict)
    # What the file says about the kubeconfig and the lease, which is never applied.
    ignored: dict[Setting, object] = field(default_factory=dict)
    api_version: str | None = None
    file: bytes | None = field(default=None, repr=False)
    lines: dict[str, int] = field(default_factory=dict)  # of each field in the file
    source: str = _VARIABLE


def desired_config(profiles: object = None, file: bytes | None = None, file_name: str = "") -> DesiredConfig:
    """`profiles` is the raw scheduler_profiles variable, and `file` the content of scheduler_config_file."""
    entries = _entries(profiles)
    if file is None:
        return _from_entries(entries)
    if entries:
        raise StowageError(
            "Both scheduler_profiles and scheduler_config_file are set. Keep one of them; "
            """to set aside an inventory's list, add -e '{"scheduler_profiles": []}'."""
        )
    return _from_file(bytes(file), plain(file_name) or "scheduler_config_file")


def expanded_profiles(desired: DesiredConfig, version: Version, api_version: str = V1) -> list[Profile]:
    """The profiles to add or replace, as plain upstream entries."""
    profiles = list(desired.profiles)
    if api_version == V1BETA2 and desired.api_version != V1BETA2:
        for profile in filter(disables_at_multi_point, profiles):
            raise StowageError(
                f"{desired.source}: profile {name_of(profile)} uses plugins.multiPoint.disabled, "
                "which disables nothing in the nodes' v1beta2 files. "
                "Disable the plugins at each extension point, such as score and preScore."
            )
    if desired.file is None:
        profiles = [expand(profile, version, api_version) for profile in profiles]
    config = convert({"apiVersion": api_version, "kind": KIND, "profiles": profiles}, api_version)
    return (coerce(config) if desired.file is None else config)["profiles"]


class Overlay:
    """Presets are expanded once, for the oldest scheduler and file, so that every node gets the same profile."""

    def __init__(self, desired: DesiredConfig, version: Version, api_version: str) -> None:
        self.desired = desired
        self._profiles = expanded_profiles(desired, version, api_version)

    def apply(self, base: SchedulerConfig) -> SchedulerConfig:
        api_version = base["apiVersion"] if base.get("apiVersion") in API_VERSIONS else V1
        wanted = convert({"profiles": self._profiles}, api_version)["profiles"]
        kept = [profile for profile in named_profiles(base) if name_of(profile) not in self.desired.absent]
        config = with_profiles(with_settings(base, self.desired.settings), _replace(kept, wanted, name_of))
        if self.desired.extenders:
            config["extenders"] = _replace(base.get("extenders") or [], self.desired.extenders, url_of)
        return config


def _replace(present: list[_Entry], wanted: Sequence[_Entry], key: Callable[[_Entry], str]) -> list[_Entry]:
    """A wanted entry takes the place of its namesake, or else goes last."""
    named, waiting, result = set(map(key, wanted)), list(wanted), []
    for entry in present:
        if key(entry) not in named:
            result.append(entry)
        elif (index := next((i for i, other in enumerate(waiting) if key(other) == key(entry)), None)) is not None:
            result.append(waiting.pop(index))
    return result + waiting


def _entries(given: object) -> list[Profile]:
    if given is None:
        return []
    entries = _parse(plain(given)) if isinstance(given, str) else plain(given)
    if isinstance(entries, dict) and entries.keys() & _FILE_ONLY:
        raise StowageError(
            f"{_VARIABLE} holds a whole configuration. Give it only the list under `profiles`, "
            "or put the configuration in a file and name that in scheduler_config_file."
        )
    if not isinstance(entries, list):
        raise StowageError(
            f"{_VARIABLE} must be a list of profiles, as in {_EXAMPLE}, not {_shown(entries)}. "
            "In YAML, start each profile with a dash."
        )
    for index, entry in enumerate(entries):
        if not isinstance(entry, dict):
            raise StowageError(f"{_VARIABLE}[{index}] is {_shown(entry)}, not a profile. Write it as in {_EXAMPLE}.")
    return entries


def _parse(text: str) -> object:
    with suppress(ValueError, RecursionError):
        return plain(json.loads(text))
    body = re.sub(r"\A\s*---\s", "", textwrap.dedent(text))
    try:
        return read(f"list:\n{textwrap.indent(body, ' ')}".encode(errors="replace"))["list"]
    except StowageError:
        raise StowageError(
            f"{_VARIABLE} is text that is neither JSON nor YAML: {_shown(text)}. A plain -e NAME=VALUE ends at the "
            f"""first space, so write -e '{{"{_VARIABLE}": {_EXAMPLE}}}'."""
        ) from None


def _from_entries(entries: list[Profile]) -> DesiredConfig:
    entries = named_profiles({"profiles": entries}) if entries else []
    _check_names(entries, [f"{_VARIABLE}[{index}]" for index in range(len(entries))])
    present, absent = {}, []
    for index, entry in enumerate(entries):
        state = entry.pop("state", "present")
        if state == "present":
            present[index] = entry
        elif state != "absent":
            raise StowageError(f"{_VARIABLE}[{index}].state is {_shown(state)}. Write present or absent.")
        elif name_of(entry) == DEFAULT_PROFILE:
            raise StowageError(
                f"{_VARIABLE}[{index}] would remove {DEFAULT_PROFILE}, and ordinary pods would stay Pending. "
                f"To undo its settings, give it `preset: stock`; to remove another profile, give its schedulerName."
            )
        else:
            absent.append(name_of(entry))
    profiles = tuple(present.values())
    return DesiredConfig(tuple(map(name_of, profiles)), tuple(absent), profiles, tuple(present))


def _from_file(file: bytes, source: str) -> DesiredConfig:
    try:
        config = cast(SchedulerConfig, read(file))
    except StowageError as error:
        raise StowageError(f"{source}: {redact(str(error))}") from None
    lines = field_lines(file)

    def place(path: str) -> str:
        return f"{source}, line {lines[path]}: {path}" if path in lines else f"{source}: {path}"

    for key, allowed in (("kind", (KIND,)), ("apiVersion", API_VERSIONS)):
        if config.get(key) not in allowed:
            raise StowageError(
                f"{place(key)} is {_shown(config.get(key)) if key in config else 'missing'}. The file must be the "
                f"scheduler's own configuration, which starts with `apiVersion: {V1}` and `kind: {KIND}`."
            )
    if fault := misshapen(config):
        raise StowageError(f"{place(fault[0])} {fault[1]}.")
    profiles = named_profiles(config) if config.get("profiles") else []
    _check_names(profiles, [place(f"profiles[{index}]") for index in range(len(profiles))])
    for index, profile in enumerate(profiles):
        for key in sorted(profile.keys() & {"preset", "resources", "state"}):
            raise StowageError(
                f"{place(f'profiles[{index}].{key}')} is not the scheduler's own field. It works in {_VARIABLE} only."
            )
    values = settings(config)
    ignored = {setting: values.pop(setting) for setting in (KUBECONFIG, *LEASE) if setting in values}
    return DesiredConfig(
        names=tuple(map(name_of, profiles)),
        profiles=tuple(profiles),
        positions=tuple(range(len(profiles))),
        extenders=tuple(config.get("extenders") or ()),
        settings=values,
        ignored=ignored,
        api_version=config["apiVersion"],
        file=file,
        lines=lines,
        source=source,
    )


def _check_names(profiles: list[Profile], places: list[str]) -> None:
    faults = []
    seen: Counter[str] = Counter()
    for profile, place in zip(profiles, places, strict=True):
        name = profile.get("schedulerName")
        seen[name_of(profile)] += 1
        if name in (None, ""):
            faults.append(f"{place} has no schedulerName. Give it one; only a lone profile means {DEFAULT_PROFILE}.")
        elif not isinstance(name, str):
            faults.append(f"{place} has the schedulerName {_shown(name)}, which is not text. Put it in quotes.")
        elif seen[name] > 1:
            faults.append(f"{place} repeats the schedulerName {name}. Give each profile its own, or keep one of them.")
    if faults:
        raise StowageError("\n".join(faults))


def _shown(value: object) -> str:
    text = redact(json.dumps(value, ensure_ascii=False))
    return text if len(text) <= 80 else f"{text[:77]}..."
