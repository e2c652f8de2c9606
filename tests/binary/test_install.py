"""The collection installs from a tarball and from git, and works and documents itself outside the checkout."""

from __future__ import annotations

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from installation import ROOT, environment, install, run, runtime_venv

ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
PLUGINS = {"module": "modules", "filter": "filter", "lookup": "lookup", "inventory": "inventory"}
CONFIG = """\
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}
"""


@pytest.fixture(scope="module")
def tarball(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install("tarball", tmp_path_factory.mktemp("tarball"))


@pytest.fixture(scope="module")
def git(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return install("git", tmp_path_factory.mktemp("git"))


@pytest.fixture(scope="module")
def runtime(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return runtime_venv(tmp_path_factory.mktemp("runtime"))


@pytest.fixture(params=["tarball", "git"])
def collections(request: pytest.FixtureRequest) -> Path:
    return request.getfixturevalue(request.param)


def home(collections: Path) -> Path:
    return collections / "ansible_collections/stowage/kubeadm"


def tool(collections: Path, *command: str | Path) -> str:
    return run(*command, cwd=collections.parent, env=environment(collections))


def test_only_the_product_is_installed(collections: Path) -> None:
    files = {"CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md", "requirements.txt"}
    folders = {"docs", "meta", "playbooks", "plugins", "roles"}
    assert {path.name for path in home(collections).iterdir()} == files | folders


def test_validate_runs_with_only_the_run_time_requirements(collections: Path, runtime: Path, tmp_path: Path) -> None:
    (tmp_path / "scheduler.yaml").write_text(CONFIG)
    variables = "stowage_config_file=scheduler.yaml stowage_report_file=report.json"
    env = environment(collections, runtime)
    output = run(runtime / "ansible-playbook", "stowage.kubeadm.validate", "-e", variables, cwd=tmp_path, env=env)
    assert f"accepts {tmp_path / 'scheduler.yaml'}" in output
    assert json.loads((tmp_path / "report.json").read_text())["failed"] is False


def test_every_playbook_passes_the_syntax_check(collections: Path, runtime: Path, tmp_path: Path) -> None:
    names = [f"stowage.kubeadm.{path.stem}" for path in ROOT.glob("playbooks/[!_]*.yml")]
    env = environment(collections, runtime)
    output = run(runtime / "ansible-playbook", "--syntax-check", *names, cwd=tmp_path, env=env)
    assert len(re.findall(r"^playbook: ", output, re.MULTILINE)) == len(names) > 0


@pytest.mark.parametrize("kind", PLUGINS)
def test_ansible_doc_shows_every_public_plugin_with_examples(tarball: Path, kind: str) -> None:
    names = {f"stowage.kubeadm.{path.stem}" for path in ROOT.glob(f"plugins/{PLUGINS[kind]}/[!_]*.py")}
    shown = json.loads(tool(tarball, "ansible-doc", "--json", "-t", kind, *names))
    assert {name for name, page in shown.items() if yaml.safe_load(page["examples"] or "")} == names


def test_ansible_doc_shows_every_role_with_an_example_that_parses(tarball: Path, tmp_path: Path) -> None:
    names = [f"stowage.kubeadm.{role}" for role in ROLES]
    shown = json.loads(tool(tarball, "ansible-doc", "--json", "-t", "role", *names))
    for role, name in zip(ROLES, names, strict=True):
        example = shown[name]["entry_points"]["main"]["examples"]
        assert f": {name}\n" in example
        assert example in (home(tarball) / "roles" / role / "README.md").read_text()
        (tmp_path / f"{role}.yml").write_text(example)
    tool(tarball, "ansible-playbook", "--syntax-check", *tmp_path.glob("*.yml"))


def test_the_execution_environment_gets_the_requirements(tarball: Path) -> None:
    found = yaml.safe_load(tool(tarball, "ansible-builder", "introspect", tarball))
    assert any("py-rattler" in line for line in found["python"])
    assert any("openssh-client" in line for line in found["system"])


def test_galaxy_importer_takes_the_tarball(tarball: Path, tmp_path: Path) -> None:
    # `make check` runs ansible-lint, with a stricter profile than the importer's.
    env = {**environment(tarball), "GALAXY_IMPORTER_RUN_ANSIBLE_LINT": "false"}
    # Galaxy wants the address of a repository, which the collection gets only when it is published.
    source = shutil.copytree(home(tarball), tmp_path / "source", ignore=shutil.ignore_patterns("[A-Z]*.json"))
    (source / "galaxy.yml").write_text(f"{(ROOT / 'galaxy.yml').read_text()}repository: https://git.invalid/stowage\n")
    run("ansible-galaxy", "collection", "build", source, cwd=tmp_path, env=env)
    output = run("python", "-m", "galaxy_importer.main", *tmp_path.glob("*.tar.gz"), cwd=tmp_path, env=env)
    assert "Importer processing completed successfully" in output
    assert not re.findall(r"^(?:WARNING|ERROR).*", output, re.MULTILINE)


def test_antsibull_docs_finds_nothing(tarball: Path) -> None:
    assert tool(tarball, "antsibull-docs", "lint-collection-docs", "--plugin-docs", home(tarball)) == ""
