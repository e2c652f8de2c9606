"""Other schedulers that use kube-scheduler's lease. Only its holder schedules, so they can stop ours."""

from __future__ import annotations

import dataclasses
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence

from ...module_utils._base.errors import StowageError
from ...module_utils._base.flags import flags
from ...module_utils._scheduler.election import Election, OtherScheduler
from .._profiles.merge import profile_names
from .._text.yaml_edit import parse

_MEND = "Give it a lease of its own in leaderElection.resourceName, or set leaderElect: false if it has one replica."
_OFF = ("0", "f", "false")


@dataclasses.dataclass(frozen=True)
class Rival:
    pod: str
    #: The host name with which it would sign the lease, as far as the API tells.
    hostname: str
    node: str
    #: None if its configuration could not be read, so that it is only a suspect.
    profiles: Sequence[str] | None


def _rival(other: OtherScheduler, lease: Sequence[str]) -> Rival | None:
    given = {name: "true" if value is None else value.strip("\"'") for name, value in flags(other["argv"])}
    try:
        config = parse(other["config"], "") if other["config"] else None if "config" in given else {}
    except StowageError:
        config = None
    settings, connection = (
        section if isinstance(section := (config or {}).get(name), dict) else {}
        for name in ("leaderElection", "clientConnection")
    )
    kubeconfig = connection.get("kubeconfig") if "config" in given else given.get("kubeconfig")
    # With a kubeconfig that is not the node's, it is the scheduler of some hosted cluster.
    from_node = any(not posixpath.relpath(kubeconfig or "/", path).startswith("..") for path in other["host_mounts"])
    if not (from_node if kubeconfig else other["permitted"] or (config is None and other["host_mounts"])):
        return None
    if given.get("leader-elect", str(settings.get("leaderElect", True))).lower() in _OFF:
        return None
    wanted = [
        given.get(f"leader-elect-resource-{part}")
        or settings.get(f"resource{part.title()}")
        or (None if "config" in given else given.get(f"lock-object-{part}"))
        or (default if config is not None else ours)
        for part, default, ours in zip(("namespace", "name"), ("kube-system", "kube-scheduler"), lease, strict=True)
    ]
    if wanted != list(lease):
        return None
    return Rival(other["pod"], other["hostname"], other["node"], None if config is None else profile_names(config))


def rivals(elections: Sequence[Election]) -> list[Rival]:
    """A file on a node can be read only there, so the node that could read it has the say."""
    others = sorted((other for each in elections for other in each["others"]), key=lambda other: bool(other["config"]))
    found = (_rival(other, elections[0]["lease"]) for other in {other["pod"]: other for other in others}.values())
    return [rival for rival in found if rival] if elections and elections[0]["enabled"] else []


def _wants(rival: Rival, lease: Sequence[str]) -> str:
    return f"Pod {rival.pod} is another scheduler that contends for kube-scheduler's lease, {'/'.join(lease)}."


def restart_problems(elections: Sequence[Election]) -> list[str]:
    return [
        f"{_wants(rival, elections[0]['lease'])} If ours restarts or goes, it may take over, and ordinary pods would "
        f"stay Pending. {_MEND}"
        for rival in rivals(elections)
        if rival.profiles is not None
    ]


def warnings(elections: Sequence[Election]) -> Iterator[str]:
    for rival in rivals(elections):
        if rival.profiles is None:
            yield (
                f"Pod {rival.pod} is another scheduler, and its configuration could not be read. Check that it does "
                f"not use the lease {'/'.join(elections[0]['lease'])}."
            )
        else:
            yield f"{_wants(rival, elections[0]['lease'])} Only the one that holds it schedules. {_MEND}"


def stranger(holder: str, lease: Sequence[str]) -> str:
    return (
        f"{holder} holds the lease {'/'.join(lease)}, and is none of the control plane's schedulers, so none of them "
        f"schedules. It may be an add-on scheduler's pod. {_MEND}"
    )


def is_vacant(elections: Sequence[Election]) -> bool:
    return bool(elections) and elections[0]["enabled"] and not any(e["holder"] or e["leads"] for e in elections)


def holder_problems(
    elections: Sequence[Election], nodes: Mapping[str, str], profiles: Collection[str], complete: bool
) -> Iterator[str]:
    """NODES are the surveyed ones, by host name. Unless they are COMPLETE, a holder that nobody knows may be ours."""
    if not elections or not elections[0]["enabled"] or any(each["leads"] for each in elections):
        return
    lease, holders = "/".join(elections[0]["lease"]), {each["holder"].rpartition("_")[0] for each in elections}
    if len(holders) > 1:  # It has moved during the survey.
        return
    (holder,) = holders
    node = nodes.get(holder, holder)
    rival = next((r for r in rivals(elections) if r.hostname == holder or (not r.hostname and r.node == node)), None)
    unserved = ", ".join(name for name in profiles if name not in ((rival and rival.profiles) or ()))
    if rival and unserved:
        yield (
            f"Pod {rival.pod} holds the lease {lease}, and does not serve {unserved}, so such pods stay Pending. "
            f"{_MEND}"
        )
    elif holder and not rival and complete:
        yield stranger(holder, elections[0]["lease"])
