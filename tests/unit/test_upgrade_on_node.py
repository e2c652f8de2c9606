"""What a node keeps through several tries of an upgrade, and how it knows that its new kubelet runs."""

import itertools
import time
from unittest import mock

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._host import readiness
from ansible_collections.stowage.kubeadm.plugins.module_utils._maintenance import progress, upgrade


def test_the_first_backup_of_an_unfinished_upgrade_outlasts_its_retries(monkeypatch, tmp_path):
    def kept_after(name, first):
        upgrade.back_up(name, False, {"version": "1.35.0", "first_backup": first})
        return "".join(sorted(path.name for path in (tmp_path / "backups").iterdir()))

    monkeypatch.setattr(upgrade, "STATE", tmp_path)
    monkeypatch.setattr(upgrade, "BACKUPS", tmp_path / "backups")
    monkeypatch.setattr(upgrade, "tarfile", mock.MagicMock())
    monkeypatch.setattr(progress, "_RECORD", tmp_path / "upgrade.json")
    assert [kept_after(name, "a") for name in "abcde"][-1] == "acde"
    assert kept_after("f", "f") == "def"


@pytest.fixture
def wait(monkeypatch):
    def wait(pids, renews_until):
        def lease(_):
            stamp = time.strftime("%Y-%m-%dT%H:%M:%S.000000Z", time.gmtime(min(now[0], renews_until)))
            return {"spec": {"renewTime": stamp}}

        now = [1000]
        with monkeypatch.context() as patch:
            for clock in ("time", "monotonic"):
                patch.setattr(time, clock, lambda: now[0])
            patch.setattr(time, "sleep", lambda seconds: now.append(now.pop() + seconds))
            patch.setattr(readiness, "Api", lambda *_, **__: mock.Mock(get=lease))
            patch.setattr(readiness.kubelet, "pid", lambda: str(next(pids)))
            readiness.wait_for_kubelet("one", 60)
        return now[0] - 1000

    return wait


def test_a_kubelet_that_lasts_and_reports_is_up(wait):
    assert wait(itertools.repeat(7), 2000) == 5


@pytest.mark.parametrize(
    ("pids", "renews_until"),
    [(itertools.repeat(7), 999), (itertools.repeat(0), 2000), (itertools.count(1), 2000)],
    ids=["silent", "stopped", "crashing"],
)
def test_one_that_does_not_fails_the_wait(wait, pids, renews_until):
    with pytest.raises(StowageError, match="does not stay up"):
        wait(pids, renews_until)
