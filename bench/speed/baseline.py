"""What an operator would do by hand. It checks nothing, and installs no profile unless told to."""

from __future__ import annotations

import json
import secrets
import subprocess
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.site.node_files import (
    containerd_files,
    kubelet_files,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.engine import Engine
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.images import base_image
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.built import (
    COREDNS_TAG,
    ETCD_TAG,
    Built,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION

NAME = "bench-baseline"
_BASE = "debian:trixie-slim"
_MANIFEST = "/etc/kubernetes/manifests/kube-scheduler.yaml"
_CONFIG = "/etc/kubernetes/kube-scheduler-config.yaml"
_FLAGS = """--detach --tty --cap-add=ALL --cap-drop=SYS_RESOURCE --cap-drop=SYS_BOOT --cap-drop=SYS_MODULE
--cap-drop=SYS_TIME --cap-drop=SYS_RAWIO --cap-drop=WAKE_ALARM --cgroupns=private --security-opt=seccomp=unconfined
--security-opt=apparmor=unconfined --security-opt=systempaths=unconfined --tmpfs=/tmp:exec --tmpfs=/run:exec
--volume=/var --dns=127.0.0.1"""
_STAGE = """install /payload/bin/* /usr/local/bin; mkdir -p /opt/cni; ln -s /usr/lib/cni /opt/cni/bin
systemctl start containerd; for archive in /payload/images/*; do ctr -n k8s.io images import "$archive"; done
ctr -n k8s.io images tag registry.k8s.io/pause:3.10 registry.k8s.io/pause:3.10.1"""


def docker(*argv: str, stdin: str = "", check: bool = True) -> str:
    return subprocess.run(["docker", *argv], input=stdin, capture_output=True, text=True, check=check).stdout


def _each(work: Callable[[str], object], nodes: Iterable[str]) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, nodes))


def _until(check: Callable[[], object]) -> None:
    deadline = time.monotonic() + 300
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError("The baseline did not get there in five minutes.")
        time.sleep(0.3)


def _put(node: str, path: str, text: str | bytes) -> None:
    script = 'mkdir -p "${1%/*}" && cat >"${1%/*}/.new" && mv "${1%/*}/.new" "$1"'
    docker("exec", "-i", node, "sh", "-c", script, "sh", path, stdin=text if isinstance(text, str) else text.decode())


def _kubectl(*argv: str, stdin: str = "", check: bool = True) -> str:
    admin = "--kubeconfig=/etc/kubernetes/admin.conf"
    return docker("exec", "-i", f"{NAME}-1", "kubectl", admin, *argv, stdin=stdin, check=check)


def _address(node: str) -> str:
    return docker("inspect", "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}", node).strip()


