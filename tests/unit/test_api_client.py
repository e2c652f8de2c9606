"""Which answers the nodes' API client takes as final."""

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube import api as _api


def client(monkeypatch, answers):
    """ANSWERS are the paths that it must ask for, in order, each with its status."""
    monkeypatch.setattr(_api, "credentials", lambda _: {"server": "https://api.invalid"})
    monkeypatch.setattr(_api, "tls_context", lambda _: None)
    monkeypatch.setattr(_api.time, "sleep", lambda _: None)

    def exchange(_self, _method, path, _body):
        expected, status = answers.pop(0)
        assert path == expected
        return status, b'{"message": "said"}'

    monkeypatch.setattr(_api.Api, "_exchange", exchange)
    return _api.Api("/nonexistent")


def test_a_server_that_is_starting_is_asked_again(monkeypatch):
    answers = [("/x", 0), ("/x", 403), ("/readyz", 500), ("/x", 403), ("/readyz", 200), ("/x", 200)]
    assert client(monkeypatch, answers).get("/x") == {"message": "said"}


@pytest.mark.parametrize("answers", [[("/x", 403), ("/readyz", 200), ("/x", 403)], [("/x", 422)]])
def test_the_refusal_of_a_ready_server_stands(monkeypatch, answers):
    status = answers[-1][1]
    with pytest.raises(_api.ApiError, match="GET /x: said") as caught:
        client(monkeypatch, list(answers)).get("/x")
    assert caught.value.status == status
