"""The playbooks of the first release. This needs a clone that has its commit."""

from . import runner
from .kube import sh

RELEASE = "650ba50"


def released_play(folder):
    """A function like runner.play."""
    sh("git", "-C", runner.ROOT, "archive", f"--output={folder}/release.tar", RELEASE)
    sh("tar", "--extract", f"--file={folder}/release.tar", f"--directory={folder}")
    env = {"ANSIBLE_CONFIG": f"{folder}/ansible.cfg", "ANSIBLE_COLLECTIONS_PATH": f"{folder}/collections"}

    def play(playbook, *inventory, **variables):
        return runner.play(folder / f"playbooks/{playbook}.yml", *inventory, env=env, **variables)

    return play
