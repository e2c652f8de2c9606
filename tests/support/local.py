"""Container clusters that the collection built."""

import functools
import json
import urllib.request

from . import runner
from .kube import Kube, eventually, inside, sh


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=3) as reply:
        return reply.read().decode().strip()


def docker_state():
    listings = (("ps", "--all"), ("network", "ls"), ("volume", "ls"))
    return [sorted(sh("docker", *listing, "--quiet").split()) for listing in listings]


def dns_restarts(kube):
    pods = kube.get("pods", "--all-namespaces", "--selector=k8s-app=kube-dns")
    return [each["status"]["containerStatuses"][0]["restartCount"] for each in pods]


class Local:
    def __init__(self, name):
        self.name, self.kube = name, Kube.of(name)
        self.folder = runner.home() / "state/stowage" / name
        self.play = functools.partial(runner.play, cluster_name=name)
        self.attempt = functools.partial(runner.attempt, cluster_name=name)
        self.refused = functools.partial(runner.refused, cluster_name=name)

    def node(self, suffix):
        return f"{self.name}-{suffix}"

    def labelled(self, *listing):
        return sh("docker", *listing, "--quiet", f"--filter=label=stowage.kubeadm.cluster={self.name}").split()

    def addresses(self):
        found = json.loads(sh("docker", "inspect", *self.labelled("ps")))
        return {
            each["Name"][1:]: each["NetworkSettings"]["Networks"][f"stowage-{self.name}"]["IPAddress"] for each in found
        }

    def processes(self):
        """Which of the cluster's own programs run where, and as which process."""
        pattern = "^(kube.*|etcd|containerd|coredns|haproxy)$"
        return {
            name: inside(name, "sh", "-c", f"pgrep -l '{pattern}'; pgrep -f 'stowage[.]_agent'; true")
            for name in self.addresses()
        }

    def url(self, service, **variables):
        return self.play("services", stowage_service=f"default/{service}", **variables).report["services"][0]["url"]


def pods_reach_each_other(kube, app, replicas, service):
    """Each pod fetches from each other by address, and from the Service by name."""
    pods = {each["metadata"]["name"]: each for each in kube.ready(app, replicas)}
    assert len({each["spec"]["nodeName"] for each in pods.values()}) == replicas
    for name in pods:
        for other, found in pods.items():
            url = f"http://{found['status']['podIP']}:8080"
            assert (
                eventually(functools.partial(kube, "exec", name, "--", "wget", "-qO-", "-T3", url), 30).strip() == other
            )
        by_name = functools.partial(
            kube, "exec", name, "--", "wget", "-qO-", "-T3", f"http://{service}.default.svc.cluster.local"
        )
        assert eventually(by_name, 60).strip() in pods
