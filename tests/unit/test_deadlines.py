"""stowage_timeout_factor stretches what waits, and what runs out of time names it."""

import ast
import subprocess
from unittest import mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils import _operations
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import deadlines, gate, system
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import api
from fakes.playbook import ROOT

# These pass their `timeout` on to something that stretches it.
STRETCHING = {"attempt", "run", "_ask", "Api"}


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(deadlines.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(deadlines.time, "sleep", lambda seconds: now.append(now.pop() + seconds))
    return now


@gate.reads
def wait_in_vain():
    system.wait_until_no(lambda: "it is not ready", 10, 1)


def test_a_nodes_wait_is_stretched_for_that_call_alone(clock):
    reply = _operations.perform(wait_in_vain, {"arguments": {}, "surveyed": None, "timeout_factor": 3}, False)
    assert reply["msg"] == "after 30 s (stowage_timeout_factor allows more time), it is not ready"
    assert clock == [30]
    with pytest.raises(StowageError, match="after 10 s"):
        wait_in_vain()


def test_a_programs_time_is_stretched(monkeypatch):
    def hang(argv, timeout, **_):
        raise subprocess.TimeoutExpired(argv, given.append(timeout))

    given = []
    monkeypatch.setattr(subprocess, "run", hang)
    with deadlines.stretched_by(4), pytest.raises(StowageError, match=r"after 20 s \(stowage_timeout_factor"):
        system.run(["sleep"], timeout=5)
    assert given == [20]


def test_the_time_to_reach_the_api_and_for_its_answer_are_stretched(monkeypatch):
    monkeypatch.setattr(api, "credentials", lambda _: {"server": "https://api.invalid"})
    monkeypatch.setattr(api, "tls_context", lambda _: None)
    monkeypatch.setattr(api.http.client, "HTTPSConnection", connection := mock.Mock())
    connection.return_value.getresponse.side_effect = TimeoutError
    with deadlines.stretched_by(4), pytest.raises(api.ApiError, match="no answer"):
        api.Api("/nonexistent", patience=0, timeout=7).get("/x")
    assert connection.call_args.kwargs["timeout"] == 20
    connection.return_value.sock.settimeout.assert_called_with(28)


def unstretched(call):
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    given = [each.value for each in call.keywords if each.arg == "timeout" and name not in STRETCHING]
    given += call.args if name in ("settimeout", "alarm") else []
    return any("stretched(" not in ast.unparse(each) and ast.unparse(each) != "0" for each in given)


def test_no_library_is_given_a_fixed_timeout():
    """The agent runs on with no run to tell it a factor, and the echo only looks at its own deadline each second."""
    found = [
        f"{path.name}: {ast.unparse(node)}"
        for path in ROOT.glob("plugins/**/*.py")
        if path.parent.name != "_agent"
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and unstretched(node)
    ]
    assert found == ["reach.py: link.settimeout(1)"]
