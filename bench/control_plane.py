"""The product's lab, with a scheduler that can be paused and timed, and with controllers. Linux only."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.lab import QPS, Lab
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._placement.schedulers import refusals
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.presets import expand
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate.schema import Profile
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION, Version

from .cluster import LabError


class Scheduler:
    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Let a backlog build up. Unlike a restart, this keeps pods in the order of their arrival."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def cpu_seconds(self) -> float:
        after_name = Path(f"/proc/{self._process.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = after_name[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class ControlPlane(Lab):
    """Serves PROFILES, which may use presets, for the length of a `with` block."""

    scheduler: Scheduler

    def __init__(
        self, profiles: Sequence[Profile], version: Version = DEFAULT_VERSION, controllers: bool = True
    ) -> None:
        super().__init__(version)
        self._profiles, self._controllers = [expand(profile, version) for profile in profiles], controllers
        if errors := [error for profile in self._profiles for error in refusals(profile, version)]:
            raise LabError(f"kube-scheduler {version} would refuse the profiles: {errors}")

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as stack:
            super().__enter__()
            stack.push(self)
            if self._controllers:
                self.start(
                    "kube-controller-manager",
                    *("--kubeconfig=admin.conf", "--secure-port=0", "--leader-elect=false"),
                    *("--controllers=deployment,replicaset", f"--kube-api-qps={QPS}", f"--kube-api-burst={QPS}"),
                )
            self.scheduler = Scheduler(self.start_scheduler(self._profiles))
            stack.pop_all()
        return self
