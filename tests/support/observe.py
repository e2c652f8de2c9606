"""The state of a cluster as seen from outside, for tests that something changes nothing."""

import contextlib
import hashlib
import json
import re

from . import runner
from .hosts import each
from .kube import eventually, inside, sh

# What Kubernetes, systemd and SSH sessions write by themselves.
_BUSY = (
    "/var/lib/containerd",
    "/var/lib/kubelet/pods/*",
    "/var/lib/kubelet/*_state",
    "/var/lib/etcd/member/*",
    "/var/lib/systemd",
    "/var/lib/wtmpdb",
    "/var/lib/lastlog",
    "*/.ansible",
    "/root/.kube/cache",
)
_FILES = (
    "find /etc /opt /srv /usr/local /var/lib /root /home /tmp /run/stowage* "
    + "".join(f"-path '{path}' -prune -o " for path in _BUSY)
    + r"-type d -printf '%p %m %U\n' -o -printf '%p %y %m %U %s %T@ %l\n' 2>/dev/null"
)
_PROGRAMS = "^(kube-.*|kubelet|kubeadm|etcd|containerd.*|coredns|haproxy|httpd|catatonit|python.*)$"
_SCRIPT = f"{_FILES}; ctr -n k8s.io images ls -q 2>/dev/null; ls /sys/class/net"
_PROCESSES = "ps -e -o pid=,ppid=,unit:64=,comm="
_MARK = "processes:"
_SERVICES = ("stowage-agent.service", "stowage-tunnel.service")
_NOT_STORED = ("events", "componentstatuses")


def processes(rows):
    """Our services run `ip` and `nft` now and then, and such a child has its parent's name until it has started."""
    return {
        f"{pid} {name} in {unit}"
        for pid, parent, unit, name in (row.split(maxsplit=3) for row in rows)
        if re.match(_PROGRAMS, name) and (parent == "1" or unit not in _SERVICES)
    }


def on_node(container):
    lines = inside(container, "sh", "-c", f"{_SCRIPT}; echo {_MARK}; {_PROCESSES}").splitlines()
    mark = lines.index(_MARK)
    return {f"{container}: {line}" for line in (*lines[:mark], *processes(lines[mark + 1 :]))}


def _docker():
    listed = sh("docker", "ps", "--all", "--quiet").split()
    shown = "{{.Name}} {{.Id}} {{.State.Status}} {{.State.StartedAt}}"
    found = set(sh("docker", "inspect", f"--format={shown}", *listed).splitlines())
    return found | {f"{kind} {name}" for kind in ("network", "volume", "image") for name in _listed(kind)}


def _listed(kind):
    return sh("docker", kind, "ls", "--quiet").split()


def _objects(kube):
    kinds = kube("api-resources", "--verbs=list", "--output=name").split()
    wanted = ",".join(kind for kind in kinds if not kind.startswith(_NOT_STORED))
    found = set()
    for item in kube.get(wanted, "--all-namespaces"):
        metadata = item.pop("metadata")
        # kubeadm's first token expires by itself, and its signature goes with it.
        if metadata["name"] == "cluster-info" or (
            item.get("type") == "bootstrap.kubernetes.io/token" and "description" not in item["data"]
        ):
            continue
        if metadata.get("namespace") == "kube-node-lease":  # A new node's first heartbeat takes a while.
            continue
        item.pop("status", None)
        if item["kind"] == "Lease":
            del item["spec"]["renewTime"]
        item |= {key: metadata.get(key) for key in ("uid", "labels", "annotations", "deletionTimestamp")}
        content = hashlib.sha256(json.dumps(item, sort_keys=True).encode()).hexdigest()[:12]
        found.add(f"{item['kind']} {metadata.get('namespace', '')}/{metadata['name']} {content}")
    return found


def _controller():
    own = [runner.home() / "kubeconfig", *(runner.home() / "state").rglob("*")]
    return {f"{path} {path.lstat().st_mtime_ns}" for path in own if path.exists()}


def observe(nodes, kube):
    """Files, processes, containers and API objects, each as a line."""
    parts = [_docker, _controller, lambda: _objects(kube), *(lambda node=node: on_node(node) for node in nodes)]
    return set().union(*each(lambda part: part(), parts))


def _assert_same(before, after):
    assert after == before, f"Gone: {sorted(before - after)[:20]}\nNew: {sorted(after - before)[:20]}"


def _assert_at_rest(nodes, kube):
    """No pod is on its way in or out, and no node on its way back."""
    pods = [pod for pod in kube.get("pods", "--all-namespaces") if pod["spec"].get("nodeName")]
    for item in (*pods, *kube.get("nodes")):
        name, conditions = item["metadata"]["name"], item["status"].get("conditions", [])
        assert ("Ready", "True") in [(each["type"], each["status"]) for each in conditions], name
        assert "deletionTimestamp" not in item["metadata"], name
        passing = {each["key"] for each in item["spec"].get("taints", []) if "node.kubernetes.io/" in each["key"]}
        assert passing == ({"node.kubernetes.io/unschedulable"} if item["spec"].get("unschedulable") else set()), name
    known = {
        p["metadata"].get("annotations", {}).get("kubernetes.io/config.mirror", p["metadata"]["uid"]) for p in pods
    }
    for node in nodes:
        assert set(inside(node, "ls", "/var/lib/kubelet/pods", check=False).split()) <= known, node


def settled(nodes, kube):
    """The same, once the cluster has stopped changing by itself."""

    def twice():
        _assert_at_rest(nodes, kube)
        first = observe(nodes, kube)
        _assert_same(first, observe(nodes, kube))
        return first

    return eventually(twice, 180)


@contextlib.contextmanager
def unchanged(nodes, kube):
    """It gives a function that compares before the end too."""
    before = settled(nodes, kube)

    def compare():
        _assert_same(before, observe(nodes, kube))

    yield compare
    compare()
