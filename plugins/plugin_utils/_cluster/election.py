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
from .view import View, elections

_ADVICE = "Give it a lease of its own in leaderElection.resourceName, or set leaderElect: false if it has one replica."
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


def rivals(seen: Sequence[Election]) -> list[Rival]:
    """A file on a node can be read only there, so the node that could read it has the say."""
    others = sorted((other for each in seen for other in each["others"]), key=lambda other: bool(other["config"]))
    found = (_rival(other, seen[0]["lease"]) for other in {other["pod"]: other for other in others}.values())
    return [rival for rival in found if rival] if seen and seen[0]["enabled"] else []


def _wants(rival: Rival, lease: Sequence[str]) -> str:
    return f"Pod {rival.pod} is another scheduler that contends for kube-scheduler's lease, {'/'.join(lease)}."


def restart_problems(seen: Sequence[Election]) -> list[str]:
    return [
        f"{_wants(rival, seen[0]['lease'])} If ours restarts or goes, it may take over, and ordinary pods would "
        f"stay Pending. {_ADVICE}"
        for rival in rivals(seen)
        if rival.profiles is not None
    ]


def warnings(seen: Sequence[Election]) -> Iterator[str]:
    for rival in rivals(seen):
        if rival.profiles is None:
            yield (
                f"Pod {rival.pod} is another scheduler, and its configuration could not be read. Check that it does "
                f"not use the lease {'/'.join(seen[0]['lease'])}."
            )
        else:
            yield f"{_wants(rival, seen[0]['lease'])} Only the one that holds it schedules. {_ADVICE}"


def _stranger(holder: str, lease: Sequence[str]) -> str:
    return (
        f"{holder} holds the lease {'/'.join(lease)}, and is none of the control plane's schedulers, so none of them "
        f"schedules. It may be an add-on scheduler's pod. {_ADVICE}"
    )


def is_vacant(seen: Sequence[Election]) -> bool:
    return bool(seen) and seen[0]["enabled"] and not any(e["holder"] or e["leads"] for e in seen)


def holder_problems(
    seen: Sequence[Election], nodes: Mapping[str, str], profiles: Collection[str], complete: bool
) -> Iterator[str]:
    """NODES are the surveyed ones, by host name. Unless they are COMPLETE, a holder that nobody knows may be ours."""
    if not seen or not seen[0]["enabled"] or any(each["leads"] for each in seen):
        return
    lease, holders = "/".join(seen[0]["lease"]), {each["holder"].rpartition("_")[0] for each in seen}
    if len(holders) > 1:  # It has moved during the survey.
        return
    (holder,) = holders
    node = nodes.get(holder, holder)
    rival = next((r for r in rivals(seen) if r.hostname == holder or (not r.hostname and r.node == node)), None)
    unserved = ", ".join(name for name in profiles if name not in ((rival and rival.profiles) or ()))
    if rival and unserved:
        yield (
            f"Pod {rival.pod} holds the lease {lease}, and does not serve {unserved}, so such pods stay Pending. "
            f"{_ADVICE}"
        )
    elif holder and not rival and complete:
        yield _stranger(holder, seen[0]["lease"])


def lease_faults(views: Sequence[View], complete: bool) -> list[str]:
    """If no scheduler is up, that is the fault."""
    up, seen = [view for view in views if view.is_up], elections(views)
    if up and is_vacant(seen):
        return [
            f"Nobody holds the lease {'/'.join(seen[0]['lease'])}, so no pod is scheduled. See the schedulers' logs."
        ]
    nodes = {view.facts["hostname"]: view.node for view in views}
    return list(holder_problems(seen, nodes, up[0].profiles, complete)) if up else []


def lease_problems(views: Sequence[View], restarts: bool) -> list[str]:
    """Why a run must not begin. A restart may fix a lease that nobody holds, but never one that another has."""
    seen = elections(views)
    faults = [] if restarts and is_vacant(seen) else lease_faults(views, complete=True)
    return faults or (restart_problems(seen) if restarts else [])


def stranger(views: Sequence[View], holder: str) -> str:
    """A message if HOLDER, which has the lease now, is none of the surveyed schedulers."""
    seen, name = elections(views), holder.rpartition("_")[0]
    ours = {view.facts["hostname"] for view in views} | {e["holder"].rpartition("_")[0] for e in seen if e["leads"]}
    return _stranger(name, seen[0]["lease"]) if seen[0]["enabled"] and holder and name not in ours else ""
