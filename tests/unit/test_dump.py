"""Reading a file that kubectl wrote."""

from __future__ import annotations

import json
import traceback
from pathlib import Path

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.snapshot import copy_of
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement import dump

SECRET = "hunter2"
Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


def thing(kind, name, api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name, **fields.pop("metadata", {})}, **fields}


def node(name="n1", **metadata):
    return thing("Node", name, metadata=metadata, status={"allocatable": {"cpu": "8"}})


def pod(name="p1", on="n1", **metadata):
    container = {
        "name": "app",
        "env": [{"name": "KEY", "value": SECRET}],
        "args": [SECRET, "é😀"],
        "command": [SECRET],
        "readinessProbe": {"httpGet": {"httpHeaders": [{"name": "Authorization", "value": SECRET}]}},
    }
    volumes = [{"name": "a", "hostPath": {"path": SECRET}}, {"name": "b", "csi": {"volumeAttributes": {"k": SECRET}}}]
    metadata = {"namespace": "shop", "annotations": {"key": SECRET, "karpenter.sh/do-not-disrupt": SECRET}, **metadata}
    return thing("Pod", name, metadata=metadata, spec={"nodeName": on, "containers": [container], "volumes": volumes})


def listed(*items):
    return {"apiVersion": "v1", "items": list(items), "kind": "List", "metadata": {"resourceVersion": ""}}


def typed(*items, **metadata):
    bare = [{key: item[key] for key in item if key not in ("apiVersion", "kind")} for item in items]
    return {
        "kind": f"{items[0]['kind']}List",
        "apiVersion": items[0]["apiVersion"],
        "metadata": metadata,
        "items": bare,
    }


def as_json(*documents):
    return "".join(json.dumps(each, indent=4, ensure_ascii=False) + "\n" for each in documents)


def as_compact_json(*documents):
    return "".join(json.dumps(each, separators=(",", ":")) for each in documents)


def as_yaml(*documents):
    return yaml.dump_all(documents, Dumper=Dumper)


def as_appended_yaml(*documents):
    return "".join(map(as_yaml, documents))


def as_flow_yaml(*documents):
    return yaml.dump_all(documents, Dumper=Dumper, default_flow_style=True)


every_format = pytest.mark.parametrize("write", [as_json, as_compact_json, as_yaml, as_appended_yaml, as_flow_yaml])
both_formats = pytest.mark.parametrize("write", [as_json, as_yaml])
NODES, PODS = [node("n1"), node("n2")], [pod("p1"), pod("p2"), pod("p3", "n2")]
WHOLE = {"Node": [copy_of("Node", each) for each in NODES], "Pod": [copy_of("Pod", each) for each in PODS]}
LAYOUTS = {
    "list": [listed(*NODES, *PODS)],
    "two lists": [listed(*NODES), listed(), listed(*PODS)],
    "typed lists": [typed(*NODES), typed(*PODS)],
    "pages": [typed(*NODES), typed(*PODS[:2], **{"continue": "x"}), typed(*PODS[2:])],
    "objects": [*NODES, *PODS],
    "twice": [listed(*NODES, *PODS), listed(*NODES), *PODS],
}
every_layout = pytest.mark.parametrize("documents", LAYOUTS.values(), ids=LAYOUTS)


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "cluster.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return dump.read_dump(path)

    return read


@pytest.fixture
def refusal(read):
    def refusal(content):
        with pytest.raises(StowageError, match=r"cluster\.txt") as caught:
            read(content)
        assert SECRET not in "".join(traceback.format_exception(caught.value, limit=0))
        return str(caught.value)

    return refusal


@pytest.fixture
def limits(monkeypatch):
    """Exactly what NODES and PODS need."""
    monkeypatch.setattr(dump, "MAX_NODES", 2)
    monkeypatch.setattr(dump, "MAX_PODS", 3)


def test_the_sample_that_ships():
    snapshot = dump.read_dump(Path(__file__).parents[2] / "docs/sample-cluster.json")
    assert len(snapshot["Node"]) == 13
    assert {"Pod", "ReplicaSet", "PodDisruptionBudget", "PersistentVolume"} <= snapshot.keys()


@every_format
@every_layout
def test_every_form_gives_the_same(read, limits, write, documents):
    assert read(write(*documents)) == WHOLE


@pytest.mark.parametrize("document", [[*NODES, *PODS], [typed(*NODES), listed(*PODS)], {"items": [*NODES, *PODS]}])
def test_what_jq_makes(read, document):
    assert read(as_json(document)) == WHOLE


@both_formats
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_files_from_windows_even_when_joined(read, write, encoding):
    text = "".join("\ufeff" + write(listed(*items)).replace("\n", "\r\n") for items in (NODES, PODS))
    assert read(text.encode(encoding)) == WHOLE


