"""A restart waits before the final manifest unless it can remind the kubelet afterwards."""

import threading
from unittest.mock import Mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import ApiError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.mirrors import REMINDER
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.objects import MIRROR
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import restart
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler.process import Process


class Node:
    def __init__(self, manifest):
        self.manifest, self.hashes, self.refusal = manifest, ["other", "own"], None
        self.marks, self.pauses, self.marked = [], [], threading.Event()

    def items(self, path, **_):
        return [{"metadata": {"name": each, "uid": each, "annotations": {MIRROR: each}}} for each in self.hashes]

    def request(self, method, path, body, **query):
        assert path.endswith("/pods/own")
        if self.refusal:
            raise ApiError(self.refusal, "no")
        if not query:
            assert self.manifest.read_text() == "final"  # Or the kubelet would start the interim pod.
            self.marks.append(body["metadata"]["annotations"][REMINDER])
            self.marked.set()


@pytest.fixture
def node(monkeypatch, tmp_path):
    node = Node(tmp_path / "kube-scheduler.yaml")
    monkeypatch.setattr(restart.scheduler, "MANIFEST", str(node.manifest))
    monkeypatch.setattr(restart.scheduler, "find", lambda: Process(7, [], 0, "/kubepods/podown"))
    monkeypatch.setattr(restart.scheduler, "pod_is_gone", lambda _: True)
    monkeypatch.setattr(restart, "Api", lambda **_: node)
    monkeypatch.setattr(restart, "time", Mock(sleep=node.pauses.append))
    return node


def test_the_mark_is_taken_off_again_even_if_the_scheduler_does_not_start(node, monkeypatch):
    def fail(*_):
        node.marked.wait(30)
        raise StowageError("did not start")

    monkeypatch.setattr(restart, "wait_until_serving", fail)
    with pytest.raises(StowageError, match="did not start"):
        restart.restart(b"interim", b"final", None, 60)
    assert (node.pauses, bool(node.marks[0]), node.marks[-1]) == ([0], True, None)


@pytest.mark.parametrize("obstacle", [{"refusal": 403}, {"refusal": 503}, {"hashes": ["other"]}])
def test_without_a_mirror_that_may_be_marked_it_waits_instead(node, monkeypatch, obstacle):
    vars(node).update(obstacle)
    monkeypatch.setattr(restart, "wait_until_serving", Mock())
    restart.restart(b"interim", b"final", None, 60)
    assert (node.pauses, node.marks, node.manifest.read_text()) == ([restart._RELIST_SECONDS], [], "final")
