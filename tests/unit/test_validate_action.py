"""validate_scheduler_config through ansible-playbook: one run in check mode, on a host with no working connection."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import MAX_BYTES
from scheduler_cases import HEADER, case

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
TYPE = yaml.safe_load(HEADER)
TASKS: dict[str, dict[str, Any]] = {
    "good": {"path": "most-allocated.yaml"},
    "bad": {"path": "misspelt.yaml"},
    "custom": {"path": "misspelt.yaml", "extra_plugins": "Other, NodeResourceFit"},
    "old": {"path": "v1beta3.yaml", "kube_version": "v1.25.3"},
    "in_files": {"path": "beside.yaml"},
    "vaulted": {"path": "vaulted.yaml"},
    "template_in_file": {"path": "braces.yaml"},
    "strings": {"config": TYPE | {"parallelism": "{{ from_command_line }}", "enableProfiling": "false"}},
    "vaulted_value": {"config": TYPE | {"parallelism": "{{ from_vault }}"}},
    "text": {"config": f"{HEADER}parallelism: '4'"},
    "missing": {"path": "nowhere.yaml"},
    "folder": {"path": "."},
    "huge": {"path": "huge.yaml"},
    "neither": {},
    "both": {"path": "most-allocated.yaml", "config": TYPE},
    "a_list": {"config": [1]},
    "short_version": {"config": TYPE, "kube_version": 1.3},
}


@pytest.fixture(scope="module")
def results(tmp_path_factory: pytest.TempPathFactory) -> dict[str, Any]:
    folder = tmp_path_factory.mktemp("validate")
    (folder / "play/files").mkdir(parents=True)
    files = {
        "most-allocated.yaml": case("fit-most-allocated"),
        "misspelt.yaml": case("plugins-unknown-enabled"),
        "v1beta3.yaml": case("api-v1beta3"),
        "play/files/beside.yaml": case("yaml-utf16"),
        "play/files/misspelt.yaml": case("api-v1-minimal"),  # the working directory comes first
        "vaulted.yaml": case("api-v1-minimal"),
        "braces.yaml": f"{HEADER}parallelism: '{{{{ 6 * 7 }}}}'".encode(),
        "huge.yaml": HEADER.ljust(MAX_BYTES + 1, "#").encode(),
        "password": b"test",
        "ansible.cfg": f"[defaults]\ncollections_path = {ROOT}/collections\nvault_password_file = password\n".encode(),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)

    def run(program: str, *args: str) -> str:
        env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")}
        done = subprocess.run(
            [BIN / program, *args], cwd=folder, env=env, input="", capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run("ansible-vault", "encrypt", "vaulted.yaml")
    (folder / "secret.yml").write_text(run("ansible-vault", "encrypt_string", "8", "--name", "from_vault"))
    tasks: list[dict[str, Any]] = [
        {"stowage.kubeadm.validate_scheduler_config": args, "register": name, "ignore_errors": True}
        for name, args in TASKS.items()
    ]
    everything = "{{ {" + ", ".join(f"'{name}': {name}" for name in TASKS) + "} | to_json }}"
    save = {"copy": {"content": everything, "dest": str(folder / "out.json")}, "check_mode": False}
    tasks.append(save | {"delegate_to": "localhost"})
    host_vars = {"ansible_ssh_executable": "/bin/false"}
    play = {"hosts": "node", "gather_facts": False, "vars": host_vars, "tasks": tasks}
    (folder / "play/play.yml").write_text(yaml.safe_dump([play]))
    run("ansible-playbook", "-i", "node,", "--check", "-e", "from_command_line=4", "-e", "@secret.yml", "play/play.yml")
    return dict(json.loads((folder / "out.json").read_text()))


@pytest.mark.parametrize("name", ["good", "custom", "old", "in_files", "vaulted", "strings", "vaulted_value"])
def test_accepted(results: dict[str, Any], name: str) -> None:
    assert (results[name]["failed"], results[name]["changed"], results[name]["errors"]) == (False, False, [])


def test_advice_is_returned(results: dict[str, Any]) -> None:
    (advice,) = results["good"]["advice"]
    assert (advice["line"], advice["blocking"]) == (11, False)
    assert "will not pack" in advice["message"]


def test_errors_fail_the_task(results: dict[str, Any]) -> None:
    path = "profiles[0].plugins.score.enabled[0].name"
    message = 'there is no plugin "NodeResourceFit". Did you mean NodeResourcesFit?'
    assert results["bad"]["failed"]
    assert results["bad"]["errors"] == [{"path": path, "message": message, "line": 10, "blocking": True}]
    assert results["bad"]["msg"] == f"kube-scheduler 1.34.3 would refuse misspelt.yaml:\n- line 10: {path}: {message}"


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("text", "Remove the quotes"),
        ("template_in_file", "{{ 6 * 7 }}"),
        ("missing", "There is no file"),
        ("folder", "not a regular file"),
        ("huge", "1 MiB"),
        ("neither", "either path or config"),
        ("both", "either path or config"),
        ("a_list", "a mapping"),
        ("short_version", "all three numbers"),
    ],
)
def test_bad_input_fails_and_is_listed_as_an_error(results: dict[str, Any], name: str, complaint: str) -> None:
    assert results[name]["failed"]
    assert complaint in results[name]["errors"][0]["message"]
    assert complaint in results[name]["msg"]
