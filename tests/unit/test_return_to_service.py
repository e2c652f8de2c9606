"""A new kubelet deletes a static pod's mirror before it makes the next, so a pod can be absent as well as unready."""

import contextlib
import inspect
from unittest.mock import Mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance import nodes

COMPONENTS = {"etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler"}
READY = {"conditions": [{"type": "Ready", "status": "True"}], "nodeInfo": {"kubeletVersion": "v1.34.3"}}


@pytest.fixture
def finish(monkeypatch, tmp_path):
    def finish(components, is_own=True, stacked=True, down=None):
        api, uncordon, manifest = Mock(), Mock(), tmp_path / "etcd.yaml"
        api.request.return_value = {"metadata": {"labels": {}}, "status": READY}
        api.items.return_value = [
            {"metadata": {"name": f"{name}-one"}, "spec": {"nodeName": "one"}, "status": READY} for name in components
        ]
        if stacked:
            manifest.touch()
        monkeypatch.setattr(nodes.etcd, "MANIFEST", str(manifest))
        monkeypatch.setattr(nodes.etcd, "is_healthy", lambda: stacked and down != "etcd")
        monkeypatch.setattr(nodes.api_server, "is_ready", lambda: down != "the API server")
        monkeypatch.setattr(nodes, "Api", lambda **_: api)
        monkeypatch.setattr(nodes, "lock", Mock(renewed=contextlib.nullcontext))
        monkeypatch.setattr(nodes, "uncordon", uncordon)
        monkeypatch.setattr(nodes, "_RESTART_SECONDS", 0)
        inspect.unwrap(nodes.return_to_service)({}, ["one"], "1.34.3", 0, is_own)
        return [call.args[1] for call in uncordon.call_args_list]

    return finish


@pytest.mark.parametrize("absent", sorted(COMPONENTS))
def test_a_control_plane_node_that_lacks_a_pod_is_not_done(finish, absent):
    with pytest.raises(StowageError, match=f"{absent}-one is missing"):
        finish(COMPONENTS - {absent})


def test_a_node_needs_only_the_pods_that_it_should_run(finish):
    assert finish(COMPONENTS - {"etcd"}, stacked=False) == finish(COMPONENTS) == finish((), is_own=False) == ["one"]


@pytest.mark.parametrize("down", ["etcd", "the API server"])
def test_pods_that_still_show_ready_do_not_hide_a_server_that_is_down(finish, down):
    with pytest.raises(StowageError, match=f"{down} on one is not"):
        finish(COMPONENTS, down=down)