@every_format
@pytest.mark.parametrize("size", [16, 17, 101])
def test_chunks_may_end_anywhere(read, monkeypatch, write, size):
    monkeypatch.setattr(dump, "_CHUNK", size)
    assert read(write({"count": 10**40, **listed(*NODES)}, {"count": None, **listed(*PODS)})) == WHOLE


@both_formats
@pytest.mark.parametrize("size", [100, 10_000])
def test_logs_in_a_cluster_info_dump_are_skipped(read, refusal, monkeypatch, write, size):
    monkeypatch.setattr(dump, "_CHUNK", size)
    start, end = (f"==== {word} logs for container app of pod shop/p1 ====\n" for word in ("START", "END"))
    text = write(typed(*NODES)) + write(typed(*PODS[:2])) + start + write(pod("logged")) + SECRET
    assert read(text + end + start + end + write(typed(*PODS[2:]))) == WHOLE
    assert "cut short" in refusal(text)


@both_formats
def test_the_later_copy_wins_and_namespaces_differ(read, write):
    pods = read(write(listed(*NODES, pod(on="n1"), pod(namespace="other"), pod(on="n2"))))["Pod"]
    assert [(each["metadata"]["namespace"], each["spec"]["nodeName"]) for each in pods] == [
        ("shop", "n2"),
        ("other", "n1"),
    ]


@every_format
def test_other_kinds_and_namesakes_are_ignored(read, limits, write):
    others = [
        thing("Secret", "s", data={"key": SECRET}),
        thing("Service", "s", "serving.knative.dev/v1"),
        thing("Job", "j", "batch.volcano.sh/v1alpha1"),
        thing("Node", "n3", "longhorn.io/v1beta2"),
    ]
    assert read(write(listed(*NODES, *PODS, *others), *others, typed(others[1], others[1]))) == WHOLE


@every_format
def test_no_secret_is_kept(read, write):
    csi = {"driver": "d", "volumeHandle": SECRET, "volumeAttributes": {"key": SECRET}}
    volumes = [
        thing("PersistentVolume", key, spec={key: it}) for key, it in [("csi", csi), ("hostPath", {"path": SECRET})]
    ]
    owner = thing("ReplicaSet", "r", "apps/v1", spec={"template": pod()})
    snapshot = read(write(listed(node(annotations={"key": SECRET}), pod(), owner, *volumes)))
    assert snapshot.keys() == {"Node", "Pod", "ReplicaSet", "PersistentVolume"}
    assert SECRET not in repr(snapshot)


def test_yaml_scalars_aliases_and_merges(read):
    text = """---
kind: Node
metadata:
  name: n1
  creationTimestamp: 2024-01-01T00:00:00Z
  labels: &labels {day: 2024-01-01, time: 12:30, on: =, odd: 0x_, tagged: !!str 1, bare: }
---
kind: Pod
metadata: {name: p, labels: {day: mine, <<: *labels}}
spec: {priority: 5, hostNetwork: true, containers: [{resources: {requests: {cpu: 0.5}}}]}
---
"""
    (first,), (second,) = read(text).values()
    labels = {"day": "2024-01-01", "time": "12:30", "on": "=", "odd": "0x_", "tagged": "1", "bare": ""}
    assert first["metadata"]["creationTimestamp"] == "2024-01-01T00:00:00Z"
    assert first["metadata"]["labels"] == labels
    assert second["metadata"]["labels"] == {**labels, "day": "mine"}
    containers = [{"resources": {"requests": {"cpu": "0.5"}}}]
    assert second["spec"] == {"priority": 5, "hostNetwork": True, "containers": containers}


def test_some_pods_may_lack_their_node(read):
    assert len(read(as_json(listed(node(), pod("a"), pod("b", "gone"), pod("c", None))))["Pod"]) == 3


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), ("", "is a folder")])
def test_what_is_not_a_file(tmp_path, name, cause):
    with pytest.raises(StowageError, match=f"{tmp_path / name}.*{cause}"):
        dump.read_dump(tmp_path / name)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))
