"""The README's first commands, on Docker with cgroup v2, overlay2 and AppArmor."""

import json
import shlex
import time

from support import runner
from support.guest import TIMEOUT_FACTOR, guest
from support.kube import Kube, eventually, sh

ENVIRONMENT = ("STOWAGE_OFFLINE=1", "PIP_NO_INDEX=1", "PIP_FIND_LINKS=/home/ops/wheels")
FOLDER = "/home/ops/.local/state/stowage/stowage"


class GuestKube(Kube):
    def __call__(self, *argv, **options):
        return self.command[0](f"{FOLDER}/kubectl", *argv, **options)


def test_make_up_packs_pods_and_make_destroy_leaves_nothing():
    with guest(with_docker=True) as machine:

        def make(target, arguments=""):
            arguments = f"ARGS=-e stowage_timeout_factor={TIMEOUT_FACTOR} {arguments}"
            output = machine("env", *ENVIRONMENT, "make", "-C", "stowage", target, arguments)
            print(output)
            return output

        copy = f'git -C "$1" ls-files -z | tar -C "$1" --null -T - -c | {shlex.join(machine.ssh)} tar -C stowage -x'
        machine("mkdir", "stowage")
        sh("sh", "-c", copy, "sh", runner.ROOT)
        engine = json.loads(eventually(lambda: machine("docker", "info", "--format=json"), 300, 5))
        assert (engine["CgroupVersion"], engine["Driver"]) == ("2", "overlay2")
        assert "name=apparmor" in engine["SecurityOptions"]
        machine("docker", "load", "--input=base.tar")
        began = time.monotonic()
        assert "is ready: Kubernetes 1.34.3 on 2 nodes" in make("up", "-e worker_count=1")
        print(f"make up took {time.monotonic() - began:.0f} s")
        assert machine("docker", "exec", "stowage-worker-1", "ls", "/opt/stowage-images")
        kube = GuestKube(machine)
        # A third node would overload the guest. Spreading would give this one, which is the fuller, two of the six.
        kube("taint", "node", "stowage-cp-1", "node-role.kubernetes.io/control-plane-")
        kube("apply", "--filename=stowage/docs/packed.yaml")
        kube("wait", "--for=condition=Available", "--filename=stowage/docs/packed.yaml", "--timeout=900s")
        placed = [each["spec"]["nodeName"] for each in kube.get("pods")]
        assert len(placed) == 6 and placed.count("stowage-cp-1") >= 5  # It may have no room for the sixth.
        make("destroy")
        assert machine("docker", "ps", "--all", "--quiet") == machine("docker", "volume", "ls", "--quiet") == ""
        assert machine("docker", "network", "ls", "--quiet", "--filter=type=custom") == ""
