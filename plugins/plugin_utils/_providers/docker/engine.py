"""The Docker engine: the one that the user's `docker` command talks to."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import io
import itertools
import json
import os
import shlex
import shutil
import sys
import tarfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast
from urllib.parse import urlsplit

from ....module_utils._base.deadlines import HINT, stretched
from ....module_utils._base.errors import StowageError
from ....module_utils._base.gate import permit
from ....module_utils._base.system import attempt
from ..._libraries import requires

if TYPE_CHECKING:
    from docker import APIClient

# Whoever may run `docker exec` is root in the node already, so this sshd asks for no key. It listens nowhere.
_SSHD = ("/usr/sbin/sshd", "-i", "-f", "/etc/stowage/sshd_config")


class Info(TypedDict):
    Architecture: str
    CgroupVersion: NotRequired[str]
    KernelVersion: str
    MemTotal: int
    NCPU: int
    OSType: str
    ServerVersion: str
    SecurityOptions: NotRequired[list[str] | None]


class Connection(TypedDict):
    ansible_connection: str
    ansible_host: str
    ansible_user: str
    ansible_ssh_args: str
    ansible_ssh_timeout: int
    ansible_ssh_transfer_method: str
    ansible_pipelining: bool
    ansible_python_interpreter: str


def missing_ok() -> contextlib.suppress:
    """Leaves the block if Docker has no such thing."""
    with requires("docker"):
        from docker.errors import NotFound
    return contextlib.suppress(NotFound)


@dataclasses.dataclass(frozen=True)
class Engine:
    cli: str
    host: str
    #: ca, cert and key, where the engine is reached with TLS.
    tls: dict[str, str]
    verify: bool

    def __reduce__(self) -> tuple[type[Engine], tuple[object, ...]]:
        """Without the cached client and info: another process needs its own."""
        return Engine, dataclasses.astuple(self)

    @classmethod
    def find(cls) -> Engine:
        cli = shutil.which("docker")
        if not cli:
            raise StowageError(
                "Container nodes need Docker, and there is no `docker` command on PATH. "
                "Install Docker, or name an inventory of SSH hosts with -i."
            )
        code, output, errors = attempt([cli, "context", "inspect"], timeout=30)
        if code:
            raise StowageError(f"Docker cannot say which engine it uses: {errors.strip()}")
        found = json.loads(output)[0]
        endpoint = found["Endpoints"]["docker"]
        folder, verify = os.path.join(found["Storage"]["TLSPath"], "docker"), not endpoint.get("SkipTLSVerify")
        if found["Name"] == "default":
            uses_tls = os.environ.get("DOCKER_TLS_VERIFY") or os.environ.get("DOCKER_TLS")
            folder = os.environ.get("DOCKER_CERT_PATH", os.path.expanduser("~/.docker")) if uses_tls else os.devnull
        files = {name: os.path.join(folder, f"{name}.pem") for name in ("ca", "cert", "key")}
        tls = {name: path for name, path in files.items() if os.path.exists(path)}
        engine = cls(cli, endpoint["Host"], tls, verify)
        with engine.errors("reach the engine", " Start Docker, and check that `docker info` works for this user."):
            engine.api.ping()
        return engine

    @functools.cached_property
    def api(self) -> APIClient:
        with requires("docker"):
            import docker
        tls = None
        if self.tls:
            pair = (self.tls["cert"], self.tls["key"]) if "cert" in self.tls else None
            tls = docker.TLSConfig(client_cert=pair, ca_cert=self.tls.get("ca"), verify=self.verify)

        class Client(docker.APIClient):
            def request(self, method: Any, url: Any, *arguments: Any, **options: Any) -> Any:
                """Docker's API says by the method whether a call writes, so no caller can forget to."""
                if method.upper() not in ("GET", "HEAD"):
                    permit(f"{method} {urlsplit(url).path} on Docker")
                return super().request(method, url, *arguments, **options)

        return Client(self.host, "auto", int(stretched(600)), tls or False, use_ssh_client=True, max_pool_size=32)

    @functools.cached_property
    def info(self) -> Info:
        with self.errors("describe itself"):
            return cast(Info, self.api.info())

    @property
    def shares_kernel(self) -> bool:
        """Whether containers run on the controller itself, and not on another machine or in a virtual one."""
        return (
            sys.platform == "linux"
            and self.host.startswith("unix://")
            and self.info["KernelVersion"] == os.uname().release
        )

    @contextlib.contextmanager
    def errors(self, doing: str, advice: str = "") -> Iterator[None]:
        try:
            yield
        except StowageError:
            raise
        except Exception as error:  # The SDK lets its HTTP and SSH libraries' errors through.
            reason = getattr(error, "explanation", None) or error
            hint = f" {HINT}" if "timeout" in type(error).__name__.lower() else ""
            raise StowageError(f"Docker at {self.host} could not {doing}: {reason}{hint}.{advice}") from error

    def command(self, *arguments: str) -> list[str]:
        """A `docker` command line for this engine, whatever the current context becomes."""
        tls = [f"--tls{'cacert' if name == 'ca' else name}={path}" for name, path in self.tls.items()]
        if tls:
            tls.append("--tlsverify" if self.verify else "--tls")
        return [self.cli, f"--host={self.host}", *tls, *arguments]

    def connection(self, container: str) -> Connection:
        """The variables with which Ansible's ssh connection reaches a node."""
        proxy = shlex.join(self.command("exec", "-i", container, *_SSHD)).replace("%", "%%")
        options = {
            "ProxyCommand": proxy,
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": os.devnull,
            "LogLevel": "ERROR",
            "ControlMaster": "auto",
            "ControlPersist": "60s",
            "ServerAliveInterval": f"{stretched(15):.0f}",
        }
        arguments = ["-F", os.devnull, *(part for name, value in options.items() for part in ("-o", f"{name}={value}"))]
        return {
            "ansible_connection": "ssh",
            # Never looked up: it only keeps one engine's shared connections apart from another's.
            "ansible_host": f"{container}.{hashlib.sha256(self.host.encode()).hexdigest()[:6]}.invalid",
            "ansible_user": "root",
            "ansible_ssh_args": shlex.join(arguments),
            "ansible_ssh_timeout": 30,
            "ansible_ssh_transfer_method": "sftp",
            "ansible_pipelining": True,
            "ansible_python_interpreter": "/usr/bin/python3",
        }

    def read_file(self, container: str, path: str) -> bytes | None:
        """A file of a container, which need not be running."""
        with self.errors(f"read {path} in {container}"), missing_ok():
            chunks, _ = self.api.get_archive(container, path)
            with tarfile.open(fileobj=io.BytesIO(b"".join(chunks))) as archive:
                handle = archive.extractfile(archive.getmembers()[0])
                return handle.read() if handle else None
        return None

    def link_target(self, container: str, path: str) -> str:
        """Where a symbolic link in a container points, or "" if there is none."""
        with self.errors(f"look into {container}"), missing_ok():
            chunks, status = self.api.get_archive(container, path)
            chunks.close()
            return str((status or {}).get("linkTarget", ""))
        return ""

    def write_files(self, container: str, files: Mapping[str, tuple[bytes, int]]) -> None:
        """Put contents, each with its mode, at absolute paths in a container."""
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for path, (content, mode) in files.items():
                entry = tarfile.TarInfo(path.lstrip("/"))
                entry.size, entry.mode, entry.mtime = len(content), mode, int(time.time())
                archive.addfile(entry, io.BytesIO(content))
        with self.errors(f"copy files into {container}"):
            self.api.put_archive(container, "/", buffer.getvalue())

    def copy_file(self, container: str, source: Path, path: str) -> None:
        """For a large file, which is not held in memory. Only root may read the copy."""
        entry = tarfile.TarInfo(path.lstrip("/"))
        entry.size, entry.mode, entry.mtime = source.stat().st_size, 0o600, int(time.time())
        padding = bytes(-entry.size % tarfile.BLOCKSIZE + 2 * tarfile.BLOCKSIZE)
        with open(source, "rb") as handle, self.errors(f"copy {source.name} into {container}"):
            blocks = iter(lambda: handle.read(1 << 20), b"")
            self.api.put_archive(container, "/", itertools.chain([entry.tobuf()], blocks, [padding]))
