"""Making a host ready for kubeadm."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import stat
from pathlib import Path
from typing import TypedDict

from .._agent.config import TUNNEL_SERVICE
from .._base.deadlines import spoken
from .._base.errors import StowageError
from .._base.files import STATE, decoded, exclusive, read, read_text, rewrite, write
from .._base.gate import reads, writes
from .._base.system import attempt, poll, run, succeeds, tail
from . import membership, packages, payload, runtime

#: Files that were there before ours, under their own paths, for the reset to put back.
ORIGINALS = STATE / "originals"
SWAP_MARK = "# swap is off for Kubernetes (Stowage): "
CNI_PLUGINS = Path("/opt/cni/bin")


class NodeFile(TypedDict):
    #: In base64.
    content: str
    mode: int
    #: The one to restart when it changes, or "".
    service: str


class Setup(TypedDict):
    record: membership.NodeRecord
    version: str
    packages: list[str]
    cni_package: str
    cni_folder: str
    environment: dict[str, str]
    files: dict[str, NodeFile]
    modules: list[str]
    sysctls: dict[str, str]
    swap_off: bool
    images: payload.Images


def _tune_kernel(modules: list[str], settings: dict[str, str]) -> None:
    for module in modules:
        if not Path("/sys/module", module).exists():
            attempt(["modprobe", module])  # It may be built in. If it is missing, what needs it says so.
    for name, value in settings.items():
        with contextlib.suppress(FileNotFoundError):
            Path("/proc/sys", name.replace(".", "/")).write_text(value)


def without_swap(fstab: str) -> str:
    return re.sub(r"^(?=[ \t]*[^#\s]\S*[ \t]+\S+[ \t]+swap\b)", SWAP_MARK, fstab, flags=re.M)


def _is_swapping() -> bool:
    return len(read_text("/proc/swaps").splitlines()) > 1


def _turn_swap_off() -> bool:
    changed = rewrite("/etc/fstab", without_swap)
    if _is_swapping():
        run(["swapoff", "--all"], timeout=900)
        run(["systemctl", "mask", "swap.target"])  # zram and GPT partitions are not in fstab.
        return True
    return changed


def _stale_services(files: dict[str, NodeFile], record: membership.NodeRecord) -> set[str]:
    stale = {file["service"] for path, file in files.items() if read(path) != decoded(file["content"])}
    stale |= {service for path, service in record.get("files", {}).items() if path not in files}
    return stale | set(record.get("stale", []))


def _write_files(files: dict[str, NodeFile]) -> set[str]:
    """Make our files match, remove those that are ours no longer, and return the services that they concern."""
    record = membership.load() or {}
    before, after = record.get("files", {}), {path: file["service"] for path, file in files.items()}
    for path in files.keys() - before.keys():
        original = ORIGINALS / path.lstrip("/")
        if os.path.exists(path) and not original.exists():
            original.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, original)
    stale = _stale_services(files, record)
    # Noted first, so that a run which is cut short here still restarts them next time.
    membership.update({"files": {**before, **after}, "stale": sorted(stale)})
    for path, file in files.items():
        write(path, decoded(file["content"]), file["mode"])
    for path in before.keys() - files.keys():
        give_back(path)
    membership.update({"files": after})
    return stale


def give_back(path: str) -> None:
    original = ORIGINALS / path.lstrip("/")
    if original.exists():
        shutil.move(str(original), path)
    else:
        Path(path).unlink(missing_ok=True)


def _copy_cni_plugins(folder: str) -> None:
    """Network add-ons install theirs in /opt/cni/bin, so that is where containerd looks."""
    CNI_PLUGINS.mkdir(parents=True, exist_ok=True)
    for name in ("bandwidth", "bridge", "host-local", "loopback", "portmap", "ptp"):
        if not (CNI_PLUGINS / name).exists():
            write(CNI_PLUGINS / name, Path(folder, name).read_bytes(), 0o755)


def _run_service(name: str, restart: bool) -> bool:
    if not restart and succeeds(["systemctl", "is-active", name]):
        return False
    if attempt(["systemctl", "restart", name])[0]:
        log = attempt(["journalctl", "--unit", name, "--lines", "12", "--output", "cat"])[1]
        raise StowageError(f"{name} does not start. It logged:\n{tail(log)}")
    return True


def _services(setup: Setup) -> list[str]:
    """In the order in which they start. The kubelet comes after them."""
    return [*([TUNNEL_SERVICE] if "tunnel_port" in setup["record"] else []), "containerd", "stowage-agent"]


def _missing_packages(setup: Setup) -> list[str]:
    has_plugins = Path(setup["cni_folder"], "ptp").exists() or (CNI_PLUGINS / "ptp").exists()
    return [*setup["packages"], *([] if has_plugins else [setup["cni_package"]])]


def install_packages(setup: Setup) -> bool:
    missing = _missing_packages(setup)
    if missing:
        packages.install(missing, setup["environment"])
    return bool(missing)


@reads
def setup_changes(setup: Setup) -> list[str]:
    """What `prepare` would do to a member. Files are only named: some hold passwords."""
    record, files = membership.load() or {}, setup["files"]
    found = [f"install {package}" for package in _missing_packages(setup)]
    if any(record.get(key) != value for key, value in setup["record"].items()):
        found.append("update its record")
    for path, file in files.items():
        if read(path) != decoded(file["content"]) or stat.S_IMODE(os.stat(path).st_mode) != file["mode"]:
            found.append(f"write {path}")
    found += [f"remove {path}" for path in record.get("files", {}) if path not in files]
    if setup["swap_off"] and (_is_swapping() or without_swap(read_text("/etc/fstab")) != read_text("/etc/fstab")):
        found.append("turn swap off")
    stale = _stale_services(files, record)
    for service in (*_services(setup), "kubelet"):
        if service in stale or not succeeds(["systemctl", "is-active", service]):
            found.append(f"restart {service}")
    return found


@writes
def prepare(setup: Setup) -> bool:
    """Say whether anything changed."""
    with exclusive("node"):
        state = membership.state() or membership.PREPARED
        changed = membership.update({**setup["record"], "state": state})
        changed |= install_packages(setup)
        _copy_cni_plugins(setup["cni_folder"])
        stale = _write_files(setup["files"])
        _tune_kernel(setup["modules"], setup["sysctls"])
        if setup["swap_off"]:
            changed |= _turn_swap_off()
        if state != membership.MEMBER:
            changed |= payload.link_programs(setup["version"], ["kubeadm", "kubelet", "kubectl"])
        if stale:
            run(["systemctl", "enable", *_services(setup), "kubelet"])  # This reloads the units too.
        for service in _services(setup):
            changed |= _run_service(service, service in stale)
        if not poll(runtime.has_ctr, 30):
            raise StowageError(f"containerd runs, but has not answered in {spoken(30)}. See `journalctl -u containerd`")
        if state == membership.MEMBER:
            changed |= _run_service("kubelet", "kubelet" in stale)
        else:
            changed |= payload.ensure_images(setup["version"], setup["images"])
        membership.update({"stale": []})
        return changed or bool(stale)
