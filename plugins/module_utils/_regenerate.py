"""What kubeadm would write on this node, found by letting it write into folders of its own."""

from __future__ import annotations

import ctypes
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from ._errors import StowageError
from ._files import read_text, write
from ._kubeadm import kubeadm_environment
from ._system import tail

MANIFESTS = Path("/etc/kubernetes/manifests")
KUBELET = Path("/var/lib/kubelet")
_CLONE_NEWNS, _MS_BIND, _MS_REC, _MS_PRIVATE = 0x20000, 0x1000, 0x4000, 0x40000


def _sandboxed(argv: list[str], stand_ins: dict[Path, Path], stdin: str, environment: dict[str, str]) -> None:
    """Run a program for which each folder of STAND_INS is replaced by another."""
    libc = ctypes.CDLL(None, use_errno=True)

    def enter() -> None:
        if libc.unshare(_CLONE_NEWNS) or libc.mount(b"none", b"/", None, _MS_REC | _MS_PRIVATE, None):
            raise OSError(ctypes.get_errno(), "cannot make a mount namespace")
        for real, stand_in in stand_ins.items():
            if libc.mount(bytes(stand_in), bytes(real), None, _MS_BIND, None):
                raise OSError(ctypes.get_errno(), f"cannot cover {real}")

    try:
        done = subprocess.run(
            argv,
            input=stdin,
            text=True,
            capture_output=True,
            preexec_fn=enter,
            env=environment,
            timeout=180,
            check=False,
        )
    except subprocess.SubprocessError as error:
        raise StowageError(f"could not ask kubeadm what it would write: {error}") from error
    if done.returncode:
        raise StowageError(f"could not ask kubeadm what it would write:\n{tail(done.stderr)}")


def write_patches(folder: Path, patches: dict[str, str]) -> list[str]:
    """Return kubeadm's option for them."""
    for name, text in patches.items():
        write(folder / name, text.encode())
    return [f"--patches={folder}"] if patches else []


def regenerate(config: str | None, patches: dict[str, str], proxies: dict[str, str]) -> dict[str, str]:
    """By path. CONFIG is given for a control-plane node."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # All of /etc/kubernetes, since kubeadm also keeps backups and renews files there.
        stand_ins = {MANIFESTS.parent: folder / "etc", KUBELET: folder / "kubelet"}
        shutil.copytree(MANIFESTS.parent, folder / "etc", symlinks=True, ignore=shutil.ignore_patterns("tmp"))
        shutil.copytree(KUBELET / "pki", folder / "kubelet/pki", symlinks=True)
        for path in (*KUBELET.glob("*.yaml"), *KUBELET.glob("*.env")):
            shutil.copy(path, folder / "kubelet")
        option, environment = write_patches(folder / "patches", patches), kubeadm_environment(proxies)
        _sandboxed(["kubeadm", "upgrade", "node", "phase", "kubelet-config", *option], stand_ins, "", environment)
        found = {str(KUBELET / "config.yaml"): read_text(folder / "kubelet/config.yaml")}
        if config:
            copies = folder / "etc/manifests"
            phases = [["control-plane", "all"], *([["etcd", "local"]] if (copies / "etcd.yaml").exists() else [])]
            for path in copies.iterdir():
                if path.is_file():
                    path.unlink()
            if patches:  # It takes no flag beside --config. The first document is the InitConfiguration.
                config = f"patches: {json.dumps({'directory': str(folder / 'patches')})}\n{config}"
            for phase in phases:
                _sandboxed(["kubeadm", "init", "phase", *phase, "--config=/dev/stdin"], stand_ins, config, environment)
            found.update({str(MANIFESTS / path.name): read_text(path) for path in copies.glob("*.yaml")})
        return found
