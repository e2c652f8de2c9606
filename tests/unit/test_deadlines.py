"""stowage_timeout_factor stretches what waits, and what runs out of time names it."""

import ast
import subprocess

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils import _operations
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import deadlines, gate, system
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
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
