"""A scheduler that started before its API server may be ready only some seconds after its node has joined."""

import time
from unittest.mock import Mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import survey
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler.process import Process


@pytest.mark.parametrize(("age", "is_healthy"), [(20, True), (3600, False)])
def test_only_a_scheduler_that_has_just_started_is_waited_for(monkeypatch, age, is_healthy):
    monkeypatch.setattr(survey.scheduler, "find", lambda: Process(7, [], time.time() - age, ""))
    monkeypatch.setattr(survey.scheduler, "is_healthy", Mock(side_effect=[False, False, True]))
    monkeypatch.setattr(survey.scheduler, "loaded", lambda _: None)
    monkeypatch.setattr(survey, "attempt", lambda *_, **__: (0, "Kubernetes v1.34.3", ""))
    assert survey._process()["healthy"] is is_healthy


def test_one_that_exits_meanwhile_is_not_waited_for_and_is_down(monkeypatch):
    monkeypatch.setattr(survey.scheduler, "find", Mock(side_effect=[Process(7, [], time.time(), ""), None]))
    monkeypatch.setattr(survey.scheduler, "is_healthy", lambda _: False)
    assert survey._process() is None
