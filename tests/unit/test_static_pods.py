"""Which mirror pods are annotated while kubeadm upgrades a node."""

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import ApiError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.mirrors import REMINDER
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.objects import MIRROR
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance import static_pods


class Server:
    """It has the scheduler's mirror alone."""

    def __init__(self):
        self.uid, self.marks, self.refused = "old", [], 0

    def get(self, path):
        metadata = {"name": "kube-scheduler-one", "uid": self.uid, "annotations": {MIRROR: "hash"}}
        return {"metadata": metadata} if path.endswith("/kube-system/pods/kube-scheduler-one") else None

    def request(self, method, path, body):
        assert (method, bool(self.get(path))) == ("PATCH", True)
        if body["metadata"]["uid"] != self.uid:
            self.refused += 1
            raise ApiError(422, "the uid cannot change")
        self.marks.append(body["metadata"]["annotations"][REMINDER])


@pytest.fixture
def upgrade(monkeypatch, tmp_path):
    def upgrade(*moments):
        """Each moment is the manifest's content and the mirror's uid."""
        server, manifest = Server(), tmp_path / "kube-scheduler.yaml"
        monkeypatch.setattr(static_pods, "MANIFESTS", tmp_path)
        monkeypatch.setattr(static_pods, "Api", lambda **_: server)
        manifest.write_text("old")
        watcher = static_pods.Watcher("one")
        for content, server.uid in moments:
            manifest.write_text(content)
            watcher.step()
        watcher.tidy()
        return server

    return upgrade


def test_a_pod_that_kubeadm_leaves_alone_is_not_touched(upgrade):
    assert upgrade(("old", "old"), ("old", "old")).marks == []


def test_only_the_old_mirror_is_marked(upgrade):
    server = upgrade(("old", "old"), *[("new", "old")] * 2, *[("new", "new")] * 3)
    assert (len(set(filter(None, server.marks))), len(server.marks), server.refused) == (2, 2, 1)
    assert upgrade(("new", "new"), ("new", "new")).marks == []


def test_a_mirror_that_outlives_a_rollback_loses_its_mark(upgrade):
    assert list(map(bool, upgrade(("old", "old"), ("new", "old"), ("old", "old")).marks)) == [True, False]
