"""kubeadm and the kubelet as they were installed on this host, and replacing them in the same way."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

from .._base.errors import StowageError
from .._base.files import read_text, rewrite, write
from .._base.system import attempt, run
from .._host import membership, payload
from .._host.packages import apt

_PROGRAMS = ("kubeadm", "kubelet", "kubectl")
_APT = Path("/etc/apt")


def _paths() -> dict[str, str]:
    found = {name: shutil.which(name) for name in _PROGRAMS}
    unit = re.search(r"path=(\S+/kubelet) ", attempt(["systemctl", "show", "--property=ExecStart", "kubelet"])[1])
    found["kubelet"] = unit.group(1) if unit else found["kubelet"]
    return {name: path for name, path in found.items() if path}


def _package(path: str) -> str | None:
    code, output, _ = attempt(["dpkg-query", "--search", path])
    return None if code else output.partition(":")[0]


def describe() -> tuple[str, str]:
    """How they were installed, and kubeadm's version."""
    paths = _paths()
    if "kubeadm" not in paths or "kubelet" not in paths:
        raise StowageError("it has no kubeadm, or no kubelet")
    packaged = {name for name in ("kubeadm", "kubelet") if _package(paths[name])}
    if membership.load():
        method = "stowage"
    elif any(attempt(["rpm", "--query", "--file", path])[0] == 0 for path in paths.values()):
        method = "rpm"
    else:
        method = {0: "binaries", 1: "mixed", 2: "apt"}[len(packaged)]
    return method, run([paths["kubeadm"], "version", "--output", "short"]).strip()


def for_minor(sources: str, version: str) -> str:
    """Kubernetes has an apt repository for each minor version, with the version in its address. So has CRI-O."""
    place = f"/v{version.rpartition('.')[0]}/deb"
    ours = re.compile(r"^(?![ \t]*#|.*(?:cri-o|addons)).*$", re.M)
    return ours.sub(lambda line: re.sub(r"/v1\.\d+/deb\b", place, line.group()), sources)


def _source_files() -> list[Path]:
    return [
        path
        for pattern in ("sources.list", "sources.list.d/*.list", "sources.list.d/*.sources")
        for path in _APT.glob(pattern)
    ]


def _apt_options(version: str) -> list[str]:
    """apt with the new repository, beside the host's own state, which stays as it is until the upgrade."""
    stage = payload.PAYLOADS / version / ".apt"
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "sources.list.d", "State::Lists": "lists"}
    options = [f"Dir::{name}={stage / place}" for name, place in places.items()]
    options += [f"Dir::Cache={stage / 'cache'}", f"Dir::Cache::Archives={stage / 'archives'}"]
    return [word for option in options for word in ("-o", option)]


def _wanted_packages(version: str) -> list[str]:
    names = dict.fromkeys(filter(None, map(_package, _paths().values())))
    return [f"{name}={version}-*" for name in names]


def fetch_packages(version: str, environment: dict[str, str]) -> None:
    """Download the packages, and unpack the new kubeadm where the upgrade runs it from."""
    stage = payload.PAYLOADS / version / ".apt"
    for folder in ("sources.list.d", "lists/partial", "archives/partial", "cache"):
        (stage / folder).mkdir(parents=True, exist_ok=True)
    for path in _source_files():
        shutil.copy(path, stage / path.relative_to(_APT))
        rewrite(stage / path.relative_to(_APT), lambda text: for_minor(text, version))
    options = _apt_options(version)
    apt([*options, "update"], environment)
    download = ["install", "--download-only", "--reinstall", "--allow-change-held-packages"]
    apt([*options, *download, *_wanted_packages(version)], environment)
    run(["dpkg-deb", "--extract", str(next((stage / "archives").glob("kubeadm_*.deb"))), str(stage / "unpacked")])
    binary = next(path for path in (stage / "unpacked").glob("**/bin/kubeadm"))
    write(payload.PAYLOADS / version / "bin/kubeadm", binary.read_bytes(), 0o755)


def _install_packages(version: str) -> None:
    wanted = _wanted_packages(version)
    # Installing drops a hold, so the list is kept where a run that is cut short finds it again.
    holds = payload.PAYLOADS / version / ".apt/held"
    if not holds.exists():
        write(holds, run(["apt-mark", "showhold"]).encode())
    apt([*_apt_options(version), "install", "--allow-change-held-packages", *wanted], {})
    held = [name for name in (entry.partition("=")[0] for entry in wanted) if name in read_text(holds).split()]
    if held:
        run(["apt-mark", "hold", *held])
    for path in _source_files():
        rewrite(path, lambda text: for_minor(text, version))


def install(method: str, version: str) -> None:
    if method == "stowage":
        payload.link_programs(version, list(_PROGRAMS))
    elif method == "apt":
        _install_packages(version)
    else:
        for name, path in _paths().items():
            if not _package(os.path.realpath(path)):  # Such as the kubectl of a cloud's tools.
                write(path, (payload.PAYLOADS / version / "bin" / name).read_bytes())
