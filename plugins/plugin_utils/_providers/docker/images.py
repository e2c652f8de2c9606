"""The images that node containers run: a base system, and one a Kubernetes version on top of it."""

from __future__ import annotations

import contextlib
import hashlib
import os
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ....module_utils._base.deadlines import stretched
from ....module_utils._base.errors import StowageError
from ....module_utils._base.files import read_text
from ....module_utils._base.system import attempt, run, tail
from ..._paths import ROLES
from ..cache import cache_root, cached, locked
from .engine import Engine, missing_ok

_RECIPE = ROLES / "container_nodes/files"
_BAKE_SCRIPT = ROLES / "cluster/files/bake-images"
_MAY_MOUNT = {
    "cap_add": ["SYS_ADMIN"],
    "security_opt": ["apparmor=unconfined", "label=disable"],
    "mounts": [{"Type": "volume", "Target": "/mnt"}],
}
_SUITE = "trixie"
_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ADD_WIREGUARD = """
dpkg --status wireguard-go wireguard-tools >/dev/null 2>&1 && exit
apt-get -o Acquire::Retries=3 update
DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends wireguard-go wireguard-tools
apt-get clean
rm -rf /var/lib/apt/lists/*
"""
Say = Callable[[str], None]


def image_id(engine: Engine, name: str) -> str | None:
    with engine.errors(f"look for the image {name}"), missing_ok():
        return str(engine.api.inspect_image(name)["Id"])
    return None


def _short_hash(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:12]


@contextlib.contextmanager
def scratch_container(
    engine: Engine, image: str, command: Sequence[str], network: str = "none", **host: Any
) -> Iterator[str]:
    proxies = {name: value for name, value in os.environ.items() if name.lower() in ("http_proxy", "https_proxy")}
    created = engine.api.create_container(
        image,
        entrypoint=["/usr/bin/env"],
        # On the command line, which the image made from this container replaces; its environment would stay.
        command=[*(f"{name}={value}" for name, value in proxies.items()), *command],
        host_config=engine.api.create_host_config(network_mode=network, **host),
        use_config_proxy=False,
    )
    try:
        yield created["Id"]
    finally:
        engine.api.remove_container(created["Id"], force=True, v=True)


def run_to_end(engine: Engine, container: str, what: str) -> None:
    engine.api.start(container)
    if engine.api.wait(container, timeout=int(stretched(3600)))["StatusCode"]:
        raise StowageError(f"Could not {what}:\n{tail(engine.api.logs(container).decode(errors='replace'))}")


def _commit(engine: Engine, container: str, name: str) -> None:
    repository, tag = name.split(":")
    settings = {"Entrypoint": [""], "Cmd": ["/usr/local/sbin/stowage-boot"], "StopSignal": "SIGRTMIN+3"}
    engine.api.commit(container, repository, tag, conf={**settings, "Env": [_PATH, "container=docker"]})


def base_image(engine: Engine, wanted: str, may_bootstrap: bool, say: Say) -> str:
    """Debian with systemd, containerd and the shields, from WANTED if the engine has that or must pull it."""
    files = {path.name: path.read_bytes() for path in sorted(_RECIPE.iterdir())}
    present = image_id(engine, wanted)
    name = f"stowage-base:{_short_hash(wanted.encode(), *files.values())}"
    with locked(name), engine.errors(f"build the image {name}"):
        if image_id(engine, name):
            return name
        say("Building the nodes' base image. This takes a minute or two, once.")
        packages = files["packages.txt"].decode().split()
        source = wanted if present else may_bootstrap and bootstrap(engine, packages, say)
        if not source:
            say(f"Pulling {wanted}")
            with engine.errors(f"pull {wanted}", " Set container_base_image to a Debian 13 image that it has."):
                engine.api.pull(wanted)
        with scratch_container(engine, source or wanted, ["sh", "/opt/recipe/setup"], "host") as container:
            engine.write_files(container, {f"/opt/recipe/{file}": (text, 0o644) for file, text in files.items()})
            run_to_end(engine, container, f"make a node's base system from {source or wanted}")
            _commit(engine, container, name)
    return name


