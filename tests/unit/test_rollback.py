"""A node's rollback, on files in a temporary folder and with no scheduler."""

import errno
import os

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.files import digest, encoded
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import journal as _journal
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import process as scheduler
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler import rollback as _rollback
from cluster_facts import STOCK_MANIFEST, scheduler_file

STOCK = STOCK_MANIFEST.encode()
WIRED = STOCK.replace(b"    image:", b"    - --config=/c.yaml\n    image:")
OLD, NEW, NEWER = scheduler_file(), scheduler_file("a"), scheduler_file("a", "b")
THEIRS = b"parallelism: 8\n"


@pytest.fixture
def node(tmp_path, monkeypatch):
    manifest, config = tmp_path / "manifest.yaml", tmp_path / "config.yaml"
    monkeypatch.setattr(scheduler, "MANIFEST", str(manifest))
    monkeypatch.setattr(scheduler, "find", lambda: None)
    monkeypatch.setattr(_journal, "FOLDER", tmp_path / "backups")
    manifest.write_bytes(STOCK)
    return manifest, config


def change(files, journal=None):
    journal = journal or {
        "change": "c",
        "before": {},
        "after": {},
        "was_up": False,
        "interim": None,
        "committed": False,
    }
    _journal.note_writes(journal, {str(path): encoded(content) for path, content in files.items()}, None)
    for path, content in files.items():
        path.write_bytes(content)
    _journal.save(journal)
    return journal


def test_a_file_that_we_made_goes_unless_somebody_has_edited_it(node):
    manifest, config = node
    _rollback.roll_back(change({manifest: WIRED, config: NEW}))
    assert (manifest.read_bytes(), config.exists(), _journal.pending()) == (STOCK, False, None)
    journal = change({manifest: WIRED, config: NEW})
    config.write_bytes(NEW + THEIRS)
    assert _rollback.plan_rollback(journal).kept == [str(config)]
    _rollback.roll_back(journal)
    assert (manifest.read_bytes(), config.read_bytes()) == (STOCK, NEW + THEIRS)


def test_an_edit_between_two_runs_of_one_change_is_kept_with_its_mode(node):
    _, config = node
    config.write_bytes(OLD)
    journal = change({config: NEW})
    config.write_bytes(NEW + THEIRS)
    config.chmod(0o640)
    _rollback.roll_back(change({config: NEWER + THEIRS}, journal))
    assert (config.read_bytes(), config.stat().st_mode & 0o777) == (OLD + THEIRS, 0o640)


def test_a_manifest_that_cannot_go_back_keeps_the_file_that_it_mounts(node):
    manifest, config = node
    journal, edited = change({manifest: WIRED, config: NEW}), WIRED.replace(b"/c.yaml", b"/d.yaml")
    manifest.write_bytes(edited)
    assert _rollback.plan_rollback(journal).conflicts == [str(manifest)]
    _rollback.roll_back(journal)
    assert (manifest.read_bytes(), config.read_bytes(), _journal.pending()["change"]) == (edited, NEW, "c")


@pytest.mark.parametrize(("now", "then"), [(NEW, OLD), (OLD, OLD), (NEW + THEIRS, NEW + THEIRS)])
def test_a_journal_that_has_only_digests_is_taken_back_unless_the_file_was_edited(node, now, then):
    _, config = node
    config.write_bytes(OLD)
    journal = change({config: NEW})
    del journal["writes"]
    journal["interim"] = encoded(WIRED)
    assert journal["after"] == {str(config): digest(NEW)}
    config.write_bytes(now)
    _rollback.roll_back(journal)
    assert (config.read_bytes(), bool(_journal.pending())) == (then, then != OLD)


def test_an_old_conflict_does_not_keep_a_later_run_from_going_back(node):
    _, config = node
    config.write_bytes(OLD)
    journal, fixed = change({config: NEW}), NEW.replace(b"Name: a", b"Name: fixed")
    config.write_bytes(fixed)
    _rollback.roll_back(journal)
    _rollback.roll_back(change({config: NEWER}, journal))
    assert config.read_bytes() == fixed


@pytest.mark.parametrize(("was_loaded", "then"), [(True, OLD), (False, NEW)])
def test_under_a_manifest_that_stays_only_a_file_that_worked_goes_back(node, was_loaded, then):
    manifest, config = node
    loading = WIRED.replace(b"/c.yaml", b"/config.yaml")
    manifest.write_bytes(loading if was_loaded else STOCK)
    config.write_bytes(OLD)
    journal = change({manifest: loading.replace(b"  labels:\n", b"  labels:\n    stamp: ours\n"), config: NEW})
    manifest.write_bytes(manifest.read_bytes().replace(b"ours", b"theirs"))
    _rollback.roll_back(journal)
    assert config.read_bytes() == then


def test_a_full_disk_does_not_stop_it(node, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    manifest, config = node
    config.write_bytes(NEWER)
    journal = change({manifest: WIRED, config: OLD})
    monkeypatch.setattr("tempfile.mkstemp", full)
    _rollback.roll_back(journal)
    assert (manifest.read_bytes(), config.read_bytes(), _journal.pending()) == (STOCK, NEWER, None)
