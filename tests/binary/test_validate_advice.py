"""Blocking advice is right: a real scheduler, given a stand-in API server, fails exactly the pods that it predicts."""

from __future__ import annotations

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import schema, validate
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate.table import release_for
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version

VERSIONS = os.environ.get("STOWAGE_TEST_VERSIONS", "1.25.3,1.34.3").split(",")
ROOM = {"cpu": "8", "memory": "8Gi", "pods": "500"}


class ApiServer(ThreadingHTTPServer):
    """Two nodes, and one pending pod for each profile. It notes which pods are bound and which are given up."""

    def __init__(self, profiles: list[str]) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.bound: dict[str, bool] = {}
        self.settled = threading.Event()
        nodes = [{"metadata": {"name": name}, "status": {"allocatable": ROOM}} for name in "ab"]
        pods = [
            {
                "metadata": {"name": name, "namespace": "default", "uid": name},
                "spec": {"schedulerName": name, "containers": [{"name": "app"}]},
            }
            for name in profiles
        ]
        self.objects: dict[str, list[Any]] = {"nodes": nodes, "pods": pods}


class Handler(BaseHTTPRequestHandler):
    server: ApiServer

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if "watch=true" in query:
            self.reply(None)
            self.server.settled.wait()
        else:
            items = self.server.objects.get(path.rpartition("/")[2], [])
            self.reply({"metadata": {"resourceVersion": "1"}, "items": items})

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.reply({})
        if found := re.search(r"/pods/([^/]+)/(binding|status)", self.path):
            self.server.bound.setdefault(found[1], found[2] == "binding")
            if len(self.server.bound) == len(self.server.objects["pods"]):
                self.server.settled.set()

    do_PATCH = do_POST

    def reply(self, body: object) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if body is not None:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keep quiet."""


def predicted_and_bound(
    version: str, profiles: list[dict[str, Any]], folder: Path, **client: str
) -> tuple[list[str], dict[str, bool]]:
    """The paths of the blocking advice, and whether each profile's pod was bound."""
    config = {"apiVersion": f"{schema.GROUP}/v1", "kind": schema.KIND, "profiles": profiles}
    source = json.dumps(config | {"clientConnection": {"qps": 1000, "burst": 1000, **client}}).encode()
    (folder / "config.json").write_bytes(source)
    with ApiServer([profile["schedulerName"] for profile in profiles]) as server, (folder / "log").open("w") as log:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        flags = [f"--master=http://127.0.0.1:{server.server_port}", "--leader-elect=false", "--secure-port=0"]
        command = [str(program("kube-scheduler", version)), "--config=config.json", *flags]
        with subprocess.Popen(command, cwd=folder, env={}, stderr=log) as scheduler:
            try:
                settled = server.settled.wait(60)
            finally:
                scheduler.kill()
                server.settled.set()
                server.shutdown()
    assert settled, (folder / "log").read_text()[-3000:]
    verdict = validate(source, Version.parse(version), flags=flags)
    assert verdict.errors == []
    return [finding.path for finding in verdict.advice if finding.blocking], server.bound


@pytest.mark.parametrize("version", VERSIONS)
def test_advice_blocks_exactly_the_profiles_that_fail_their_pods(version: str, tmp_path: Path) -> None:
    profiles: list[dict[str, Any]] = [{"schedulerName": "default-scheduler"}]
    for plugin, points in release_for(Version.parse(version)).plugins.items():
        off = {"disabled": [{"name": plugin}]}
        for group in (["preFilter"], ["preScore"], ["reserve"], ["preFilter", "filter"], ["preScore", "score"]):
            if set(group) <= set(points):
                name = "-".join([plugin, *group]).lower()
                profiles.append({"schedulerName": name, "plugins": dict.fromkeys(group, off)})
    for index, terms in enumerate(([], [{}], [{}, {"matchExpressions": [{"key": "a", "operator": "DoesNotExist"}]}])):
        args = {"addedAffinity": {schema.REQUIRED_AFFINITY: {"nodeSelectorTerms": terms}}}
        profiles.append({"schedulerName": f"terms-{index}", "pluginConfig": [{"name": "NodeAffinity", "args": args}]})

    blocking, bound = predicted_and_bound(version, profiles, tmp_path)

    blocked = {path.partition(".")[0] for path in blocking}
    assert bound == {each["schedulerName"]: f"profiles[{index}]" not in blocked for index, each in enumerate(profiles)}
    assert set(bound.values()) == {True, False}


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("media", ["application/json", "application/json; charset=utf-8", "application/cbor"])
def test_advice_blocks_exactly_the_content_types_that_bind_nothing(version: str, media: str, tmp_path: Path) -> None:
    profiles = [{"schedulerName": "default-scheduler"}]
    blocking, bound = predicted_and_bound(version, profiles, tmp_path, contentType=media)
    assert blocking == ([] if bound["default-scheduler"] else ["clientConnection.contentType"])
