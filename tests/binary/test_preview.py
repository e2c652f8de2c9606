"""preview.yml on a file, with no cluster and no Docker."""

import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from support import runner
from support.kube import eventually

from bench.snapshots import app, node

SAMPLE = runner.ROOT / "docs/sample-cluster.json"
SECRET = "hunter2-s3cret"
NO_DOCKER = {"DOCKER_HOST": "unix:///nonexistent/docker.sock"}


def dump(folder, items):
    (folder / "dump.json").write_text(json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}))
    return str(folder / "dump.json")


def test_the_sample_gives_the_readmes_story(tmp_path):
    run = runner.play("preview", env=NO_DOCKER, stowage_snapshot=str(SAMPLE), preview_html=str(tmp_path / "page.html"))
    preview, consolidation = run.report["preview"], run.report["consolidation"]
    used = {each["profile"]: each["nodes_used"] for each in preview["results"]}
    assert list(used) == ["current", "most-allocated", "pack", "pack-gpu", "pack-resilient", "stock"]
    assert preview["bound"] <= used["pack"] < used["current"] == preview["nodes_in_use"] == 12
    assert [each["pending"] for each in preview["results"]] == [0] * 6
    assert len(consolidation["freed"]) + len(consolidation["kept"]) == 13
    assert {move["from"] for move in consolidation["moves"]} == set(consolidation["freed"])
    story = f"free {len(consolidation['freed'])} nodes by moving {len(consolidation['moves'])} pods"
    assert story in run.summary and story in (runner.ROOT / "README.md").read_text()
    assert "no CPU and no memory" in run.summary
    assert all(name in (tmp_path / "page.html").read_text() for name in consolidation["freed"])
    assert run.changed == 0


def test_a_file_of_nodes_and_pods_works_says_what_it_lacks_and_gives_no_secret_away(tmp_path):
    names = ["w1", "w2", "w3"]
    pods = app("web", names)[1:]
    for pod in pods:
        pod["metadata"]["annotations"] = {"token": SECRET}
        pod["spec"]["containers"][0] |= {"env": [{"name": "KEY", "value": SECRET}], "args": [SECRET]}
    odd = app("odd", ["w3"])[1]
    odd["metadata"]["ownerReferences"][0] |= {"kind": "Thing", "name": "{{ 7 * 7 }}<script>"}
    page = tmp_path / "page.html"
    variables = {"stowage_snapshot": dump(tmp_path, [*map(node, names), *pods, odd]), "preview_html": str(page)}
    run = runner.play("preview", options="--check -vvv", preview_profiles=["pack"], **variables)
    assert len(run.report["consolidation"]["freed"]) == 1
    for said in ("no PodDisruptionBudgets", "no ReplicaSets", "counts as stock", "{{ 7 * 7 }}<script>"):
        assert said in run.summary
    assert run.artifacts["stowage"] == run.report
    assert SECRET not in run.events + json.dumps(run.report) + page.read_text()


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"preview_html": str(SAMPLE)}, "the same file"),
        ({"preview_profiles": ["pak"]}, "'pak' is not a preset"),
    ],
)
def test_a_bad_request_is_refused(variables, words):
    before = SAMPLE.read_bytes()
    assert words in runner.refused("preview", stowage_snapshot=str(SAMPLE), **variables).error
    assert SAMPLE.read_bytes() == before


def processes_in(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if str(folder) in os.readlink(path / "cwd") + (path / "cmdline").read_text():
                found.append((path / "comm").read_text().strip())
        except OSError:
            continue
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_and_no_file_outlives_a_run_that_is_ended(tmp_path, how):
    # A shell makes its background jobs ignore SIGINT, and their children inherit that.
    command = ["env", "--default-signal=INT", "ansible-playbook", runner.ROOT / "playbooks/preview.yml"]
    command += ["-e", f"stowage_snapshot={SAMPLE}"]
    environment = {**os.environ, **runner.environment(), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL) as run:
        eventually(lambda: "kube-scheduler" in processes_in(tmp_path), interval=0.1)
        run.send_signal(how)
    eventually(lambda: not processes_in(tmp_path), 5, 0.1)
    assert list(tmp_path.glob("stowage-lab-*")) == []
