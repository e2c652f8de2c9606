"""Making a host ready for kubeadm."""

from __future__ import annotations

import base64
import contextlib
import os
import re
import shutil
import stat
from pathlib import Path
from typing import Any

from .._base.errors import StowageError
from .._base.files import STATE, exclusive, read, read_text, rewrite, write
from .._base.gate import reads, writes
from .._base.system import attempt, poll, run, succeeds, tail
from . import membership as _membership
from . import packages as _packages
from . import payload as _payload

#: Files that were there before ours, under their own paths, for the reset to put back.
ORIGINALS = STATE / "originals"
SWAP_MARK = "# swap is off for Kubernetes (Stowage): "
CNI_PLUGINS = Path("/opt/cni/bin")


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


def _stale_services(files: dict[str, list[Any]], record: dict[str, Any]) -> set[str]:
    stale = {service for path, (text, _, service) in files.items() if read(path) != base64.b64decode(text)}
    stale |= {service for path, service in record.get("files", {}).items() if path not in files}
    return stale | set(record.get("stale", []))


def _write_files(files: dict[str, list[Any]]) -> set[str]:
    """Make our files match, remove those that are ours no longer, and return the services that they concern."""
    record = _membership.load() or {}
    before: dict[str, str] = record.get("files", {})
    for path in files.keys() - before.keys():
        original = ORIGINALS / path.lstrip("/")
        if os.path.exists(path) and not original.exists():
            original.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, original)
    stale = _stale_services(files, record)
    # Noted first, so that a run which is cut short here still restarts them next time.
    _membership.update(files={**before, **{path: entry[2] for path, entry in files.items()}}, stale=sorted(stale))
    for path, (text, mode, _) in files.items():
        write(path, base64.b64decode(text), mode)
    for path in before.keys() - files.keys():
        give_back(path)
    _membership.update(files={path: entry[2] for path, entry in files.items()})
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


def _missing_packages(setup: dict[str, Any]) -> list[str]:
    has_plugins = Path(setup["cni_folder"], "ptp").exists() or (CNI_PLUGINS / "ptp").exists()
    return [*setup["packages"], *([] if has_plugins else [setup["cni_package"]])]


def install_packages(setup: dict[str, Any]) -> bool:
    packages = _missing_packages(setup)
    if packages:
        _packages.install(packages, setup["environment"])
    return bool(packages)


@reads
def setup_changes(setup: dict[str, Any]) -> list[str]:
    """What `prepare` would do to a member. Files are only named: some hold passwords."""
    record, files = _membership.load() or {}, setup["files"]
    found = [f"install {package}" for package in _missing_packages(setup)]
    if any(record.get(key) != value for key, value in setup["record"].items()):
        found.append("update its record")
    for path, (text, mode, _) in files.items():
        if read(path) != base64.b64decode(text) or stat.S_IMODE(os.stat(path).st_mode) != mode:
            found.append(f"write {path}")
    found += [f"remove {path}" for path in record.get("files", {}) if path not in files]
    if setup["swap_off"] and (_is_swapping() or without_swap(read_text("/etc/fstab")) != read_text("/etc/fstab")):
        found.append("turn swap off")
    stale = _stale_services(files, record)
    for service in ("containerd", "stowage-agent", "kubelet"):
        if service in stale or not succeeds(["systemctl", "is-active", service]):
            found.append(f"restart {service}")
    return found


@writes
def prepare(setup: dict[str, Any]) -> bool:
    """Say whether anything changed."""
    with exclusive("node"):
        state = _membership.state() or _membership.PREPARED
        changed = _membership.update(state=state, **setup["record"])
        changed |= install_packages(setup)
        _copy_cni_plugins(setup["cni_folder"])
        stale = _write_files(setup["files"])
        _tune_kernel(setup["modules"], setup["sysctls"])
        if setup["swap_off"]:
            changed |= _turn_swap_off()
        if state != _membership.MEMBER:
            changed |= _payload.link_programs(setup["version"], ["kubeadm", "kubelet", "kubectl"])
        if stale:
            run(["systemctl", "enable", "containerd", "stowage-agent", "kubelet"])  # This reloads the units too.
        for service in ("containerd", "stowage-agent"):
            changed |= _run_service(service, service in stale)
        if not poll(_payload.has_containerd, 30):
            raise StowageError("containerd runs, but does not answer. See `journalctl -u containerd`")
        if state == _membership.MEMBER:
            changed |= _run_service("kubelet", "kubelet" in stale)
        else:
            changed |= _payload.ensure_images(setup["version"], setup["images"])
        _membership.update(stale=[])
        return changed or bool(stale)