def gateway_image(engine: Engine, base: str, say: Say) -> str:
    """The base with WireGuard. Only a cluster that has a tunnel needs those packages."""
    name = f"stowage-tunnel:{_short_hash(base.encode(), _ADD_WIREGUARD.encode())}"
    with locked(name), engine.errors(f"build the image {name}"):
        if not image_id(engine, name):
            say("Building the image of the tunnels' container, once.")
            with scratch_container(engine, base, ["sh", "-ec", _ADD_WIREGUARD], "host") as container:
                run_to_end(engine, container, "install wireguard-tools and wireguard-go")
                _commit(engine, container, name)
    return name


def bootstrap(engine: Engine, packages: Sequence[str], say: Say, suite: str = _SUITE) -> str | None:
    """Make Debian from its packages, with no registry. Return the image, or None where that cannot be done."""
    name = f"stowage-debian:{_short_hash(suite.encode(), *map(str.encode, packages))}"
    if image_id(engine, name):
        return name
    if "\nID=debian\n" not in f"\n{read_text('/etc/os-release')}" or engine.info["Architecture"] != os.uname().machine:
        return None
    cache_root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_root()) as folder:
        archive = f"{folder}/root.tar"
        try:
            options = ["--variant=minbase", f"--include={','.join(packages)}"]
            run([_mmdebstrap(), *options, suite, archive], timeout=3600)
        except StowageError as error:
            say(f"Could not bootstrap Debian here, so it will be pulled. {error}")
            return None
        repository, tag = name.split(":")
        engine.api.import_image_from_file(archive, repository, tag, changes=[f"ENV {_PATH}"])
    return name


def _mmdebstrap() -> str:
    """The system's, or else a copy in the cache: it is one script, and nothing is installed on the controller."""

    def unpack(into: Path) -> None:
        lists = into / "lists"
        (lists / "partial").mkdir(parents=True)
        options = ["-o", f"Dir::State::Lists={lists}", "-o", "Dir::Cache::pkgcache=", "-o", "Dir::Cache::srcpkgcache="]
        attempt(["apt-get", *options, "update"], timeout=600)  # Some other source may fail; the download tells.
        run(["env", "-C", str(into), "apt-get", *options, "download", "mmdebstrap"], timeout=600)
        run(["dpkg-deb", "--extract", str(next(into.glob("*.deb"))), str(into)])
        shutil.rmtree(lists)

    return shutil.which("mmdebstrap") or str(cached("mmdebstrap", unpack) / "usr/bin/mmdebstrap")


def node_image(
    engine: Engine, base: str, version: str, payload: Callable[[], Mapping[str, Path]], recipe: str, say: Say
) -> str:
    """The base with a release's programs and images baked in, where a node looks for them."""
    script = _BAKE_SCRIPT.read_bytes()
    name = f"stowage-node:{version}-{_short_hash(base.encode(), recipe.encode(), script)}"
    with locked(name), engine.errors(f"build the image {name}"):
        if image_id(engine, name):
            return name
        files = {f"/opt/stowage/{version}/{relative}": path for relative, path in payload().items()}
        archives = [place for place in files if place.endswith(".tar")]
        say(f"Building the node image for Kubernetes {version}, once.")
        with (
            tempfile.TemporaryFile(dir=cache_root()) as buffer,
            scratch_container(engine, base, ["sh", "/tmp/bake", *archives], "none", **_MAY_MOUNT) as container,
        ):
            with tarfile.open(fileobj=buffer, mode="w", dereference=True) as archive:
                for place, path in files.items():
                    archive.add(path, place.lstrip("/"), filter=_as_root)
            buffer.seek(0)
            engine.api.put_archive(container, "/", buffer)
            if archives:
                engine.write_files(container, {"/tmp/bake": (script, 0o644)})
                run_to_end(engine, container, "unpack Kubernetes' images")
            _commit(engine, container, name)
    return name


def _as_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", mode=0o755, deep=False)
