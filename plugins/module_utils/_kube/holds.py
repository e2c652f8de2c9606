"""What keeps a pod on its node. The plan asks this of a snapshot, and a node asks again just before each eviction."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import Collection, Iterator, NamedTuple

from .objects import KubeObject, controller, is_ready, pod_name
from .selectors import matches, tolerates
from .snapshot import KEEP_MARKS, Snapshot

#: The taint that follows a cordon.
UNSCHEDULABLE = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
#: The owners that are known to replace an evicted pod.
OWNERS = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job")
_SYSTEM_CRITICAL = 2_000_000_000
_MANY = {"ReadWriteMany", "ReadOnlyMany"}


class Hold(NamedTuple):
    #: A few words that are the same for all holds of this kind, such as "A pod with no owner".
    cause: str
    #: A sentence that names the pod or the node.
    reason: str
    #: A sentence that says what would release it.
    remedy: str
    #: Whether it may end by itself, so that an eviction should wait.
    may_pass: bool = False


def owner_key(pod: KubeObject) -> tuple[str, str, str]:
    """The kind, namespace and name of the pod's direct owner. The kind is "" if it has none."""
    metadata = pod["metadata"]
    for owner in metadata.get("ownerReferences") or ():
        if owner.get("controller"):
            return owner["kind"], metadata["namespace"], owner["name"]
    return "", metadata["namespace"], ""


def is_live(pod: KubeObject) -> bool:
    """Neither finished nor on its way out."""
    is_finished = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not is_finished and "deletionTimestamp" not in pod["metadata"]


def is_unready(item: KubeObject) -> bool:
    """Of a pod or a node. One with no conditions at all counts as Ready: a file may have been stripped of them."""
    status = item.get("status", {})
    return not is_ready(item) if status.get("conditions") else status.get("phase") == "Pending"


def marks(item: KubeObject, name: str) -> Iterator[Hold]:
    for mark in KEEP_MARKS:
        if mark in item["metadata"].get("annotations", {}):
            yield Hold("Another tool's mark", f"{name} is marked with {mark}.", "Remove that annotation.")


def claim_names(pod: KubeObject) -> list[str]:
    volumes = (volume.get("persistentVolumeClaim") for volume in pod["spec"].get("volumes", ()))
    return sorted({volume["claimName"] for volume in volumes if volume})


