"""The command from its wheel, where it needs no cluster."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest
import yaml
from scheduler_cases import case
from support import runner
from support.command import Command
from support.project import BRACES, vaulted

VERBS = "up down list stop start load service logs validate status plan apply preview consolidate upgrade remove-node"


@pytest.fixture
def stowage(tmp_path):
    (tmp_path / "good.yaml").write_bytes(case("api-v1-minimal"))
    return Command("wheel", tmp_path)


def test_it_has_the_collections_version_and_requirements(stowage):
    assert (
        stowage("--version").stdout
        == f"stowage {yaml.safe_load((runner.ROOT / 'galaxy.yml').read_text())['version']}\n"
    )
    needs = tomllib.loads((runner.ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set((runner.ROOT / "requirements.txt").read_text().split()) < set(needs)


def test_each_verb_has_help_with_examples_and_is_completed(stowage):
    for verb in VERBS.split():
        assert re.search(rf"Examples:\n +.*stowage {verb}", stowage(verb, "--help").stdout)
    script = 'eval "$(stowage completion bash)"; COMP_WORDS=(stowage up --wo) COMP_CWORD=2; _stowage_completion stowage'
    env = stowage.env | {"PATH": f"{Path(stowage.program).parent}:{stowage.env['PATH']}"}
    assert subprocess.check_output(["bash", "-c", f"{script}; echo $COMPREPLY"], env=env, text=True) == "--workers\n"
    stowage("apply", "--profile", "pack", code=2)
    assert "no inventory ''" in stowage("down", "-i", "", code=2).stderr


def test_an_error_is_said_once_in_twelve_lines_and_whole_in_the_log(stowage):
    fields = "".join(f"unknown{number}: 1\n" for number in range(15))
    (stowage.folder / "bad.yaml").write_bytes(case("api-v1-minimal") + fields.encode())
    error = stowage("validate", "bad.yaml", code=1).stderr.partition("Error: ")[2]
    assert len(error.splitlines()) == 12 and error.count("unknown0") == 1 and "unknown12" not in error
    log = Path(error.rpartition("The full log is in ")[2].strip())
    assert log.read_text().count("unknown12") == 1 and log.stat().st_mode & 0o077 == 0


def test_arguments_stay_text(stowage):
    (stowage.folder / "good.yaml").rename(stowage.folder / f"a b {BRACES}")
    report = stowage.report("validate", f"a b {BRACES}", "--kube-version", "1.30.3")
    assert (report["kube_version"], report["failed"]) == ("1.30.3", False)


def test_the_vaults_password_is_asked_for_and_not_logged(stowage):
    (stowage.folder / "vars.yml").write_text(f"kube_version: {vaulted('1.31.4', b'open sesame')}\n")
    argv = ("validate", "good.yaml", "-e", "@vars.yml")
    seen = stowage.on_terminal(*argv, "-J", "-v", dialogue=[("The vault password: ", "open sesame\n")])
    assert "1.31.4 accepts" in seen and "PLAY RECAP" in seen and "sesame" not in seen


def test_the_users_settings_count_but_name_no_inventory(stowage):
    (stowage.folder / "password").write_text("test")
    (stowage.folder / "vars.yml").write_text(f"cluster_name: {vaulted('test-nowhere')}\n")
    (stowage.folder / "prod.ini").write_text("[kube_control_plane]\nprod ansible_ssh_executable=false\n")
    (stowage.folder / "ansible.cfg").write_text("[defaults]\ninventory = prod.ini\nvault_password_file = password\n")
    report = stowage.report("status", "-e", "@vars.yml", code=1)
    assert 'no local container cluster "test-nowhere"' in report["errors"][0]


def test_host_keys_are_checked_and_a_nameless_cluster_is_not_called_stowage(stowage):
    (stowage.folder / "ssh").write_text('#!/bin/sh\necho "$@" >> "$0.log"\nexit 255\n')
    (stowage.folder / "ssh").chmod(0o755)
    (stowage.folder / "prod.ini").write_text(f"[kube_control_plane]\ncp ansible_ssh_executable={stowage.folder}/ssh\n")
    report = stowage.report("apply", "-i", "prod.ini", "-u", "ops", code=1)
    assert (report["cluster"]["name"], report["check_mode"]) == ("", True)
    called = (stowage.folder / "ssh.log").read_text()
    assert 'User="ops"' in called and "StrictHostKeyChecking" not in called


def test_what_stops_ansible_itself_is_said(stowage):
    assert "missing.yml" in stowage.report("validate", "good.yaml", "-e", "@missing.yml", code=1)["errors"][0]


def test_an_inventory_that_is_only_half_read_stops_the_run(stowage):
    (stowage.folder / "hosts").mkdir()
    (stowage.folder / "hosts/a").write_text("[kube_control_plane]\ncp ansible_ssh_executable=false\n")
    (stowage.folder / "hosts/pool").write_text("[kube_node\n")
    assert "hosts/pool" in stowage("down", "-i", "hosts", code=1).stderr


def test_advice_names_the_same_cluster(stowage):
    assert "`stowage up --name test-nowhere`" in stowage("status", "--name", "test-nowhere", code=1).stderr


def test_a_pipe_in_place_of_a_file_is_refused(stowage):
    assert "pipe" in stowage("validate", "/dev/stdin", code=2).stderr
    assert "pipe" in stowage("status", "--become-password-file", "-", code=2).stderr


def test_a_closed_pipe_does_not_end_the_run(stowage):
    reader, writer = os.pipe()
    os.close(reader)
    argv = [stowage.program, "validate", "good.yaml"]
    assert (
        b"accepts"
        in subprocess.run(argv, cwd=stowage.folder, env=stowage.env, stdout=subprocess.PIPE, stderr=writer).stdout
    )
