"""Clusters that site.yml builds for the fault tests, one version behind so that there is an upgrade to do."""

import functools
import shutil

from . import images, runner
from .hosts import Hosts
from .kube import Kube, inside, sh
from .local import Local

OLD, NEW = "1.33.4", "1.34.3"


class OnContainers(Local):
    """Two control-plane nodes and a worker."""

    def __init__(self):
        super().__init__("test-containers")

    @property
    def nodes(self):
        return sorted(name for name in self.addresses() if "-cp-" in name or "-worker-" in name)

    def ensure(self):
        """Put back whatever an earlier test has removed."""
        if not self.labelled("ps") or len(self.nodes) < 3:
            self.play("site", control_plane_count=2, worker_count=1, kube_version=OLD)
        return self


class OnHosts:
    """A control-plane node and a worker, reached over SSH."""

    name = "test-hosts"

    def __init__(self):
        self.machines, self.kube = Hosts(self.name), Kube.of(self.name)
        self.nodes = self.first, self.worker = [f"{self.name}-{number}" for number in (1, 2)]
        self._exists = False

    def listing(self, control_plane, workers):
        return self.machines.inventory(control_plane, workers, cluster_name=self.name, kube_source="built")

    def ensure(self, any_version=False):
        """Start again on new hosts if an earlier test has upgraded the cluster or reset the first node."""
        running = self._exists and inside(self.first, "kubeadm", "version", check=False)
        if not running or not (any_version or OLD in running):
            self.remove()
            self.machines.create_network()
            self.machines.start(images.with_containerd(), 1, 2)
            self.inventory, self._exists = self.listing([self.first], [self.worker]), True
            self.play = functools.partial(runner.play, inventory=self.inventory)
            self.refused = functools.partial(runner.refused, inventory=self.inventory)
        if not all(inside(node, "ls", "/etc/kubernetes/kubelet.conf", check=False) for node in self.nodes):
            self.play("site", kube_version=OLD)
        return self

    def remove(self):
        self.machines.remove()
        shutil.rmtree(runner.home() / "state/stowage" / self.name, ignore_errors=True)
        (runner.home() / "kubeconfig").unlink(missing_ok=True)


def new_image(folder):
    """The archive of an image that no node has."""
    path = folder / "new.tar"
    sh("docker", "import", images.payload(OLD)["images/pause.tar"], "stowage-test/new:1")
    try:
        sh("docker", "save", "--output", path, "stowage-test/new:1")
    finally:
        sh("docker", "rmi", "stowage-test/new:1")
    return str(path)