class Holds:
    def __init__(self, snapshot: Snapshot, may_move: Collection[str] = (), is_for_one_eviction: bool = False) -> None:
        """MAY_MOVE is consolidate_move. A plan must allow for the eviction of all of an owner's pods."""
        self._is_for_one_eviction = is_for_one_eviction
        self._kinds, self._may_move = snapshot.keys(), may_move
        self._objects = {
            (kind, item["metadata"].get("namespace", ""), item["metadata"]["name"]): item
            for kind in (*OWNERS, "PersistentVolumeClaim", "PersistentVolume")
            for item in snapshot.get(kind, ())
        }
        self._budgets: dict[str, list[KubeObject]] = defaultdict(list)
        for budget in snapshot.get("PodDisruptionBudget", ()):
            self._budgets[budget["metadata"]["namespace"]].append(budget)
        pods = list(filter(is_live, snapshot["Pod"]))
        self._replicas = Counter(map(owner_key, pods))
        #: By owner, how many of its pods are Ready.
        self.ready = Counter(owner_key(pod) for pod in pods if pod["spec"].get("nodeName") and not is_unready(pod))
        self._users = Counter((pod["metadata"]["namespace"], claim) for pod in pods for claim in claim_names(pod))

    def owner(self, pod: KubeObject) -> KubeObject | None:
        return self._objects.get(owner_key(pod))

    def claims(self, pod: KubeObject) -> Iterator[tuple[str, KubeObject | None, KubeObject | None]]:
        """The name of each of its claims, with the claim and its volume, if those are known."""
        for name in claim_names(pod):
            claim = self._objects.get(("PersistentVolumeClaim", pod["metadata"]["namespace"], name))
            bound_to = claim["spec"].get("volumeName", "") if claim else ""
            yield name, claim, self._objects.get(("PersistentVolume", "", bound_to))

    def names_its_node(self, pod: KubeObject) -> bool:
        owner = self.owner(pod)
        return bool(owner and owner["spec"].get("template", {}).get("spec", {}).get("nodeName"))

    def of(self, pod: KubeObject) -> list[Hold]:
        """For a pod that is neither a DaemonSet's nor static."""
        name = pod_name(pod)
        checks = (self._of_owner, self._of_replicas, self._of_storage, self._of_budgets, self._of_scheduling, marks)
        return [hold for check in checks for hold in check(pod, name)]

    def _unless_named(self, choice: str, cause: str, reason: str, otherwise: str) -> Iterator[Hold]:
        if choice not in self._may_move:
            yield Hold(cause, reason, f"{otherwise} add {choice} to consolidate_move.")

    def _of_owner(self, pod: KubeObject, name: str) -> Iterator[Hold]:
        key, owner = owner_key(pod), self.owner(pod)
        kind = key[0]
        is_orphan = kind in OWNERS and kind in self._kinds and (not owner or "deletionTimestamp" in owner["metadata"])
        if not kind or is_orphan:
            remedy = "Delete the pod, or run it from a Deployment."
            yield Hold("A pod with no owner", f"{name} has no owner to replace it.", remedy)
        elif kind not in OWNERS:
            reason = f"{name} belongs to the {kind} {key[2]}, which is not known to replace it."
            yield Hold("An unknown kind of owner", reason, "Move the pod with its own operator.")
        elif kind == "StatefulSet":
            reason = f"{name} belongs to a StatefulSet."
            yield from self._unless_named("statefulset", "A StatefulSet", reason, "If it may restart,")
            revision = pod["metadata"].get("labels", {}).get("controller-revision-hash")
            if owner and revision and owner["status"].get("updateRevision", revision) != revision:
                reason = f"{name} would come back with its StatefulSet's newer template."
                yield Hold("An unfinished update", reason, "Finish the update.")
        elif kind == "Job":
            reason = f"{name} belongs to a Job, and would lose its work."
            yield from self._unless_named("job", "A Job", reason, "Let it finish, or")
            retries = owner["spec"].get("backoffLimit", 6) - owner["status"].get("failed", 0) if owner else None
            evictions = 1 if self._is_for_one_eviction else self._replicas[key]
            if "job" in self._may_move and owner and {"backoffLimitPerIndex", "podFailurePolicy"} & {*owner["spec"]}:
                reason = f"{name} belongs to a Job with its own rules of failure, which an eviction could meet."
                yield Hold("A Job", reason, "Let it finish.")
            elif "job" in self._may_move and retries is not None and retries < evictions:
                reason = f"{name} belongs to a Job that evictions could take past its backoffLimit."
                yield Hold("A Job", reason, "Let it finish, or raise its backoffLimit.")

    def _of_replicas(self, pod: KubeObject, name: str) -> Iterator[Hold]:
        key, owner = owner_key(pod), self.owner(pod)
        if key[0] not in OWNERS:
            return
        if is_unready(pod):
            reason = f"{name} is not Ready, so its replacement might never be."
            yield Hold("A pod that is not Ready", reason, "Fix the pod, or delete it.", may_pass=True)
            return
        wanted = owner["spec"].get("replicas", self._replicas[key]) if owner else self._replicas[key]
        spec, app = pod["spec"], " ".join(controller(pod))
        if key[0] == "Job":
            return
        if self.ready[key] > 1:
            # A file may have only some of a ReplicaSet's pods. A StatefulSet's quorum is not worth that doubt.
            whole = wanted if key[0] == "StatefulSet" else min(wanted, self._replicas[key])
            if self.ready[key] < whole:
                reason = f"{name} belongs to the {app}, which has {self.ready[key]} of its {whole} replicas Ready."
                yield Hold("An app that lacks a replica", reason, "Make them all Ready.", may_pass=True)
        elif spec.get("priority", 0) >= _SYSTEM_CRITICAL or spec.get("priorityClassName", "").startswith("system-"):
            reason = f"{name} is system-critical, and has no other Ready replica."
            yield Hold("A system-critical pod", reason, "Give it a second replica.", may_pass=True)
        elif wanted > 1:
            reason = f"{name} is the last Ready replica of the {app}."
            yield Hold("A last Ready replica", reason, "Make another replica Ready.", may_pass=True)
        else:
            reason = f"{name} is the only replica of the {app}."
            advice = "Give it a second replica or, if it may be down while it moves,"
            yield from self._unless_named("single-replica", "A single replica", reason, advice)

    def _of_storage(self, pod: KubeObject, name: str) -> Iterator[Hold]:
        volumes = pod["spec"].get("volumes", ())
        if any("hostPath" in volume for volume in volumes):
            yield Hold("A hostPath", f"{name} uses a hostPath.", "Move the data, and then the pod, by hand.")
        for volume in volumes:
            if "ephemeral" in volume or volume.get("emptyDir", {"medium": "Memory"}).get("medium", "") == "":
                what = "an ephemeral volume" if "ephemeral" in volume else "an emptyDir"
                reason = f"{name} keeps data in {what}."
                yield from self._unless_named("empty-dir", "An emptyDir", reason, "If that data may go,")
                break
        for claim, found, volume in self.claims(pod):
            is_shared = self._users[pod["metadata"]["namespace"], claim] > 1
            if not (found and volume):
                reason = f"{name} uses the claim {claim}, whose volume is unknown."
                remedy = "Bind the claim. In a file, include persistentvolumeclaims and persistentvolumes."
                yield Hold("An unknown volume", reason, remedy)
            elif {"local", "hostPath"} & volume["spec"].keys():
                reason = f"{name} uses the local volume {volume['metadata']['name']}."
                yield Hold("A local volume", reason, "Move its data to storage that other nodes can reach.")
            elif is_shared and _MANY.isdisjoint(found["spec"].get("accessModes", ())):
                reason = f"{name} shares the claim {claim} with another pod, and only one node can mount it."
                yield Hold("A shared volume", reason, "Move those pods together, by hand.")

    def _of_budgets(self, pod: KubeObject, name: str) -> Iterator[Hold]:
        metadata = pod["metadata"]
        budgets = [
            budget
            for budget in self._budgets[metadata["namespace"]]
            if "selector" in budget["spec"] and matches(budget["spec"]["selector"], metadata.get("labels", {}))
        ]
        names = " and ".join(budget["metadata"]["name"] for budget in budgets)
        if len(budgets) > 1:
            reason = f"{name} is under the disruption budgets {names}, and Kubernetes evicts no pod that has two."
            yield Hold("A disruption budget", reason, "Make their selectors distinct.")
        elif budgets and budgets[0]["status"].get("disruptionsAllowed", 0) < 1:
            reason = f"{name} is under the disruption budget {names}, which allows no disruption."
            yield Hold("A disruption budget", reason, "Add a replica, or relax the budget.", may_pass=True)

    def _of_scheduling(self, pod: KubeObject, name: str) -> Iterator[Hold]:
        if self.names_its_node(pod):
            reason = f"{name} has a nodeName in its template, so its replacement would come back."
            yield Hold("A pod that would come back", reason, "Take nodeName out of the template.")
        elif tolerates(pod, UNSCHEDULABLE):
            reason = f"{name} tolerates a cordon, so its replacement could come back."
            yield Hold("A pod that would come back", reason, "Narrow its tolerations.")
        if pod["spec"].get("resourceClaims"):
            reason = f"{name} claims devices, which the rehearsal does not cover."
            yield Hold("A device claim", reason, "Move the pod by hand.")
