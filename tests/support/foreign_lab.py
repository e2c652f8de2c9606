"""The machines of the `foreign` scenario."""

import yaml

from .foreign import Foreign, config_text, stage, with_config
from .hosts import Hosts
from .kube import eventually, inside, put
from .mirror import PROGRAMS

NAME = "molecule-foreign"
OLD, NEW = "1.33.4", "1.34.3"
API_SERVER = "/etc/kubernetes/manifests/kube-apiserver.yaml"
SOURCES = "/etc/apt/sources.list.d/kubernetes.list"
FILE, TEXT = "/etc/sched/mine.yaml", config_text({"schedulerName": "mine"})
FLAG = "--event-ttl=3h"


def cluster():
    """The control-plane node and one worker have held apt packages. The other worker has plain binaries."""
    return Foreign(Hosts(NAME), OLD, 1, 2)


def _edit_by_hand(found):
    first = found.nodes[0]
    found.by_hand(first, with_config(FILE), {FILE: TEXT})
    manifest = yaml.safe_load(inside(first, "cat", API_SERVER))
    manifest["spec"]["containers"][0]["command"].append(FLAG)
    put(first, API_SERVER, yaml.safe_dump(manifest))
    eventually(lambda: FLAG in inside(first, "pgrep", "-a", "kube-apiserver") and found.kube("get", "--raw=/readyz"))


def create(mirror):
    """Return the inventory."""
    found = cluster()
    repository = mirror.add_packages(OLD)
    mirror.add_packages(NEW)
    mirror.add_release(NEW)

    def install(node):
        put(node, "/etc/containerd/certs.d/registry.k8s.io/hosts.toml", f'[host."http://{mirror.registry}"]\n')
        if node == found.nodes[-1]:
            stage(node, OLD)
            return
        mirror.use_for_apt(node)
        put(node, SOURCES, repository)
        inside(node, "sh", "-c", 'apt-get update && apt-get install --yes "$@" && apt-mark hold "$@"', "sh", *PROGRAMS)

    _edit_by_hand(found.create(install))
    found.kube("create", "configmap", "before")
    return found.inventory_of(found.control_plane, found.workers, kube_download_url=mirror.url)
