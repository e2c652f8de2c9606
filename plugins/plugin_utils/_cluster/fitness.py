"""Whether the surveyed hosts are the whole, sound control plane of one kubeadm cluster."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ...module_utils._kube.api import ADMIN_CONF
from ...module_utils._scheduler.process import MANIFEST
from ...module_utils._scheduler.survey import NotKubeadm, Survey
from .._run.state import Failure
from .view import View


def _not_kubeadm(host: str, facts: NotKubeadm) -> str:
    if facts["kubelet"]:
        return (
            f"{host} runs a kubelet, but is no control-plane node that kubeadm set up: it has no {ADMIN_CONF}. "
            "A managed control plane (EKS, GKE, AKS) gives no access to its scheduler, and k3s, RKE2 and k0s have "
            "settings of their own for it. If this host is a worker, take it out of the control-plane group."
        )
    return (
        f"{host} was not set up by kubeadm: it has no {ADMIN_CONF}, and no kubelet. Check the inventory. "
        "With a managed control plane (EKS, GKE, AKS) the scheduler is the provider's, and cannot be configured."
    )


def assess(
    surveys: Mapping[str, Survey | NotKubeadm | Failure], must_be_ready: bool = True
) -> tuple[list[View], list[str]]:
    """The hosts that could be surveyed, and every reason why the control plane is not fit to be changed."""
    views, problems, locked_out = list[View](), list[str](), list[str]()
    for host, facts in surveys.items():
        if isinstance(facts, Failure):
            (locked_out if facts.is_locked_out else problems).append(facts.message)
        elif facts["kubeadm"] is True:
            views.append(View(host, facts))
        else:
            problems.append(_not_kubeadm(host, facts))
    problems += [
        *_cluster_problems(views, not problems),
        *(problem for view in views for problem in _node_problems(view, must_be_ready)),
    ]
    # Nodes are told of one holder of the lock a second apart.
    return views, locked_out[:1] or list(dict.fromkeys(problems))


def _node_problems(view: View, must_be_ready: bool) -> Iterator[str]:
    if "api_error" in view.facts:
        yield f"{view.label} cannot use the API server: {view.facts['api_error']}."
    elif view.node not in view.cluster["ready"]:
        yield f"{view.label} is not among the cluster's control-plane nodes: {', '.join(view.cluster['ready'])}."
    elif must_be_ready and not view.cluster["ready"][view.node]:
        yield f"{view.label} is not Ready. See `kubectl describe node {view.node}`."
    if must_be_ready and view.facts["kubelet_state"] in ("inactive", "failed", "activating"):
        yield f"{view.label}: its kubelet is {view.facts['kubelet_state']}. See `journalctl -u kubelet` there."
    for path in view.other_schedulers:
        yield (
            f"{view.label}: {path} is a second scheduler manifest. The kubelet runs every file in that folder, and "
            f"may choose it over {MANIFEST}. Move it elsewhere."
        )


def manifest_problem(view: View) -> str:
    return (
        f"{view.label}: {view.manifest_problem}. Fix it by hand, or put back the last one that Stowage replaced with "
        "scheduler_restore=true."
    )


def _cluster_problems(views: Sequence[View], all_answered: bool) -> Iterator[str]:
    for view in views[1:]:
        if view.authority != views[0].authority:
            yield (
                f"{view.host} and {views[0].host} belong to different clusters: their CAs differ. Check the inventory."
            )
    seen: dict[str, str] = {}
    for view in views:
        if seen.setdefault(view.node, view.host) != view.host:
            yield f"{view.host} and {seen[view.node]} are the same node, {view.node}. List it once."
    informed = next((view for view in views if "cluster" in view.facts), None)
    if not informed:
        return
    missed = [name for name in informed.cluster["ready"] if name not in seen]
    if missed and all_answered:
        nodes = "node" if len(missed) == 1 else "nodes"
        yield (
            f"The inventory leaves out the control-plane {nodes} {', '.join(missed)}. "
            "If one of those took the lease, pods that name a profile would stay Pending. Add every control-plane "
            "node to the inventory, or delete those that are gone with `kubectl delete node`."
        )
    if informed.cluster["configuration"] is None:
        yield "The cluster has no ClusterConfiguration in kube-system/kubeadm-config, so kubeadm does not manage it."