REFUSED = [
    ("", "is empty"),
    ("\ufeff \r\n", "is empty"),
    (f"NAME   STATUS\n{SECRET}   Ready\n", "is a table"),
    ("NAMESPACE   NAME   READY\n", "is a table"),
    (f"error {SECRET}\n", "other than Kubernetes objects"),
    (f"? [{SECRET}]\n: 1\n", "other than Kubernetes objects"),
    (b"\x1f\x8b\x08\x00", "not valid YAML"),
    (f"a: 1\nb: {SECRET}: 2\n", "not valid YAML (line 2)"),
    (f'{{"a": 1,\n"b": {SECRET}, "c": 1}}', "not valid JSON (line 2)"),
    ('{"a": ' + "1" * 5000 + "}", "not valid JSON"),
    (as_json(listed(*NODES)) + as_yaml(listed(*PODS)), "not valid JSON"),
    (as_json(listed(*NODES)), "has no pods"),
    (as_json(listed(*PODS)), "has no nodes"),
    (as_json(listed()), "no nodes and no pods"),
    (as_json(listed(node("other"), *PODS)), "none of the nodes that its pods are bound to, such as n1"),
    (as_json(typed(*NODES), typed(*PODS, **{"continue": SECRET})), "last page of its PodList"),
    (as_json(listed(SECRET)), "not a mapping"),
    (as_json(listed({"kind": [SECRET]})), "no kind"),
    (as_json(listed({"metadata": {}}, node())), "no kind"),
    (as_json({"kind": "List", "items": SECRET}), "items is not a list"),
    (as_yaml(listed(*NODES)).partition("kind: List")[0] + as_yaml(listed(*PODS)), "cut short"),
    ('{"a":' * 100_000, "nested"),
    ("a: " + "[" * 995 + "]" * 995, "nested"),
    (BOMB, "aliases expand"),
    (f"a: &{SECRET} [*{SECRET}]", "alias in line 1"),
]


@pytest.mark.parametrize(("content", "cause"), REFUSED, ids=[cause for _, cause in REFUSED])
def test_refusals_give_the_cause_and_a_remedy(refusal, content, cause):
    message = refusal(content)
    assert cause in message
    assert "kubectl get" in message


@both_formats
@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (pod(labels=[SECRET]), "Pod p1, metadata.labels is not a mapping"),
        (pod(labels={"a": {"b": SECRET}}), "Pod p1, metadata.labels.a is not text"),
        (pod(name={"a": SECRET}), "Pod that has no name, metadata.name is not text"),
        (thing("Pod", "p"), "Pod p, spec is missing"),
        (thing("Node", "n", status={"allocatable": {"cpu": SECRET}}), "status.allocatable.cpu is not a quantity"),
        (thing("Node", "n", status={"allocatable": {"cpu": "1" * 5000}}), "status.allocatable.cpu is not a quantity"),
        (node(annotations={"stowage.kubeadm/consolidated": "{}"}, managedFields=[SECRET]), "Node n1"),
        (node(annotations={"stowage.kubeadm/consolidated": json.dumps({"format_version": SECRET})}), "Node n1"),
    ],
)
def test_misshapen_fields(refusal, write, item, cause):
    assert cause in refusal(write(listed(*NODES, item, *PODS)))


@pytest.mark.parametrize("write", [as_json, as_compact_json, as_yaml])
def test_a_list_that_is_cut_anywhere_is_refused(refusal, write):
    first, text = write(listed(*NODES)), write(listed(pod()))
    for end in range(1, text.rindex("List") + len("List"), 3):
        assert "cut short" in refusal(first + text[:end]), text[:end]


@every_format
@every_layout
@pytest.mark.parametrize(("limit", "cause"), [("MAX_NODES", "limit of 1 nodes"), ("MAX_PODS", "limit of 2 pods")])
def test_a_file_past_a_limit_is_not_parsed(refusal, limits, monkeypatch, write, documents, limit, cause):
    monkeypatch.setattr(dump, limit, getattr(dump, limit) - 1)
    monkeypatch.delattr(dump, "_objects")
    assert cause in refusal(write(*documents))


def test_a_limit_holds_in_an_unusual_layout(refusal, limits):
    items = [dict(reversed(each.items())) for each in (*NODES, *PODS, pod("p4"))]
    assert "limit of 3 pods" in refusal(as_json(listed(*items)))


def test_the_limit_of_bytes(refusal, monkeypatch):
    monkeypatch.setattr(dump, "MAX_BYTES", 100)
    assert "larger than the limit" in refusal(as_json(listed(*NODES, *PODS)))


@every_format
def test_references_templates_and_annotations_do_not_count(read, limits, write):
    owners = [{"apiVersion": "v1", "kind": "Node", "name": "n3"}]
    notes = {"json": as_compact_json(pod("x"), node("x")), "yaml": as_yaml(pod("y"), node("y"))}
    event = thing("Event", "e", involvedObject={"apiVersion": "v1", "kind": "Pod", "name": "z"})
    template = {"metadata": {"labels": {"name": "t"}}, "spec": pod()["spec"]}
    pods = [pod(name, ownerReferences=owners, annotations=notes) for name in "abc"]
    owner = thing("ReplicaSet", "r", "apps/v1", spec={"template": template})
    assert len(read(write(listed(*NODES, *pods, event), typed(owner)))["Pod"]) == 3


def test_a_manifest_in_a_block_of_text_does_not_count(read, limits):
    manifests = "".join(f"        {line}\n" for line in as_yaml(node("x"), listed(pod("x"))).splitlines())
    text = as_yaml(listed(node("n1", annotations={"a": "HERE"}), node("n2"), *PODS))
    assert read(text.replace("HERE\n", "|\n" + manifests)) == WHOLE
