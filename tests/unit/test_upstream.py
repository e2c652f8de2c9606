"""Downloading the official binaries, from a mirror on the loopback."""

from __future__ import annotations

import hashlib
import http.server
import os
import threading
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources import upstream
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version

PROGRAM = b"a program"
KUBEADM = "/release/v1.34.3/bin/linux/arm64/kubeadm"


class Handler(http.server.BaseHTTPRequestHandler):
    server: Mirror

    def do_GET(self) -> None:
        self.server.asked.append(self.path)
        fault = self.server.faults.pop(0) if self.path == KUBEADM and self.server.faults else 200
        body = self.server.checksum.encode() if self.path.endswith(".sha256") else PROGRAM
        if fault != "hang up":
            self.send_response(fault if isinstance(fault, int) else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body[:3] if fault == "cut" else body)

    def log_message(self, format: str, *args: object) -> None:
        """Quiet."""


class Mirror(http.server.HTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.asked: list[str] = []
        self.faults: list[int | str] = []
        self.checksum = hashlib.sha256(PROGRAM).hexdigest()

    def fetch(self, start: str = "http://", end: str = "") -> dict[str, Path]:
        source = upstream.Upstream(f"{start}127.0.0.1:{self.server_port}{end}", lambda _: None)
        return source.payload(Version(1, 34, 3), "aarch64")


@pytest.fixture
def mirror(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Mirror]:
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(upstream, "time", SimpleNamespace(sleep=lambda _: None))
    with Mirror() as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_nodes_architecture_is_fetched_once(mirror: Mirror) -> None:
    mirror.checksum = f"{mirror.checksum.upper()}  kubeadm\r\n"
    files = mirror.fetch()
    assert all(path.read_bytes() == PROGRAM and os.access(path, os.X_OK) for path in files.values())
    assert mirror.fetch(end="/release/") == files
    assert (len(mirror.asked), mirror.asked.count(KUBEADM)) == (6, 1)


def test_passing_faults_are_retried(mirror: Mirror) -> None:
    mirror.faults = [503, "cut", "hang up"]
    assert (mirror.fetch()["bin/kubeadm"].read_bytes(), mirror.asked.count(KUBEADM)) == (PROGRAM, 4)


@pytest.mark.parametrize(("status", "tries", "words"), [(404, 1, "Check kube_version"), (500, 4, "in 4 attempts")])
def test_a_lasting_fault_is_named(mirror: Mirror, status: int, tries: int, words: str) -> None:
    mirror.faults = [status] * 9
    with pytest.raises(StowageError, match=f"{KUBEADM}.*{words}"):
        mirror.fetch()
    assert mirror.asked.count(KUBEADM) == tries


@pytest.mark.parametrize("checksum", ["0" * 64, "", "<html>Log in</html>"])
def test_a_wrong_checksum_caches_nothing(mirror: Mirror, checksum: str) -> None:
    right, mirror.checksum = mirror.checksum, checksum
    with pytest.raises(StowageError, match="does not match its published checksum"):
        mirror.fetch()
    mirror.checksum = right
    mirror.fetch()
    assert mirror.asked.count(KUBEADM) == 2


@pytest.mark.parametrize("start", ["http://me:hunter2@", "http://hunter2@", "me:hunter2@"])
@pytest.mark.parametrize("status", [401, 404, 500])
def test_no_error_shows_the_mirrors_password(mirror: Mirror, start: str, status: int) -> None:
    mirror.faults = [status] * 9
    with pytest.raises(StowageError, match=r"<hidden>@127\.0\.0\.1") as caught:
        mirror.fetch(start)
    assert "hunter2" not in str(caught.value)


def test_no_error_shows_the_mirrors_query(mirror: Mirror) -> None:
    with pytest.raises(StowageError, match=r"127\.0\.0\.1:\d+/\?<hidden>") as caught:
        mirror.fetch("", "/?token=hunter2")
    assert "hunter2" not in str(caught.value)
