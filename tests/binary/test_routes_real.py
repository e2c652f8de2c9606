"""Routes' policies on real API servers."""

import functools

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.policies import GROUP, Policies, rendered
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.routes import ROUTED, name_of, next_scheduler
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.policy_flags import flags_for
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.routes import read_entries
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement import lab
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from support.kube import eventually

DEFAULT = "default-scheduler"
ODD = "it's\" + object.metadata.name + '\\n {{ 6 * 7 }} \N{PACKAGE}"
NAMESPACES = {"shop": {}, "lab": {"team": "a"}, "other": {}}
ROUTES = read_entries(
    [
        {"schedulerName": "packer", "namespaces": ["shop"]},
        {
            "schedulerName": ODD,
            "namespaceSelector": {"matchLabels": {"team": "a"}},
            "podSelector": {"matchLabels": {"app": "job"}},
        },
        {"schedulerName": "wide", "namespaceSelector": {}, "podSelector": {"matchLabels": {"app": "wide"}}},
    ]
).present


class WithFlags(lab.Lab):
    def __init__(self, version, flags):
        super().__init__(version)
        self._flags = [f"--{flag}={','.join(f'{name}=true' for name in names)}" for flag, names in flags.items()]

    def start(self, name, *flags):
        return super().start(name, *flags, *(self._flags if name == "kube-apiserver" else ()))


def admitted(api, namespace, metadata=None, **spec):
    """Its variable is set twice, as in many charts. A policy that applies a configuration fails on that."""
    container = {"name": "app", "image": "app", "env": [{"name": "A", "value": "1"}] * 2}
    body = {"metadata": {"name": "pod", **(metadata or {})}, "spec": {"containers": [container], **spec}}
    return api.request("POST", f"/api/v1/namespaces/{namespace}/pods", body, dryRun="All")


def scheduler(api, namespace, metadata=None, **spec):
    return admitted(api, namespace, metadata, **spec)["spec"]["schedulerName"]


@pytest.mark.parametrize(
    "version",
    [pytest.param("1.32.3", marks=pytest.mark.long), pytest.param("1.33.4", marks=pytest.mark.long), "1.34.3"],
)
def test_a_route_catches_what_it_should_and_no_more(version):
    with WithFlags(Version.parse(version), flags_for(Version(1, 32, 0))) as running:
        api, wanted = running.api, {name_of(route): rendered(route) for route in ROUTES}
        for name, labels in NAMESPACES.items():
            api.create("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
        policies, get = Policies(api), functools.partial(scheduler, api)
        policies.change(wanted)
        assert policies.load() == wanted
        eventually(lambda: get("other", {"labels": {"app": "wide"}}) == "wide", 20)

        cases = [("shop", "web", "packer"), ("lab", "job", ODD), ("lab", "web", DEFAULT), ("other", "job", DEFAULT)]
        for namespace, app, profile in [*cases, ("kube-system", "wide", DEFAULT)]:
            pod = admitted(api, namespace, {"labels": {"app": app}})
            labels = api.get(f"/api/v1/namespaces/{namespace}")["metadata"]["labels"]
            assert pod["spec"]["schedulerName"] == profile == next_scheduler(pod, ROUTES, labels)
            assert next_scheduler(pod, [], labels) == DEFAULT
        assert admitted(api, "shop", {"annotations": {"a": "b"}})["metadata"]["annotations"] == {
            "a": "b",
            ROUTED: "packer",
        }
        assert get("shop", schedulerName=DEFAULT) == "packer"
        assert get("shop", schedulerName="mine") == "mine"
        assert get("shop", {"annotations": {"kubernetes.io/config.mirror": "x"}}, nodeName="cp") == DEFAULT
        assert get("shop", {"labels": {"stowage.kubeadm/probe": "run"}}) == DEFAULT
        owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "1"}
        assert get("shop", {"ownerReferences": [owner]}) == DEFAULT

        name = name_of(ROUTES[0])
        failing = {"expression": "[JSONPatch{op: 'add', path: '/spec/schedulerName', value: string(1 / 0)}]"}
        broken = {**wanted[name]["policy"], "mutations": [{"patchType": "JSONPatch", "jsonPatch": failing}]}
        policies.change({name: {**wanted[name], "policy": broken}})
        eventually(lambda: get("shop") == DEFAULT, 20)

        policies.change(dict.fromkeys(wanted))
        for plural in ("mutatingadmissionpolicies", "mutatingadmissionpolicybindings"):
            assert not list(api.items(f"/apis/{GROUP}/{policies.version}/{plural}"))


@pytest.mark.long
def test_the_gate_without_its_api_stops_the_server():
    """That is what an upgrade to 1.34 would make of one that has only the flags which 1.33 needs."""
    flags = {"feature-gates": ["MutatingAdmissionPolicy"], "runtime-config": [f"{GROUP}/v1alpha1"]}
    with pytest.raises(StowageError, match="not yet ready to handle request"), WithFlags(Version(1, 34, 3), flags):
        pass
