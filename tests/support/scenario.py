"""The machines of a Molecule scenario that has hosts: `python -m support.scenario create|destroy SCENARIO`."""

import shutil
import sys

from . import foreign_lab, runner, ssh_lab
from .hosts import Hosts
from .mirror import Mirror


def create(lab):
    machines = Hosts(lab.NAME)
    machines.create_network()
    shutil.copy(lab.create(Mirror.start(machines)), runner.home() / "inventory.yml")


def destroy(lab):
    Hosts(lab.NAME).remove()
    shutil.rmtree(runner.home(), ignore_errors=True)


if __name__ == "__main__":
    action, scenario = sys.argv[1:]
    {"create": create, "destroy": destroy}[action]({"foreign": foreign_lab, "ssh": ssh_lab}[scenario])
