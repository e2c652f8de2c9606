"""One node's part of an upgrade."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import tarfile
from pathlib import Path
from typing import TypedDict

from .._base.errors import StowageError
from .._base.files import STATE, between_changes, exclusive, read_text, write
from .._base.gate import reads, writes
from .._base.system import attempt, run, succeeds, tail
from .._host import kubelet, membership, payload, runtime
from .._host.facts import cgroup_version, payloads
from .._host.kubeadm import fix_corefile, kubeadm
from .._kube import etcd
from .._kube.api import Api
from .._scheduler.survey import is_kubespray
from . import installation, progress
from .regenerate import MANIFESTS, write_patches
from .static_pods import hastened

BACKUPS = STATE / "upgrade-backups"
_KEPT = 3
_OWN_PATCHES = Path("/etc/kubernetes/patches")


class UpgradeFacts(membership.NodeIdentity):
    #: How Kubernetes was installed (stowage, apt, dnf, binaries, rpm without dnf, or mixed), and kubeadm's version.
    method: str
    kubeadm: str
    architecture: str
    cgroup: int
    runtime: runtime.Runtime
    kubelet: kubelet.KubeletSettings
    kubespray: bool
    payloads: list[str]
    progress: progress.Progress
    #: The names of the backups that have an etcd snapshot.
    snapshots: list[str]
    files: dict[str, str]
    patches: dict[str, str]


class KubeadmOptions(TypedDict):
    patches: dict[str, str]
    proxies: dict[str, str]
    skipped_phases: list[str]
    ignored_checks: list[str]
    #: In place of its own deadlines.
    timeouts: dict[str, str]


@reads
def upgrade_facts() -> UpgradeFacts:
    with between_changes("node"):  # An interrupted run's kubeadm may still be at work.
        ours = membership.load() is not None
        method, version = installation.describe()
        return {
            **membership.identify(),
            "method": method,
            "kubeadm": version,
            "architecture": os.uname().machine,
            "cgroup": cgroup_version(),
            "runtime": runtime.describe(),
            "kubelet": kubelet.settings(),
            "kubespray": is_kubespray(),
            "payloads": payloads(),
            "progress": progress.load(),
            "snapshots": [path.parent.name for path in BACKUPS.glob("*/etcd.db")],
            "files": progress.kubeadms_files(),
            "patches": {path.name: read_text(path) for path in _OWN_PATCHES.glob("*")} if ours else {},
        }


@writes
def fetch(method: str, version: str, images: payload.Images) -> list[str]:
    """Return the images that the new kubeadm names."""
    with exclusive("node"):
        if method in installation.PACKAGED:
            installation.fetch_packages(method, version, images["environment"])
        payload.ensure_images(version, images)
        return payload.image_names(version, images)


@writes
def ask_new_scheduler(image: str, flags: list[str], mounts: list[list[str]]) -> bool:
    """Have the new version's scheduler read the node's file. False means that there is no way to run it here."""
    if not runtime.has_ctr():
        return False
    binds = [f"--mount=type=bind,src={source},dst={target},options=rbind:ro" for source, target in mounts]
    check = ["kube-scheduler", *flags, "--write-config-to=/dev/null", "--secure-port=0"]
    code, output, errors = attempt(
        runtime.ctr("run", "--rm", "--net-host", *binds, image, f"stowage-check-{os.getpid()}", *check)
    )
    if code:
        raise StowageError(f"the new kube-scheduler rejects its configuration:\n{tail(errors or output, 8)}")
    return True


@writes
def back_up(name: str, snapshot: bool, news: progress.Progress) -> str:
    """Return the folder. It holds keys and Secrets, so only root can read it."""
    folder = BACKUPS / name
    STATE.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tarfile.open(folder / "files.tar.gz", "w:gz") as archive:
        archive.add("/etc/kubernetes", filter=lambda entry: None if entry.name == "etc/kubernetes/tmp" else entry)
        for path in (*kubelet.FOLDER.glob("*.yaml"), *kubelet.FOLDER.glob("*.env")):
            archive.add(path)
    if snapshot:
        etcd.snapshot(folder / "etcd.db")
    for old in sorted(BACKUPS.iterdir())[:-_KEPT]:
        if old.name != news["first_backup"]:
            shutil.rmtree(old)
    progress.note(news)
    return str(folder)


def _arguments(options: KubeadmOptions, folder: Path) -> list[str]:
    in_container = succeeds(["systemd-detect-virt", "--container"])  # It cannot read the kernel's build options.
    lists = {
        "ignore-preflight-errors": {*options["ignored_checks"], *(["SystemVerification"] if in_container else [])},
        "skip-phases": set(options["skipped_phases"]),
    }
    arguments = [f"--{name}={','.join(sorted(values))}" for name, values in lists.items() if values]
    patches = write_patches(folder / "patches", options["patches"])
    if not options["timeouts"]:
        return arguments + patches
    # Only a file can set those, and kubeadm takes no --patches beside one.
    own = {"patches": {"directory": str(folder / "patches")}} if patches else {}
    document = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "UpgradeConfiguration", "apply": own, "node": own}
    write(folder / "config.json", json.dumps({**document, "timeouts": options["timeouts"]}).encode())
    return [*arguments, f"--config={folder / 'config.json'}"]


@writes
def run_kubeadm(version: str, first: bool, options: KubeadmOptions, node: str) -> dict[str, str]:
    """Return the files that it has written."""
    with exclusive("node"), progress.running_kubeadm(version):
        folder = STATE / "upgrade-patches"
        shutil.rmtree(folder, ignore_errors=True)
        command = ["apply", f"v{version}", "--yes"] if first else ["node"]
        program = str(payload.PAYLOADS / version / "bin/kubeadm")
        is_control_plane = os.path.exists(MANIFESTS / "kube-apiserver.yaml")
        with hastened(node) if is_control_plane else contextlib.nullcontext():
            kubeadm(["upgrade", *command, *_arguments(options, folder)], None, program, options["proxies"])
        shutil.rmtree(folder, ignore_errors=True)
        if membership.load() and is_control_plane:
            fix_corefile(Api(patience=60))
        return progress.kubeadms_files()


@writes
def replace_kubelet(method: str, version: str) -> None:
    with exclusive("node"):
        installation.install(method, version)
        run(["systemctl", "daemon-reload"])
        run(["systemctl", "restart", "kubelet"])


@writes
def tidy(method: str, version: str) -> None:
    """Our own nodes run from the payload, and keep the last one for a restore. Others need none."""
    progress.forget(version)
    kept = sorted(payload.PAYLOADS.glob("*"), key=lambda path: [int(n) for n in path.name.split(".") if n.isdecimal()])
    for folder in kept[:-2] if method == "stowage" else [payload.PAYLOADS / version]:
        shutil.rmtree(folder, ignore_errors=True)
    if method != "stowage" and payload.PAYLOADS.exists() and not any(payload.PAYLOADS.iterdir()):
        payload.PAYLOADS.rmdir()
