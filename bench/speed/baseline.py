"""What an operator would do by hand. It checks nothing, and installs no profile unless told to."""

from __future__ import annotations

import functools
import json
import secrets
import time
from collections.abc import Callable

import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.objects import is_ready
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.kubeadm_config import DRAIN_WATCHES
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.node_files import (
    containerd_files,
    kubelet_files,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.built import COREDNS_TAG, ETCD_TAG
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION
from support import images
from support.foreign import KUBELET_CONFIGURATION, configure_cni
from support.hosts import Hosts, address, each
from support.kube import CONFIG, MANIFEST, Kube, eventually, inside, put

NAME = "bench-baseline"
_STAGE = """install /payload/bin/* /usr/local/bin; mkdir -p /opt/cni; ln -s /usr/lib/cni /opt/cni/bin
systemctl start containerd; for archive in /payload/images/*; do ctr -n k8s.io images import "$archive"; done
ctr -n k8s.io images tag registry.k8s.io/pause:3.10 registry.k8s.io/pause:3.10.1"""
_STAGE_NEWER = """install /newer/bin/kubeadm /usr/local/bin
for archive in /newer/images/$1.tar; do ctr -n k8s.io images import "$archive"; done"""
_NEW_KUBELET = """install /newer/bin/kubelet /newer/bin/kubectl /usr/local/bin
systemctl daemon-reload; systemctl restart kubelet"""
kubectl = Kube.on(f"{NAME}-1")


def _until(check: Callable[[], object]) -> None:
    eventually(check, seconds=300, interval=0.3)


def _configuration(version: str, endpoint: str, key: str, drains_watches: bool) -> str:
    api = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    cluster = {"kubernetesVersion": f"v{version}", "controlPlaneEndpoint": f"{endpoint}:6443"}
    server = {"apiServer": {"extraArgs": [{"name": name, "value": value} for name, value in DRAIN_WATCHES.items()]}}
    tags = {"etcd": {"local": {"imageTag": ETCD_TAG}}, "dns": {"imageTag": COREDNS_TAG}}
    network = {"networking": {"podSubnet": "10.244.0.0/16"}}
    proxy = {"mode": "nftables", "conntrack": {"maxPerCore": 0}}
    documents = [
        {**api, "kind": "InitConfiguration", "certificateKey": key},
        {**api, "kind": "ClusterConfiguration", **cluster, **tags, **network, **(server if drains_watches else {})},
        {**KUBELET_CONFIGURATION, "resolvConf": ""},
        {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", **proxy},
    ]
    return yaml.safe_dump_all(documents)


def _fix_corefile() -> None:
    corefile = json.loads(kubectl("get", "configmap/coredns", "--namespace=kube-system", "--output=json"))
    lines = corefile["data"]["Corefile"].replace("/etc/resolv.conf", "127.0.0.2:1").splitlines(True)
    corefile["data"]["Corefile"] = "".join(line for line in lines if " disable " not in line)
    kubectl("replace", "--filename=-", stdin=json.dumps(corefile))


def _static_pods(node: str) -> dict[str, bool]:
    """By uid, whether each is Ready."""
    query = ("--namespace=kube-system", "--selector=tier=control-plane", f"--field-selector=spec.nodeName={node}")
    return {pod["metadata"]["uid"]: is_ready(pod) for pod in kubectl.get("pods", *query)}


class Baseline:
    def __init__(self, version: str = str(DEFAULT_VERSION)) -> None:
        """Warm the caches. An older VERSION can be upgraded to the default one."""
        self._version, self._image, self._payload = version, images.base(), images.payload(version)
        self._newer = {} if version == str(DEFAULT_VERSION) else images.payload(str(DEFAULT_VERSION))
        self._hosts = Hosts(NAME)

    def _start(self, node: str, subnet: str) -> None:
        mounts = [f"--volume={path}:/payload/{name}:ro" for name, path in self._payload.items()]
        mounts += [f"--volume={path}:/newer/{name}:ro" for name, path in self._newer.items()]
        fence = ["--env=STOWAGE_RANGES=10.244.0.0/16, 10.96.0.0/12", f"--env=STOWAGE_ONLY={subnet}"]
        self._hosts.boot(node, self._image, *mounts, *fence)
        for path, file in (containerd_files("registry.k8s.io/pause:3.10", True, {}) | kubelet_files([])).items():
            put(node, path, str(file.content))
        inside(node, "sh", "-ec", _STAGE)

    def up(self, control_planes: int, workers: int, drains_watches: bool = False) -> None:
        """Until DNS answers. DRAINS_WATCHES gives the API servers the flag that Stowage gives its own."""
        nodes = [f"{NAME}-{number}" for number in range(1, control_planes + workers + 1)]
        subnet = str(self._hosts.add_network())
        each(lambda node: self._start(node, subnet), nodes)
        key, ignore = secrets.token_hex(32), "--ignore-preflight-errors=SystemVerification"
        config = _configuration(self._version, address(nodes[0]), key, drains_watches)
        inside(nodes[0], "kubeadm", "init", "--config=/dev/stdin", "--upload-certs", ignore, stdin=config)
        _fix_corefile()
        join = [*inside(nodes[0], "kubeadm", "token", "create", "--print-join-command").split(), ignore]
        each(lambda node: inside(node, *join), nodes[control_planes:])
        for node in nodes[1:control_planes]:
            inside(node, *join, "--control-plane", f"--certificate-key={key}")
        self._wire(nodes)
        kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=180s")
        lookup = ("busybox", "nslookup", "kubernetes.default.svc.cluster.local", "10.96.0.10")
        _until(lambda: "Name:" in inside(nodes[0], *lookup, check=False))

    def _wire(self, nodes: list[str]) -> None:
        def ranges() -> list[str]:
            return kubectl("get", "nodes", "--output=jsonpath={.items[*].spec.podCIDR}").split()

        _until(lambda: len(ranges()) == len(nodes))
        pods, addresses = dict(zip(nodes, ranges(), strict=True)), {node: address(node) for node in nodes}

        def wire(node: str) -> None:
            configure_cni(node, subnet=pods[node], routes=[{"dst": "0.0.0.0/0"}])
            routes = "".join(f"route add {pods[other]} via {addresses[other]}\n" for other in nodes if other != node)
            inside(node, "ip", "-batch", "-", stdin=routes)
            # Routed pod packets are not inside VXLAN, so the offline rule must let them by.
            inside(node, "nft", "insert rule ip stowage_fence egress ip daddr 10.244.0.0/16 accept")

        each(wire, nodes)

    def edit(self, control_planes: int, config: str) -> None:
        """Edit each node in turn, and wait for its pod to be Ready."""
        stamp = f"t{time.time_ns()}"
        for node in (f"{NAME}-{number}" for number in range(1, control_planes + 1)):
            put(node, CONFIG, config)
            pod = yaml.safe_load(inside(node, "cat", MANIFEST))
            container = pod["spec"]["containers"][0]
            if f"--config={CONFIG}" not in container["command"]:
                container["command"].append(f"--config={CONFIG}")
                container["volumeMounts"].append({"name": "config", "mountPath": CONFIG, "readOnly": True})
                pod["spec"]["volumes"].append({"name": "config", "hostPath": {"path": CONFIG, "type": "File"}})
            pod["metadata"]["labels"]["edited"] = stamp
            put(node, MANIFEST, yaml.safe_dump(pod))
            wait = ("wait", "--for=condition=Ready", "pod", "--namespace=kube-system", f"--selector=edited={stamp}")
            _until(lambda: kubectl(*wait, f"--field-selector=spec.nodeName={node}", check=False))  # noqa: B023

    def upgrade(self, control_planes: int, workers: int) -> None:
        """The steps of kubeadm's documentation, one node at a time. Importing the images stands in for their pull."""
        ignore = "--ignore-preflight-errors=SystemVerification"
        for number in range(1, control_planes + workers + 1):
            node, wanted = f"{NAME}-{number}", "kube-*" if number <= control_planes else "kube-proxy"
            inside(node, "sh", "-ec", _STAGE_NEWER, "sh", wanted)
            if number == 1:
                inside(node, "kubeadm", "upgrade", "plan", f"v{DEFAULT_VERSION}", ignore)
                inside(node, "kubeadm", "upgrade", "apply", f"v{DEFAULT_VERSION}", "--yes", ignore)
            else:
                inside(node, "kubeadm", "upgrade", "node", ignore)
            if number == control_planes:  # The last one has written the add-ons.
                _until(lambda: _fix_corefile() is None)  # type: ignore[func-returns-value]
            _until(functools.partial(kubectl, "drain", node, "--ignore-daemonsets"))
            old = set(_static_pods(node)) if number <= control_planes else None
            inside(node, "sh", "-ec", _NEW_KUBELET)
            if old is not None:  # The new kubelet replaces them, and kubeadm fails on the next node until it has.
                _until(lambda: sum(ready for uid, ready in _static_pods(node).items() if uid not in old) == 4)  # noqa: B023
            _until(functools.partial(kubectl, "uncordon", node))
        _until(lambda: set(kubectl.versions().values()) == {f"v{DEFAULT_VERSION}"})
        kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=180s")

    def down(self) -> None:
        self._hosts.remove()
