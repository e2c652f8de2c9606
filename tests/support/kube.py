"""Looking at a cluster from outside, with kubectl and docker."""

import contextlib
import http.client
import json
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import TypeVar

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program

from . import runner

MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
CONFIG = "/etc/kubernetes/kube-scheduler-config.yaml"
PACK = "most-allocated-scheduler"
T = TypeVar("T")


def sh(*argv: object, stdin: str = "", check: bool = True) -> str:
    done = subprocess.run([str(word) for word in argv], input=stdin, capture_output=True, text=True, check=False)
    assert not (check and done.returncode), f"{argv}: {done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout


def inside(container: str, *argv: object, stdin: str = "", check: bool = True) -> str:
    return sh("docker", "exec", "-i", container, *argv, stdin=stdin, check=check)


def put(container: str, path: str, text: str) -> None:
    """In one step, and never visibly in the manifests folder."""
    script = 'mkdir -p "${1%/*}" && cat >"${1%/*}/.new" && mv "${1%/*}/.new" "$1"'
    inside(container, "sh", "-c", script, "sh", path, stdin=text)


def eventually(check: Callable[[], T], seconds: float = 120, interval: float = 0.5) -> T:
    """Return CHECK's first true result. An assertion that fails in it counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            result = check()
            assert result, f"Not true after {seconds} s: {check}"
            return result
        except (AssertionError, OSError):
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


def scheduler_pid(container):
    return inside(container, "pgrep", "--oldest", "--exact", "kube-scheduler", check=False).strip()


def etcd_members(container):
    files = {"cacert": "ca.crt", "cert": "healthcheck-client.crt", "key": "healthcheck-client.key"}
    tls = [f"--{flag}=/etc/kubernetes/pki/etcd/{name}" for flag, name in files.items()]
    return sorted(line.split(", ")[2] for line in inside(container, "etcdctl", *tls, "member", "list").splitlines())


@contextlib.contextmanager
def repeatedly(work, interval):
    """Call WORK again and again in the background. Yields the list of its results."""
    results, done = [], threading.Event()

    def repeat():
        while not done.wait(interval):
            try:
                results.append(work())
            except (AssertionError, OSError, http.client.HTTPException) as error:
                results.append(error)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield results
    finally:
        done.set()
        thread.join()


def pod_spec(scheduler="default-scheduler", cpu="10m", **more):
    """A web server that answers with its pod's name."""
    serve = "mkdir /tmp/www && hostname >/tmp/www/index.html && exec httpd -f -p 8080 -h /tmp/www"
    container = {
        "name": "web",
        "image": "busybox:local",
        "command": ["sh", "-c", serve],
        "resources": {"requests": {"cpu": cpu, "memory": "16Mi"}},
        "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    }
    return {"schedulerName": scheduler, "terminationGracePeriodSeconds": 0, "containers": [container], **more}


def pod(name, spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec}


def deployment(name, replicas, spec):
    template = {"metadata": {"labels": {"app": name}}, "spec": spec}
    body = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": body}


def service(name, app, kind="ClusterIP", **more):
    spec = {"type": kind, "selector": {"app": app}, "ports": [{"port": 80, "targetPort": 8080}], **more}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec}


def budget(app, available):
    spec = {"minAvailable": available, "selector": {"matchLabels": {"app": app}}}
    return {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app}, "spec": spec}


def web_service():
    """Two replicas with a budget, which take five seconds to stop, behind a LoadBalancer."""
    spec = pod_spec(terminationGracePeriodSeconds=15)
    spec["containers"][0]["lifecycle"] = {"preStop": {"exec": {"command": ["sleep", "5"]}}}
    return deployment("web", 2, spec), service("web", "web", "LoadBalancer"), budget("web", 1)


def rival(image, **spec):
    """An add-on scheduler that names no lease of its own, as several charts ship it."""
    metadata = {"name": "addon", "namespace": "kube-system"}
    config = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "profiles": [{"schedulerName": "addon-scheduler"}],
    }
    container = {
        "name": "main",
        "image": image,
        "args": ["--config=/addon/config.yaml", "--secure-port=0"],
        "env": [{"name": name, "value": value} for name, value in spec.pop("env", {}).items()],
        "volumeMounts": [{"name": "config", "mountPath": "/addon"}],
    }
    spec |= {
        "serviceAccountName": "addon",
        "containers": [container],
        "tolerations": [{"operator": "Exists"}],
        "volumes": [{"name": "config", "configMap": {"name": "addon"}}],
    }
    binding = {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "ServiceAccount", **metadata}],
    }
    return [
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata},
        {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRoleBinding", "metadata": metadata, **binding},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"config.yaml": json.dumps(config)}},
        {**deployment("addon", 1, spec), "metadata": metadata},
    ]


def apart(app):
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": app}}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class Kube:
    def __init__(self, *command):
        self.command = command

    @classmethod
    def of(cls, cluster):
        """With the kubeconfig that site.yml saved."""
        return cls(
            program("kubectl", "1.34.3"), "--kubeconfig", runner.home() / "state/stowage" / cluster / "kubeconfig"
        )

    @classmethod
    def on(cls, container: str) -> "Kube":
        return cls("docker", "exec", "-i", container, "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf")

    def __call__(self, *argv: object, stdin: str = "", check: bool = True) -> str:
        return sh(*self.command, *argv, stdin=stdin, check=check)

    def get(self, *argv):
        found = json.loads(self("get", *argv, "--output=json"))
        return found.get("items", found)

    def apply(self, *objects):
        self("apply", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))

    @contextlib.contextmanager
    def having(self, *objects):
        self.apply(*objects)
        try:
            yield
        finally:
            listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects[::-1]})
            self("delete", "--filename=-", "--cascade=foreground", "--ignore-not-found", "--timeout=90s", stdin=listed)

    def pods(self, app):
        return [
            each for each in self.get("pods", f"--selector=app={app}") if "deletionTimestamp" not in each["metadata"]
        ]

    def placed(self, app, replicas):
        """How many of the app's pods each node has, once all have one."""

        def nodes():
            found = [each["spec"].get("nodeName") for each in self.pods(app)]
            return len(found) == replicas and all(found) and Counter(found)

        return eventually(nodes)

    def ready(self, app, replicas):
        def running():
            found = [p for p in self.pods(app) if any(c["ready"] for c in p["status"].get("containerStatuses", []))]
            return len(found) == replicas and found

        return eventually(running, 180)

    def serves(self, scheduler):
        """Whether a new pod that names the scheduler gets a node."""
        name = f"served-{time.monotonic_ns()}"
        spec = pod_spec(scheduler, tolerations=[{"operator": "Exists"}])
        spec["containers"][0]["imagePullPolicy"] = "Never"
        with self.having(pod(name, spec)):
            return bool(self.placed(name, 1))

    def leader(self):
        return self.get("lease", "--namespace=kube-system", "kube-scheduler")["spec"]["holderIdentity"].rpartition("_")[
            0
        ]

    def cluster_configuration(self):
        return self.get("configmap", "--namespace=kube-system", "kubeadm-config")["data"]["ClusterConfiguration"]

    def set_cluster_configuration(self, text):
        patch = json.dumps({"data": {"ClusterConfiguration": text}})
        self("patch", "configmap", "--namespace=kube-system", "kubeadm-config", "--type=merge", "--patch", patch)

    def versions(self):
        return {node["metadata"]["name"]: node["status"]["nodeInfo"]["kubeletVersion"] for node in self.get("nodes")}
