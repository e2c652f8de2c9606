"""The lock that keeps two runs off one cluster: a Lease that expires unless its holder renews it."""

from __future__ import annotations

import calendar
import contextlib
import json
import time
from typing import Iterator, TypedDict, cast

from .._base.deadlines import HINT, stretched
from .._base.errors import StowageError
from .._base.gate import writes
from .._base.system import repeating
from .api import Api, ApiError
from .objects import KubeObject, annotation

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_NAME = "stowage-lock"
_PATH = f"{LEASES}/{_NAME}"
_HOLDER = "stowage.kubeadm/holder"
_SECONDS = 45


class _Holder(TypedDict):
    id: str
    who: str


class Holder(_Holder, total=False):
    """A run that holds the lock, or wants it."""

    #: With these, a run on the same machine can tell that it has died.
    machine: str
    pid: int
    #: How long the lock lasts without being renewed, where that is not the usual time.
    seconds: int
    #: "yes" for a node that is undoing an abandoned change.
    guard: str
    seconds_left: int


class HeldError(StowageError):
    def __init__(self, other: Holder) -> None:
        super().__init__(refusal(other))
        self.holder = other


def seconds_left(api: Api, lease: KubeObject) -> int:
    spec = lease["spec"]
    if not spec.get("holderIdentity") or not spec.get("renewTime"):
        return 0
    renewed = calendar.timegm(time.strptime(spec["renewTime"][:19], "%Y-%m-%dT%H:%M:%S"))
    return max(0, int(renewed + spec.get("leaseDurationSeconds", 0) - api.now()))


def _holder(api: Api, lease: KubeObject | None) -> Holder | None:
    left = seconds_left(api, lease) if lease else 0
    if not lease or not left:
        return None
    identity = lease["spec"]["holderIdentity"]
    return cast(Holder, {"who": identity, **annotation(lease, _HOLDER), "id": identity, "seconds_left": left})


def holder(api: Api) -> Holder | None:
    """Who holds the lock now."""
    return _holder(api, api.get(_PATH))


def refusal(other: Holder) -> str:
    return (
        f"Another run holds this cluster's lock: {other['who']}. Wait for it to finish. "
        f"If it has died, the lock expires in {other['seconds_left']} s."
    )


def acquire(api: Api, me: Holder, dead: str | None = None) -> None:
    """Take or renew the lock. DEAD names a holder that is known to be gone."""
    while True:
        lease = api.get(_PATH)
        other = _holder(api, lease)
        if other and other["id"] not in (me["id"], dead):
            raise HeldError(other)
        now = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(api.now()))
        metadata = {"name": _NAME, "annotations": {_HOLDER: json.dumps({**me, "format_version": 1})}}
        seconds = int(stretched(me.get("seconds", _SECONDS)))
        spec = {"holderIdentity": me["id"], "leaseDurationSeconds": seconds, "renewTime": now}
        if lease:
            metadata["resourceVersion"] = lease["metadata"]["resourceVersion"]
        wanted = {"metadata": metadata, "spec": spec}
        if api.replace(_PATH, wanted) if lease else api.create(LEASES, wanted):
            return


def _own_lease(api: Api, me: Holder) -> KubeObject | None:
    lease = api.get(_PATH)
    return lease if lease and lease["spec"].get("holderIdentity") == me["id"] else None


def release(api: Api, me: Holder) -> None:
    with contextlib.suppress(ApiError):  # Then it expires.
        lease = _own_lease(api, me)
        if lease:
            api.delete(_PATH, preconditions={"resourceVersion": lease["metadata"]["resourceVersion"]})


def confirm(api: Api, me: Holder) -> None:
    """Renew the lock, unless anybody else has held it meanwhile: what this run saw may no longer hold."""
    if not _own_lease(api, me):
        raise StowageError(f"this run stalled for so long that it lost the cluster's lock {HINT}")
    acquire(api, me)


@contextlib.contextmanager
def renewed(me: Holder) -> Iterator[None]:
    """Keep the lock alive during slow work."""
    with repeating(lambda: confirm(Api(patience=0), me), _SECONDS / 5):
        yield


@writes
def lock(me: Holder, dead: str | None) -> Holder | None:
    """Return the holder, if it is another."""
    try:
        acquire(Api(), me, dead)
    except HeldError as held:
        return held.holder
    return None


@writes
def unlock(me: Holder) -> None:
    release(Api(), me)
