"""A real etcd, API server, controller manager and scheduler on loopback. Linux only."""

from __future__ import annotations

import contextlib
import ctypes
import datetime
import ipaddress
import json
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.api import Api, ApiError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.presets import expand
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate.schema import Profile
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION, Version
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from .cluster import PATIENCE, LabError

_ETCD_VERSION = "3.4.16"
# High enough that no client's rate limit is what a benchmark measures.
_QPS = 5000
_PR_SET_PDEATHSIG = 1
_LIBC = ctypes.CDLL(None)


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


class ControlPlane:
    """Serves PROFILES, which may use presets, for the length of a `with` block."""

    api: Api
    scheduler: Scheduler

    def __init__(
        self, profiles: Sequence[Profile], version: Version = DEFAULT_VERSION, controllers: bool = True
    ) -> None:
        self._profiles, self._version, self._controllers = profiles, version, controllers
        self._stack = contextlib.ExitStack()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> ControlPlane:
        with self._stack:
            self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory(prefix="stowage-lab-")))
            self._start_api_server()
            if self._controllers:
                self._start(
                    "kube-controller-manager",
                    *("--kubeconfig=kubeconfig", "--secure-port=0", "--leader-elect=false"),
                    *("--controllers=deployment,replicaset", f"--kube-api-qps={_QPS}", f"--kube-api-burst={_QPS}"),
                )
            self._start_scheduler()
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start_scheduler(self) -> None:
        config = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": "kubeconfig", "qps": _QPS, "burst": _QPS},
            "leaderElection": {"leaderElect": False},
            "profiles": [expand(profile, self._version) for profile in self._profiles],
        }
        (self._folder / "scheduler.json").write_text(json.dumps(config))
        flags = ("--config=scheduler.json", "--secure-port=0")
        # A dry run first, so that a bad profile is an error now and not a timeout later.
        command = [str(program("kube-scheduler", self._version)), *flags, "--write-config-to=completed.yaml"]
        result = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, timeout=PATIENCE)
        if result.returncode:
            raise LabError(f"kube-scheduler {self._version} refused the profiles: {result.stderr}")
        self.scheduler = Scheduler(self._start("kube-scheduler", *flags))

    def _start_api_server(self) -> None:
        client_port, peer_port, port = _free_ports(3)
        etcd, kubeconfig = f"http://127.0.0.1:{client_port}", self._write_credentials(port)
        self._start(
            "etcd",
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            *(f"--listen-peer-urls=http://127.0.0.1:{peer_port}", "--unsafe-no-fsync"),
        )
        self._start(
            "kube-apiserver",
            *(f"--etcd-servers={etcd}", f"--secure-port={port}", "--client-ca-file=certificate"),
            *("--tls-cert-file=certificate", "--tls-private-key-file=key"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"),
            *("--service-account-key-file=key", "--service-account-signing-key-file=key"),
            *("--service-account-issuer=lab", "--service-cluster-ip-range=10.96.0.0/24"),
            *("--authorization-mode=RBAC", "--enable-priority-and-fairness=false", "--delete-collection-workers=8"),
            # No controller here makes service accounts, or lifts the taint of a node that is not Ready.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        )
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            for name, process in self._processes.items():
                if process.poll() is not None:
                    raise LabError(f"{name} stopped: {(self._folder / f'{name}.log').read_text()[-2000:]}")
            with contextlib.suppress(ApiError):  # The server does not listen yet.
                if Api(kubeconfig, patience=0).get("/api/v1/namespaces/default"):
                    self.api = Api(kubeconfig, PATIENCE)
                    return
            time.sleep(0.2)
        raise LabError(f"The API server was not ready after {PATIENCE} s.")

    def _write_credentials(self, port: int) -> str:
        """Return the kubeconfig's path."""
        key, certificate = _self_signed()
        key_file, certificate_file = self._folder / "key", self._folder / "certificate"
        key_file.write_bytes(key)
        certificate_file.write_bytes(certificate)
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(certificate_file)}
        user = {"client-certificate": str(certificate_file), "client-key": str(key_file)}
        kubeconfig = {
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab", "user": user}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
            "current-context": "lab",
        }
        (self._folder / "kubeconfig").write_text(yaml.safe_dump(kubeconfig))
        return str(self._folder / "kubeconfig")

    def _start(self, name: str, *flags: str) -> subprocess.Popen[bytes]:
        path = program(name, _ETCD_VERSION if name == "etcd" else self._version)
        # Rarer garbage collection shortens a run. The scheduler, which is being measured, keeps its default.
        environment = {} if name == "kube-scheduler" else {"GOGC": "400"}
        with open(self._folder / f"{name}.log", "wb") as log:
            process = subprocess.Popen(
                [path, *flags], cwd=self._folder, env=environment, stdout=log, stderr=log, preexec_fn=_die_with_parent
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        self._processes[name] = process
        return process


def _self_signed() -> tuple[bytes, bytes]:
    """One key and certificate, for the server, for its clients and as the authority of both."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=lab,O=system:masters")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.IPv4Address("127.0.0.1"))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).add_extension(address, False)
    pem, traditional = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL
    certificate = draft.sign(key, hashes.SHA256()).public_bytes(pem)
    return key.private_bytes(pem, traditional, serialization.NoEncryption()), certificate


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


def _die_with_parent() -> None:
    """A run that is killed leaves no server behind."""
    _LIBC.prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
