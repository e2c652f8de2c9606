"""The collection, installed outside the checkout with only requirements.txt."""

import json
import re

import installation
import pytest
import yaml
from support import images, runner
from support.foreign import config_text
from support.kube import PACK, Kube, deployment, eventually, pod_spec, service
from support.local import Local
from support.observe import settled

pytestmark = pytest.mark.long
NAME = "test-installed"
kube = Kube.of(NAME)


class Installed:
    def __init__(self, folder):
        self.folder, self.programs = folder, installation.runtime_venv(folder / "python")
        self.collections = {how: installation.install(how, folder / how) for how in ("tarball", "git")}

    def environment(self, how):
        own = {name: value for name, value in runner.environment().items() if not name.startswith("ANSIBLE_")}
        return {**installation.environment(self.collections[how], self.programs), **own}

    def run(self, how, program, *argv):
        return installation.run(self.programs / program, *argv, cwd=self.folder, env=self.environment(how))

    def play(self, how, playbook, **variables):
        return self.run(how, "ansible-playbook", playbook, "-e", json.dumps({"cluster_name": NAME, **variables}))

    def play_text(self, text, **variables):
        (self.folder / "own.yml").write_text(text)
        return self.play("git", "own.yml", **variables)

    def documentation(self, kind, name):
        name = f"stowage.kubeadm.{name}"
        return json.loads(self.run("git", "ansible-doc", "--json", "-t", kind, name))[name]

    def role_example(self, role, **variables):
        """After that of `target`, which container nodes need."""
        texts = (self.documentation("role", name)["entry_points"]["main"]["examples"] for name in ("target", role))
        return self.play_text("\n".join(texts), **{"worker_count": 1, **variables})


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    found = Installed(tmp_path_factory.mktemp("installed"))
    (found.folder / "scheduler.yaml").write_text(config_text())
    yield found
    found.play("tarball", "stowage.kubeadm.destroy")


@pytest.fixture
def no_cluster(installed):
    installed.play("git", "stowage.kubeadm.destroy")


@pytest.fixture
def two_nodes(installed):
    installed.play("git", "stowage.kubeadm.site", worker_count=1)


@pytest.mark.parametrize("how", ["tarball", "git"])
def test_site(installed, no_cluster, how):
    assert "is ready" in installed.play(how, "stowage.kubeadm.site", worker_count=0)
    assert kube.serves(PACK)


def test_the_guides_own_playbook_leaves_its_result_in_ansible_runners_artifacts(installed, no_cluster):
    guide = (runner.ROOT / "docs/architecture.md").read_text()
    playbook = installed.folder / "guide.yml"
    playbook.write_text(re.search(r"```yaml\n(.*?)```", guide, re.S)[1])
    run = runner.play(playbook, env=installed.environment("git"), cluster_name=NAME, worker_count=0)
    assert set(run.artifacts["stowage"]["proofs"]) == {"default-scheduler", PACK, "batch"}
    assert str(installed.collections["git"]) in run.events


def test_the_examples_of_the_roles_that_build(installed, no_cluster):
    for role in ("container_nodes", "cluster", "scheduler"):
        installed.role_example(role)
    assert sorted(kube.versions()) == [f"{NAME}-cp-1", f"{NAME}-worker-1"]


def test_the_examples_of_the_roles_that_leave_the_cluster_as_it_is(installed, two_nodes):
    archive = str(images.payload("1.34.3")["images/busybox.tar"])
    nodes = [f"{NAME}-cp-1", f"{NAME}-worker-1"]
    (installed.folder / "cluster.json").write_text(kube("get", "nodes,pods", "--all-namespaces", "--output=json"))
    before = settled(nodes, kube)
    assert "No faults" in installed.role_example("report")
    for role in ("status", "services", "validate", "load_image", "upgrade", "preview", "consolidate"):
        recap = re.findall(r" changed=(\d+) ", installed.role_example(role, stowage_image=archive))
        assert set(recap) == {"0"}, role
    assert settled(nodes, kube) == before  # Once the upgrade's probe pods have gone.


def test_the_examples_of_the_plugins(installed, two_nodes):
    kube.apply(deployment("web", 1, pod_spec()), service("web", "web", "NodePort"))
    kube.ready("web", 1)
    for kind, name in (("module", "validate_scheduler_config"), ("filter", "spread"), ("lookup", "service_url")):
        tasks = yaml.safe_load(installed.documentation(kind, name)["examples"])
        play = {"hosts": "localhost", "gather_facts": False, "tasks": tasks, "environment": {"no_proxy": "*"}}
        eventually(lambda play=play: installed.play_text(yaml.safe_dump([play])), 20)
    assert "minDomains" in (installed.folder / "web.json").read_text()
    (installed.folder / "stowage.yml").write_text(installed.documentation("inventory", "containers")["examples"])
    assert f"{NAME}-worker-1" in installed.run("git", "ansible-inventory", "-i", "stowage.yml", "--graph")


def test_the_examples_of_the_roles_that_remove(installed, two_nodes):
    installed.role_example("remove_node", stowage_node=f"{NAME}-worker-1", remove_node_force=True)
    assert list(kube.versions()) == [f"{NAME}-cp-1"]
    installed.role_example("destroy", worker_count=0, stowage_confirm=NAME)
    assert Local(NAME).labelled("ps", "--all") == []
