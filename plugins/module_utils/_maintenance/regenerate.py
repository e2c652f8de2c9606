"""What kubeadm would write on this node, found by letting it write into folders of its own."""

from __future__ import annotations

import ctypes
import errno
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from .._base.deadlines import spoken, stretched
from .._base.errors import StowageError
from .._base.files import read_text, write
from .._base.gate import reads
from .._base.system import tail
from .._host.kubeadm import kubeadm_environment
from .._host.kubelet import FOLDER as KUBELET
from .._host.payload import PAYLOADS

MANIFESTS = Path("/etc/kubernetes/manifests")
_CLONE_NEWNS, _MS_RDONLY, _MS_REMOUNT, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x20000, 1, 0x20, 0x1000, 0x4000, 0x40000
# In a user namespace a mount must keep these.
_KEPT_FLAGS = {"nosuid": 2, "nodev": 4, "noexec": 8}


def _mounts() -> dict[bytes, int]:
    """Each mount point that can be written to, with its flags. Pods' volumes, which may hang, are hidden anyway."""
    found = {}
    for fields in map(bytes.split, Path("/proc/self/mountinfo").read_bytes().splitlines()):
        point = re.sub(rb"\\(\d{3})", lambda octal: bytes([int(octal.group(1), 8)]), fields[4])
        options = fields[5].decode().split(",")
        if "rw" in options and not point.startswith((b"/proc", b"/sys", bytes(KUBELET.resolve()) + b"/")):
            found[point] = sum(_KEPT_FLAGS.get(option, 0) for option in options)
    return found


def _sandboxed(argv: list[str], stand_ins: dict[Path, Path], stdin: str, environment: dict[str, str]) -> str:
    """Run a program for which each folder of STAND_INS is replaced by another, and all else is read-only."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter() -> None:
        if libc.unshare(_CLONE_NEWNS) or libc.mount(b"none", b"/", None, _MS_REC | _MS_PRIVATE, None):
            raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
        mounts = _mounts()
        for real, stand_in in stand_ins.items():
            if libc.mount(bytes(stand_in), bytes(real), None, _MS_BIND, None):
                raise OSError(ctypes.get_errno(), f"cannot cover {real}")
        for point in mounts.keys() - {bytes(real.resolve()) for real in stand_ins}:
            refused = libc.mount(b"none", point, None, _MS_REMOUNT | _MS_BIND | _MS_RDONLY | mounts[point], None)
            # These mean that no path leads there: it is covered, gone, or another user's FUSE mount.
            if refused and ctypes.get_errno() not in (errno.ENOENT, errno.EINVAL, errno.EACCES, errno.ESTALE):
                raise OSError(ctypes.get_errno(), "cannot make a mount read-only")

    try:
        done = subprocess.run(
            argv,
            input=stdin,
            text=True,
            capture_output=True,
            preexec_fn=enter,
            env=environment,
            timeout=stretched(180),
            check=False,
        )
    except subprocess.TimeoutExpired as error:
        raise StowageError(f"kubeadm did not say what it would write within {spoken(180)}") from error
    except subprocess.SubprocessError as error:
        raise StowageError(f"could not ask kubeadm what it would write: {error}") from error
    if done.returncode:
        raise StowageError(f"could not ask kubeadm what it would write:\n{tail(done.stderr)}")
    return done.stdout


def write_patches(folder: Path, patches: dict[str, str]) -> list[str]:
    """Return kubeadm's option for them."""
    for name, text in patches.items():
        write(folder / name, text.encode())
    return [f"--patches={folder}"] if patches else []


def _naming_patches(config: str, folder: Path) -> str:
    """kubeadm takes no flag beside --config. The first document is the InitConfiguration."""
    return f"patches: {json.dumps({'directory': str(folder)})}\n{config}" if folder.exists() else config


def _copy_files(source: Path, copy: Path, pattern: str) -> None:
    """Into a new folder, with their contents in place of links."""
    copy.mkdir(parents=True, exist_ok=True)
    for path in filter(Path.is_file, source.glob(pattern)):
        shutil.copyfile(path, copy / path.name)


def _not_copied(folder: str, names: list[str]) -> list[str]:
    """Old backups, the manifests, and sockets such as Konnectivity's."""
    return [name for name in names if name in ("tmp", MANIFESTS.name) or Path(folder, name).is_socket()]


@reads
def regenerate(config: str | None, patches: dict[str, str], proxies: dict[str, str]) -> dict[str, str]:
    """By path. CONFIG is given for a control-plane node.

    Where kubeadm or this function writes, the copy has no link. Other links stay, and lead to what is read-only.
    """
    with tempfile.TemporaryDirectory() as name:
        folder, root = Path(name), MANIFESTS.parent
        # All of /etc/kubernetes, since kubeadm also keeps backups and renews files there.
        stand_ins = {root: folder / "etc", KUBELET: folder / "kubelet"}
        shutil.copytree(root, folder / "etc", symlinks=True, ignore=_not_copied)
        _copy_files(MANIFESTS, folder / "etc/manifests", "*")
        _copy_files(KUBELET / "pki", folder / "kubelet/pki", "*")
        for pattern in ("*.yaml", "*.env"):
            _copy_files(KUBELET, folder / "kubelet", pattern)
        option, environment = write_patches(folder / "patches", patches), kubeadm_environment(proxies)
        _sandboxed(["kubeadm", "upgrade", "node", "phase", "kubelet-config", *option], stand_ins, "", environment)
        found = {str(KUBELET / "config.yaml"): read_text(folder / "kubelet/config.yaml")}
        if config:
            copies = folder / "etc/manifests"
            phases = [["control-plane", "all"], *([["etcd", "local"]] if (copies / "etcd.yaml").exists() else [])]
            for path in copies.iterdir():
                path.unlink()
            config = _naming_patches(config, folder / "patches")
            for phase in phases:
                _sandboxed(["kubeadm", "init", "phase", *phase, "--config=/dev/stdin"], stand_ins, config, environment)
            found.update({str(MANIFESTS / path.name): read_text(path) for path in copies.glob("*.yaml")})
        return found


@reads
def print_addon(
    addon: str, flags: list[str], config: str, patches: dict[str, str], proxies: dict[str, str], fetched: str | None
) -> str:
    """From FLAGS if there are any, and otherwise from CONFIG. With FETCHED, the kubeadm of that version is asked."""
    kubeadm = str(PAYLOADS / fetched / "bin/kubeadm") if fetched else "kubeadm"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name, "patches")
        write_patches(folder, patches)
        command = [kubeadm, "init", "phase", "addon", addon, "--print-manifest", *(flags or ["--config=/dev/stdin"])]
        return _sandboxed(command, {}, _naming_patches(config, folder), kubeadm_environment(proxies))