def _configuration(address: str, key: str) -> str:
    api = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    cluster = {"kubernetesVersion": f"v{DEFAULT_VERSION}", "controlPlaneEndpoint": f"{address}:6443"}
    images = {"etcd": {"local": {"imageTag": ETCD_TAG}}, "dns": {"imageTag": COREDNS_TAG}}
    kubelet = {
        "failSwapOn": False,
        "resolvConf": "",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"nodefs.available": "0%"},
    }
    proxy = {"mode": "nftables", "conntrack": {"maxPerCore": 0}}
    documents = [
        {**api, "kind": "InitConfiguration", "certificateKey": key},
        {**api, "kind": "ClusterConfiguration", **cluster, **images, "networking": {"podSubnet": "10.244.0.0/16"}},
        {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", **kubelet},
        {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration", **proxy},
    ]
    return yaml.safe_dump_all(documents)


class Baseline:
    def __init__(self) -> None:
        """Warm the caches."""
        engine = Engine.find()
        self._image = base_image(engine, _BASE, True, print)
        self._payload: dict[str, Path] = Built(engine, True, _BASE, print).payload(
            DEFAULT_VERSION, engine.info["Architecture"]
        )

    def _start(self, node: str, subnet: str) -> None:
        mounts = [f"--volume={path}:/payload/{name}:ro" for name, path in self._payload.items()]
        fence = ["--env=STOWAGE_RANGES=10.244.0.0/16, 10.96.0.0/12", f"--env=STOWAGE_ONLY={subnet}"]
        names = [f"--name={node}", f"--hostname={node}", f"--network={NAME}", f"--label={NAME}"]
        docker("run", *_FLAGS.split(), "--device-cgroup-rule=a *:* rwm", *mounts, *fence, *names, self._image)
        _until(lambda: "Multi-User System" in docker("logs", node))
        for path, file in (containerd_files("registry.k8s.io/pause:3.10", True, {}) | kubelet_files([])).items():
            _put(node, path, file.content)
        docker("exec", node, "sh", "-ec", _STAGE)

    def up(self, control_planes: int, workers: int) -> None:
        """Until DNS answers."""
        nodes = [f"{NAME}-{number}" for number in range(1, control_planes + workers + 1)]
        docker("network", "create", NAME)
        subnet = docker("network", "inspect", "--format={{(index .IPAM.Config 0).Subnet}}", NAME).strip()
        _each(lambda node: self._start(node, subnet), nodes)
        key, ignore = secrets.token_hex(32), "--ignore-preflight-errors=SystemVerification"
        config = _configuration(_address(nodes[0]), key)
        docker("exec", "-i", nodes[0], "kubeadm", "init", "--config=/dev/stdin", "--upload-certs", ignore, stdin=config)
        corefile = json.loads(_kubectl("get", "configmap/coredns", "--namespace=kube-system", "--output=json"))
        lines = corefile["data"]["Corefile"].replace("/etc/resolv.conf", "127.0.0.2:1").splitlines(True)
        corefile["data"]["Corefile"] = "".join(line for line in lines if " disable " not in line)
        _kubectl("replace", "--filename=-", stdin=json.dumps(corefile))
        join = [*docker("exec", nodes[0], "kubeadm", "token", "create", "--print-join-command").split(), ignore]
        _each(lambda node: docker("exec", node, *join), nodes[control_planes:])
        for node in nodes[1:control_planes]:
            docker("exec", node, *join, "--control-plane", f"--certificate-key={key}")
        self._wire(nodes)
        _kubectl("wait", "--for=condition=Ready", "nodes", "--all", "--timeout=180s")
        lookup = ("busybox", "nslookup", "kubernetes.default.svc.cluster.local", "10.96.0.10")
        _until(lambda: "Name:" in docker("exec", nodes[0], *lookup, check=False))

    def _wire(self, nodes: list[str]) -> None:
        def ranges() -> list[str]:
            return _kubectl("get", "nodes", "--output=jsonpath={.items[*].spec.podCIDR}").split()

        _until(lambda: len(ranges()) == len(nodes))
        pods, addresses = dict(zip(nodes, ranges(), strict=True)), {node: _address(node) for node in nodes}

        def wire(node: str) -> None:
            ipam = {"type": "host-local", "subnet": pods[node], "routes": [{"dst": "0.0.0.0/0"}]}
            _put(
                node,
                "/etc/cni/net.d/10-pods.conf",
                json.dumps({"cniVersion": "0.3.1", "name": "pods", "type": "ptp", "ipam": ipam}),
            )
            routes = "".join(f"route add {pods[other]} via {addresses[other]}\n" for other in nodes if other != node)
            docker("exec", "-i", node, "ip", "-batch", "-", stdin=routes)
            # Routed pod packets are not inside VXLAN, so the offline rule must let them by.
            docker("exec", node, "nft", "insert rule ip stowage_fence egress ip daddr 10.244.0.0/16 accept")

        _each(wire, nodes)

    def edit(self, control_planes: int, config: str) -> None:
        """Edit each node in turn, and wait for its pod to be Ready."""
        stamp = f"t{time.time_ns()}"
        for node in (f"{NAME}-{number}" for number in range(1, control_planes + 1)):
            _put(node, _CONFIG, config)
            pod = yaml.safe_load(docker("exec", node, "cat", _MANIFEST))
            container = pod["spec"]["containers"][0]
            if f"--config={_CONFIG}" not in container["command"]:
                container["command"].append(f"--config={_CONFIG}")
                container["volumeMounts"].append({"name": "config", "mountPath": _CONFIG, "readOnly": True})
                pod["spec"]["volumes"].append({"name": "config", "hostPath": {"path": _CONFIG, "type": "File"}})
            pod["metadata"]["labels"]["edited"] = stamp
            _put(node, _MANIFEST, yaml.safe_dump(pod))
            wait = ("wait", "--for=condition=Ready", "pod", "--namespace=kube-system", f"--selector=edited={stamp}")
            _until(lambda: _kubectl(*wait, f"--field-selector=spec.nodeName={node}", check=False))  # noqa: B023

    def down(self) -> None:
        if containers := docker("ps", "--all", "--quiet", f"--filter=label={NAME}").split():
            docker("rm", "--force", "--volumes", *containers)
        docker("network", "rm", NAME, check=False)
