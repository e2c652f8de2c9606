"""A release's file is under its own name on a node only if it is whole."""

import hashlib

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import payload


@pytest.fixture(params=["by SSH", "by Docker"])
def send(request, monkeypatch, tmp_path):
    monkeypatch.setattr(payload, "PAYLOADS", tmp_path / "opt")
    path = tmp_path / "upload" if request.param == "by SSH" else payload.partial_path("1.34.3", "bin/kubelet")

    def send(content):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        payload.receive("1.34.3", {"bin/kubelet": {"path": str(path), "sha256": hashlib.sha256(b"whole").hexdigest()}})

    return send


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_whole_file_is_installed(send, tmp_path):
    send(b"whole")
    assert files_in(tmp_path) == {"opt/1.34.3/bin/kubelet": b"whole"}


def test_a_damaged_one_leaves_nothing(send, tmp_path):
    with pytest.raises(StowageError, match="bin/kubelet was damaged"):
        send(b"who")
    assert files_in(tmp_path) == {}
