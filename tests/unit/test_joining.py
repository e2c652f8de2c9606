"""Joins that an earlier run has left unfinished."""

import contextlib

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import joining, membership


@pytest.fixture
def node(tmp_path, monkeypatch):
    """Returns the arguments of each kubeadm that has run."""
    commands = []
    for name in ("KUBELET_CONF", "_KUBELET_CERTIFICATE", "_FAILURE"):
        monkeypatch.setattr(joining, name, tmp_path / name)
    monkeypatch.setattr(membership, "_PATH", tmp_path / "node.json")
    monkeypatch.setattr(joining, "exclusive", lambda _: contextlib.nullcontext())
    monkeypatch.setattr(joining, "begin", lambda _: [])
    monkeypatch.setattr(joining, "run", lambda _: "")
    monkeypatch.setattr(joining, "kubeadm", lambda arguments, _: commands.append(arguments))
    return commands


def request(tmp_path):
    return "config", {"path": str(tmp_path / "discovery"), "content": ""}, {}


@pytest.mark.parametrize(("has_certificate", "skipped"), [(True, ["--skip-phases=kubelet-start"]), (False, [])])
def test_a_kubelet_with_no_certificate_is_given_a_token_again(node, tmp_path, has_certificate, skipped):
    joining.KUBELET_CONF.touch()
    if has_certificate:
        joining._KUBELET_CERTIFICATE.touch()
    joining.join(*request(tmp_path))
    assert node == [["join", *skipped]]


def test_a_resumed_join_keeps_etcds_turn_to_its_end(node, tmp_path, monkeypatch):
    """Its member votes already, and kubeadm is yet to write its manifest again."""
    membership.update({"state": membership.JOINING})
    monkeypatch.setattr(joining, "detached", lambda held, work: None)
    monkeypatch.setattr(joining, "is_held", lambda _: True)
    monkeypatch.setattr(joining, "_etcd_is_whole", lambda: True)
    joining.join_etcd(*request(tmp_path))
    assert membership.state() == membership.MEMBER


def test_any_failure_of_a_detached_join_is_told(node, tmp_path, monkeypatch):
    monkeypatch.setattr(joining, "detached", lambda held, work: work())
    monkeypatch.setattr(joining, "is_held", lambda _: False)
    monkeypatch.setattr(joining, "kubeadm", lambda *_: {}["odd"])
    with pytest.raises(StowageError, match="odd"):
        joining.join_etcd(*request(tmp_path))
