"""Restarting the scheduler's static pod, and knowing when it is back."""

from __future__ import annotations

import contextlib
import time
from typing import Callable, Sequence

from .._base.deadlines import Deadline, spoken, stretched
from .._base.errors import StowageError
from .._base.files import read, write
from .._base.system import poll, repeating
from .._kube.api import SYSTEM, Api
from .._kube.mirrors import OldMirror
from .._kube.objects import MIRROR, is_mirror
from . import process as scheduler

_STEADY_SECONDS = 1.0
# The kubelet's housekeeping may remove the cgroup early. The pod then ends at the next of its once-a-second relists.
_RELIST_SECONDS = 1.3


class EditedError(StowageError):
    def __init__(self, path: str) -> None:
        super().__init__(f"{path} was changed by somebody else during this run, and was left alone")


def swap_manifest(interim: bytes | None, write_final: Callable[[], object], is_reminded: bool = False) -> set[int]:
    """Replace the manifest, and return the processes that must not be mistaken for the new scheduler.

    The kubelet makes a static pod that arrives while its namesake is stopping wait ten seconds. So INTERIM,
    a sound manifest that differs from both the old and the final one, stops the old pod, and the final one
    follows once that is gone and starts at once. At no moment is the node without a manifest.
    IS_REMINDED says that the caller will remind the kubelet, should the final one come a moment too soon.
    """
    old = scheduler.find()
    if old and interim:
        write(scheduler.MANIFEST, interim)
        poll(lambda: scheduler.pod_is_gone(old), 8, 0.05)
        time.sleep(0 if is_reminded else _RELIST_SECONDS)
        if read(scheduler.MANIFEST) != interim:
            raise EditedError(scheduler.MANIFEST)
    stale = {process.pid for process in (old, scheduler.find()) if process}
    write_final()
    return stale


def _old_mirror(api: Api) -> OldMirror | None:
    """That of the running scheduler, if the cluster lets us annotate it."""
    cgroup = process.pod_cgroup if (process := scheduler.find()) else ""
    with contextlib.suppress(StowageError):
        for pod in api.items(f"{SYSTEM}/pods", labelSelector="component=kube-scheduler"):
            if is_mirror(pod) and f"pod{pod['metadata']['annotations'][MIRROR]}" in cgroup:
                mirror = OldMirror(pod)
                mirror.rehearse(api)
                return mirror
    return None


def restart(interim: bytes | None, final: bytes, profiles: Sequence[str] | None, seconds: float) -> None:
    """For a change. A rollback does without the API server, which may be stalling."""
    api = Api(patience=0, timeout=1)  # A request that is under way holds up a rollback.
    mirror = _old_mirror(api) if interim else None
    stale = swap_manifest(interim, lambda: write(scheduler.MANIFEST, final), is_reminded=bool(mirror))
    try:
        with repeating(lambda: mirror.remind(api) if mirror else None, 0.25):
            wait_until_serving(stale, profiles, seconds)
    finally:
        if mirror:
            mirror.tidy(api)


def wait_until_serving(stale: set[int], profiles: Sequence[str] | None, seconds: float) -> None:
    """Wait for a new process that stays healthy and, if PROFILES are given, has loaded exactly those."""
    deadline = Deadline(seconds)
    earlier = set(scheduler.logs())
    steady: dict[int, float] = {}
    last_hope = time.monotonic()
    while True:
        now, process = time.monotonic(), scheduler.find()
        fresh_logs = [path for path in scheduler.logs() if path not in earlier]
        problem = _problem(process, profiles) if process and process.pid not in stale else "did not start"
        if problem:
            steady.clear()
        elif process and now - steady.setdefault(process.pid, now) >= _STEADY_SECONDS:
            return
        # A log is named for the number of restarts. One exit may be a port that was still taken, but two are not.
        if process or profiles is None or all(path.stem == "0" for path in fresh_logs):
            last_hope = now
        if now - last_hope > stretched(3):
            problem = "keeps exiting"
        elif deadline.has_passed:
            problem = f"{problem or 'did not stay up'} within {spoken(seconds)}"
        else:
            time.sleep(0.15)
            continue
        raise StowageError(f"kube-scheduler {problem}. It logged:\n{scheduler.last_words(fresh_logs)}")


def _problem(process: scheduler.Process, profiles: Sequence[str] | None) -> str:
    if not scheduler.is_healthy(process):
        return "did not become healthy"
    served = scheduler.served_profiles(scheduler.loaded(process))
    if profiles is not None and served is not None and sorted(served) != sorted(profiles):
        return f"loaded the profiles {', '.join(served)} and not {', '.join(profiles)}"
    return ""
