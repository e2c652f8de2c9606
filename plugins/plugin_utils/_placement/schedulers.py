"""The scheduler that stands in for a cluster's own, and the profiles that it serves."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping

from ...module_utils._base.errors import StowageError
from .._profiles.merge import redact
from .._profiles.merge.api import convert
from .._profiles.merge.meaning import name_of, named_profiles
from .._profiles.validate import validate
from .._profiles.validate.schema import KIND, V1, Profile, SchedulerConfig
from .._providers.sources.conda import nearest
from .._version import Version
from .lab import LabError


@dataclasses.dataclass(frozen=True)
class Schedulers:
    version: Version
    #: By the name that pods give. A pod that names another cannot be rehearsed.
    profiles: Mapping[str, Profile]
    #: The file's percentageOfNodesToScore.
    percentage: int = 0
    #: How the stand-in differs from the real one.
    warnings: tuple[str, ...] = ()


def refusals(profile: Profile, version: Version) -> list[str]:
    errors = validate({"apiVersion": V1, "kind": KIND, "profiles": [profile]}, version).errors
    return [redact(str(error)).removeprefix("profiles[0].") for error in errors]


def lab_version(wanted: Version) -> Version:
    try:
        return nearest("kube-scheduler", wanted)
    except StowageError as error:
        raise LabError(f"The rehearsal needs kube-scheduler on this machine: {error}") from error


def stand_in(real: Version, version: Version, config: SchedulerConfig, assumed: Iterable[str] = ()) -> Schedulers:
    """VERSION stands in for REAL, which runs CONFIG. The names in ASSUMED are taken to be stock profiles."""
    warnings = []
    if version.minor != real.minor:
        warnings.append(
            f"kube-scheduler {real.major}.{real.minor} cannot be had, so the nearest, {version}, stands in for it."
        )
    if config.get("extenders"):
        warnings.append("The scheduler's extenders are left out of the rehearsal, and may refuse nodes that it chose.")
    profiles: dict[str, Profile] = {name: {"schedulerName": name} for name in assumed}
    for profile in named_profiles(convert(config, V1)):
        if errors := refusals(profile, version):
            warnings.append(f"The profile {name_of(profile)} cannot be rehearsed, so its pods stay. {errors[0]}")
        else:
            profiles[name_of(profile)] = profile
    percentage = config.get("percentageOfNodesToScore")
    return Schedulers(version, profiles, percentage if isinstance(percentage, int) else 0, tuple(warnings))
