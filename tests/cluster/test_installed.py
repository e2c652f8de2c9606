"""The main job from an installed collection, outside the checkout, with only requirements.txt."""

import re

import installation
import pytest
from support import runner
from support.kube import PACK, Kube

pytestmark = pytest.mark.long


def test_site_from_the_tarball_and_the_roles_one_by_one_from_git(tmp_path):
    programs = installation.runtime_venv(tmp_path / "python")
    own = {name: value for name, value in runner.environment().items() if not name.startswith("ANSIBLE_")}
    size = ("-e", "cluster_name=test-installed worker_count=0")

    def play(how, playbook):
        collections = tmp_path / how / "collections"
        if not collections.exists():
            installation.install(how, tmp_path / how)
        env = {**installation.environment(collections, programs), **own}
        return installation.run(programs / "ansible-playbook", playbook, *size, cwd=tmp_path, env=env)

    guide = (runner.ROOT / "docs/architecture.md").read_text()
    (tmp_path / "own.yml").write_text(re.search(r"```yaml\n(.*?)```", guide, re.S)[1])
    try:
        assert "is ready" in play("tarball", "stowage.kubeadm.site")
        assert Kube.of("test-installed").serves(PACK)
        assert f"proved with a pod: default-scheduler, {PACK}, batch" in play("git", tmp_path / "own.yml")
        assert "changed=1" not in play("git", "stowage.kubeadm.site")
    finally:
        play("tarball", "stowage.kubeadm.destroy")
