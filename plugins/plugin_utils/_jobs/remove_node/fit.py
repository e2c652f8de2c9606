"""Whether the pods of a node that is to go would fit on the others, by the word of a real scheduler."""

from __future__ import annotations

from ....module_utils._kube.holds import owner_key
from ....module_utils._kube.selectors import selects_node
from ....module_utils._kube.snapshot import Snapshot
from ..._placement.cluster import Cluster, Pod
from ..._placement.rehearsal import Rehearsal
from ..._placement.schedulers import Schedulers
from ..._text.names import some


class Leaving:
    def __init__(self, snapshot: Snapshot, name: str) -> None:
        staying = [node for node in snapshot["Node"] if node["metadata"]["name"] != name]
        self._cluster = cluster = Cluster({**snapshot, "Node": staying})

        def loses_its_volume(pod: Pod) -> bool:
            """Such a loss has its own refusal."""
            volumes = (volume["spec"] for *_, volume in cluster.holds.claims(pod.item) if volume)
            reach = (spec["nodeAffinity"].get("required", {}) for spec in volumes if "nodeAffinity" in spec)
            return any(not any(selects_node(each.get("nodeSelectorTerms", []), n) for n in staying) for each in reach)

        #: Those that will be made again, in the order in which a drain evicts them.
        self.pods = [
            pod for pod in cluster.homeless if pod.node == name and owner_key(pod.item)[0] and not loses_its_volume(pod)
        ]

    def misfits(self, schedulers: Schedulers) -> tuple[list[str], list[str]]:
        """Each pod that would stay Pending, with the reason. And what the rehearsal leaves uncertain."""
        cluster = self._cluster
        tied = [pod for pod in self.pods if cluster.holds.names_its_node(pod.item)]
        unknown = [
            p for p in self.pods if p.scheduler not in schedulers.profiles or p.item["spec"].get("resourceClaims")
        ]
        with Rehearsal(cluster, schedulers) as rehearsal:
            cordoned = [node.name for node in cluster.nodes.values() if node.is_resumed]
            rehearsal.arrange({pod: pod.node for pod in cluster.pods}, cordoned)
            verdicts = rehearsal.place([pod for pod in self.pods if pod not in (*tied, *unknown)])
        found = [f"{pod.name}: {verdict.reason}" for pod, verdict in verdicts.items() if not verdict.node]
        found += [f"{pod.name}: its template names this node" for pod in tied]
        warnings = list(schedulers.warnings)
        if unknown:
            names = some([pod.name for pod in unknown])
            warnings.append(
                f"It is unknown whether these pods fit, as they name another scheduler or claim devices: {names}."
            )
        return found, warnings
