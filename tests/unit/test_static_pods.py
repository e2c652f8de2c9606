"""Which mirror pods are annotated while kubeadm upgrades a node."""

from unittest.mock import Mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.objects import MIRROR
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance import static_pods


class Node:
    def __init__(self, folder):
        self.manifest, self.uid, self.marks = folder / "kube-scheduler.yaml", "old", []
        self.manifest.write_text("old")
        self.api = Mock(get=self._get, request=self._request)
        self.reminder = static_pods.Reminder("kube-scheduler", "one")
        self.step()

    def _get(self, path):
        assert path.endswith("/kube-system/pods/kube-scheduler-one")
        return self.uid and {"metadata": {"uid": self.uid, "annotations": {MIRROR: "hash"}}}

    def _request(self, method, path, body):
        assert (method, body["metadata"]["uid"]) == ("PATCH", "old")
        self.marks.append(body["metadata"]["annotations"][static_pods.REMINDER])

    def step(self):
        self.reminder.step(self.api)


@pytest.fixture
def node(monkeypatch, tmp_path):
    monkeypatch.setattr(static_pods, "MANIFESTS", tmp_path)
    return Node(tmp_path)


def test_a_pod_that_kubeadm_leaves_alone_is_not_touched(node):
    node.step()
    node.reminder.tidy(node.api)
    assert node.marks == []


def test_only_the_old_mirror_is_marked(node):
    node.manifest.write_text("new")
    for node.uid in ("old", "old", None, "new"):
        node.step()
    node.reminder.tidy(node.api)
    assert len(set(filter(None, node.marks))) == len(node.marks) == 2


def test_a_mirror_that_outlives_a_rollback_loses_its_mark(node):
    for content in ("new", "old"):
        node.manifest.write_text(content)
        node.step()
    node.reminder.tidy(node.api)
    assert list(map(bool, node.marks)) == [True, False]
