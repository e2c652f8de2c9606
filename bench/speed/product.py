"""The collection's side of the benchmark."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import Api
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.lock import LEASES
from support.hosts import each
from support.kube import inside
from support.runner import ROOT

NAME = "bench"
_PHASE = re.compile(r"TASK \[(?:stowage\.kubeadm\.)?(.*)\] \*|  \S+: running (kubeadm init)")
_PODS = "/api/v1/namespaces/default/pods"
_ROOM = {"cpu": "64", "memory": "256Gi", "pods": "2000"}


class Cost(NamedTuple):
    seconds: float
    #: Of the controller's largest process.
    megabytes: float
    #: The seconds of each task, by its name.
    tasks: dict[str, float]


def _pod(name: str, **spec: object) -> object:
    container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}}}
    return {
        "metadata": {"name": name},
        "spec": {"containers": [container], "tolerations": [{"operator": "Exists"}], **spec},
    }


def _paper_node(api: Api, name: str) -> None:
    """A node with no kubelet behind it."""
    api.create(
        "/api/v1/nodes", {"metadata": {"name": name, "labels": {"paper": "yes"}}, "status": {"allocatable": _ROOM}}
    )


class Product:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._environment = {
            **os.environ,
            "ANSIBLE_CONFIG": str(ROOT / "ansible.cfg"),
            "ANSIBLE_INVENTORY": str(ROOT / "no-inventory.yml"),
            "KUBECONFIG": str(home / "kubeconfig"),
            "XDG_STATE_HOME": str(home),
            "STOWAGE_OFFLINE": "1",
            "ANSIBLE_DISPLAY_OK_HOSTS": "1",  # With these two, Ansible names each task as it begins.
            "ANSIBLE_DISPLAY_SKIPPED_HOSTS": "1",
        }

    def play(self, playbook: str, *options: str, **variables: object) -> Cost:
        argv = ["ansible-playbook", str(ROOT / f"playbooks/{playbook}.yml"), *options]
        argv += ["--extra-vars", json.dumps({"cluster_name": NAME, **variables})]
        with open(self._home / "errors", "w+") as errors:  # SSH's shared connections would keep a pipe open.
            starts, said = [("Ansible's start", time.monotonic())], []
            process = subprocess.Popen(
                argv, env=self._environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, text=True
            )
            for line in process.stdout or ():
                said.append(line)
                if found := _PHASE.match(line):
                    starts.append((found[found.lastindex or 0], time.monotonic()))
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                raise RuntimeError(f"{playbook} failed:\n{''.join(said)}{Path(errors.name).read_text()}")
        tasks: dict[str, float] = defaultdict(float)
        for (name, since), (_, until) in itertools.pairwise([*starts, ("", time.monotonic())]):
            tasks[name] += until - since
        return Cost(sum(tasks.values()), usage.ru_maxrss / 1024, tasks)

    def warm_up(self) -> None:
        try:
            self.play("site", worker_count=0)
        finally:
            self.play("destroy")

    def node_megabytes(self, playbook: str, *options: str, **variables: object) -> float:
        """The peak of the control-plane node's largest Python process, sampled while the playbook runs."""
        script = 'for pid in $(pgrep python3); do grep -s VmHWM "/proc/$pid/status"; done'
        peak = 0
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(self.play, playbook, *options, **variables)
            while not running.done():
                said = inside(f"{NAME}-cp-1", "sh", "-c", script, check=False)
                peak = max([peak, *map(int, said.split()[1::3])])
            running.result()
        return peak / 1024

    def api(self) -> Api:
        return Api(str(self._home / "stowage" / NAME / "kubeconfig"))

    @contextlib.contextmanager
    def watching_pods(self) -> Iterator[dict[str, float]]:
        """Create four pods a second. The result gets the longest wait of one, and the changes of leader."""
        api, done, found = self.api(), threading.Event(), {"wait": 0.0, "changes": 0.0}
        _paper_node(api, "paper")
        first = api.request("GET", f"{LEASES}/kube-scheduler")["spec"]["leaseTransitions"]

        def flow() -> None:
            waiting: dict[str, float] = {}
            for tick in itertools.count():
                if not done.is_set() and tick % 2 == 0:
                    name = f"flow-{time.time_ns()}"
                    api.create(_PODS, _pod(name, nodeSelector={"paper": "yes"}))
                    waiting[name] = time.monotonic()
                time.sleep(0.12)
                found["wait"] = max(found["wait"], time.monotonic() - min(waiting.values(), default=time.monotonic()))
                pending = {pod["metadata"]["name"] for pod in api.items(_PODS, fieldSelector="spec.nodeName=")}
                waiting = {name: since for name, since in waiting.items() if name in pending}
                if done.is_set() and (not waiting or found["wait"] > 120):
                    return

        with ThreadPoolExecutor(1) as pool:
            flowing = pool.submit(flow)
            try:
                yield found
            finally:
                done.set()
            flowing.result()
        found["changes"] = api.request("GET", f"{LEASES}/kube-scheduler")["spec"]["leaseTransitions"] - first
        api.delete(_PODS, gracePeriodSeconds=0)
        api.delete("/api/v1/nodes/paper")

    def add_paper_workers(self, numbers: range, pods_each: int) -> None:
        def fill(share: range) -> None:
            api = self.api()
            for number in share:
                _paper_node(api, f"paper-{number}")
                for index in range(pods_each):
                    api.create(_PODS, _pod(f"p-{number}-{index}", nodeName=f"paper-{number}"))

        each(fill, (numbers[offset::8] for offset in range(8)))

    def inventory(self, workers: int) -> str:
        """Any attempt to reach one of its workers fails the run."""
        path = self._home / f"inventory-{workers}.ini"
        listed = "".join(f"paper-{number} ansible_ssh_executable=/bin/false\n" for number in range(workers))
        path.write_text(f"[kube_control_plane]\n{NAME}-cp-1 node_provider=container\n[kube_node]\n{listed}")
        return f"--inventory={path}"
