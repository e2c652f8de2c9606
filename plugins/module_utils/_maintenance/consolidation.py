"""The operations that cordon nodes, empty them and give them back. Any control-plane node can do them."""

from __future__ import annotations

import time
from typing import TypedDict

from .._base.gate import reads, writes
from .._base.system import poll
from .._kube import lock
from .._kube.api import NODES, Api
from .._kube.cordon import Mark, mark_of, set_mark
from .._kube.drain import DRAINING, pods_on
from .._kube.holds import Hold
from .._kube.lock import Holder
from .._kube.objects import by_name
from .eviction import Mover, Terms, lost, unplaced
from .nodes import PATIENCE

# How long the scheduler gets to place the pods that wait, after nodes are uncordoned. It backs off for up to ten.
_PLACING_SECONDS = 12


class Cordon(TypedDict):
    mark: Mark
    #: Whether an upgrade or a removal has begun on the node since.
    is_draining: bool


class Begun(TypedDict):
    mark: Mark
    #: The nodes that are no longer as they were rehearsed, with what holds each. They are not cordoned.
    changed: dict[str, list[Hold]]
    reopened: list[str]


class GivenBack(TypedDict):
    uncordoned: list[str]
    #: The nodes that stay freed.
    freed: list[str]
    #: The pods that still have no node.
    pending: list[str]


def _cordons(api: Api) -> dict[str, Cordon]:
    return {
        name: {"mark": mark, "is_draining": DRAINING in node["metadata"]["annotations"]}
        for name, node in by_name(api.items(NODES)).items()
        if (mark := mark_of(node))
    }


@reads
def cordoned() -> dict[str, Cordon]:
    return _cordons(Api())


@writes
def resume(me: Holder, mark: Mark, seconds: int) -> None:
    """Wait for the replacement of the pod that a killed run had evicted."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    with lock.renewed(me):
        terms = Terms(mark=mark, staying=[], planned={}, may_move=[], seconds=seconds)
        Mover(api, me, terms).await_replacement(mark["awaited"])


@writes
def cordon(me: Holder, terms: Terms, reopen: list[str]) -> Begun:
    """Cordon every planned node before any eviction, so that no pod moves twice. Then see what has changed."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    mark: Mark = {**terms["mark"], "since": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(api.now()))}
    gone = Hold("Cordoned by somebody else", "Somebody else has cordoned or removed it.", "Uncordon it, or remove it.")
    with lock.renewed(me):
        reopened = [name for name in reopen if set_mark(api, name, None)]
        changed = {name: [gone] for name in terms["planned"] if not set_mark(api, name, mark, may_cordon=True)}
        mover = Mover(api, me, terms)
        for name in terms["planned"].keys() - changed.keys():
            if lasting := [hold for hold in mover.holds(name) if not hold.may_pass]:
                changed[name] = lasting
                set_mark(api, name, None)
    return {"mark": mark, "changed": changed, "reopened": reopened}


@writes
def move(me: Holder, terms: Terms, pod: str, uid: str, node: str, is_first: bool) -> bool:
    """Say whether the pod was evicted. IS_FIRST if no other pod of its node has been."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    with lock.renewed(me):
        mover = Mover(api, me, terms)
        if is_first:
            mover.begin(node)
        return mover.move(pod, uid, node)


@writes
def finish(me: Holder, terms: Terms, node: str) -> None:
    """See that the node is empty, and mark it as freed."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    with lock.renewed(me):
        Mover(api, me, terms).finish(node)


@writes
def settle(me: Holder, node: str, state: str) -> None:
    """Record on a freed node how the finished run left the cluster."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    if found := _cordons(api).get(node):
        set_mark(api, node, {**found["mark"], "settled": state})


@writes
def give_back(me: Holder, digest: str, watched: list[str]) -> GivenBack:
    """Uncordon the nodes that are half done, and as many freed ones as pods need: this plan's first."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    with lock.renewed(me):
        ours = {name: each["mark"] for name, each in _cordons(api).items() if not each["is_draining"]}
        opened = [name for name, mark in ours.items() if mark["state"] == "emptying" and set_mark(api, name, None)]
        freed = [name for name, mark in ours.items() if mark["state"] == "freed" and mark["digest"] == digest]
        since = min((ours[name]["since"] for name in [*opened, *freed]), default="9")
        # A lost node's pods are replaced only after minutes, when this run is over, so they get all the room.
        if lost(by_name(api.items(NODES)), watched):
            opened += [name for name in freed if set_mark(api, name, None)]
        earlier = [name for name, mark in ours.items() if mark["state"] == "freed" and name not in freed]
        untried = [name for name in [*freed, *earlier] if name not in opened]
        tried: list[str] = []
        while not poll(lambda: not unplaced(api, since), _PLACING_SECONDS, 0.5) and untried:
            batch, untried = untried[: len(tried) + 1], untried[len(tried) + 1 :]
            tried += [name for name in batch if set_mark(api, name, None)]
        opened += [name for name in tried if not _free_again(api, name, ours[name])]
        still = [name for name, each in _cordons(api).items() if each["mark"]["state"] == "freed"]
        return {"uncordoned": sorted(opened), "freed": still, "pending": sorted(unplaced(api, since))}


def _free_again(api: Api, name: str, mark: Mark) -> bool:
    """If no pod has taken the offer. It is looked at again once it is cordoned, in case one just has."""
    if pods_on(api, name) or not set_mark(api, name, mark, may_cordon=True):
        return False
    return not (pods_on(api, name) and set_mark(api, name, None))


@writes
def release(me: Holder, nodes: list[str]) -> list[str]:
    """Uncordon those of NODES whose cordon is still ours, and return them."""
    api = Api(patience=PATIENCE)
    lock.confirm(api, me)
    with lock.renewed(me):
        return [name for name in nodes if set_mark(api, name, None)]
