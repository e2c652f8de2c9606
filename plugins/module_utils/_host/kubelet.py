"""Where this host's kubelet gets its settings from."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import TypedDict

from .._base.files import read_text
from .._base.flags import flag
from .._base.system import attempt

FOLDER = Path("/var/lib/kubelet")
CONFIG = str(FOLDER / "config.yaml")
KUBEADM_FLAGS = str(FOLDER / "kubeadm-flags.env")
PROCESS = "the running kubelet"
# Of two files with one name, systemd reads the one in the later folder.
_DROP_INS = (Path("/run/systemd/system/kubelet.service.d"), Path("/etc/systemd/system/kubelet.service.d"))


class KubeletSettings(TypedDict):
    """Texts, by where they are. They may hold secrets."""

    flags: dict[str, str]
    configuration: dict[str, str]


def pid() -> str:
    """It is "0" while none runs."""
    return attempt(["systemctl", "show", "--property=MainPID", "--value", "kubelet"])[1].strip()


def _command_line() -> list[str]:
    with contextlib.suppress(OSError):  # It ended while we looked.
        return read_text(f"/proc/{pid()}/cmdline").split("\0")[:-1]
    return []


def unit_flags(listing: str, only_drop_ins: bool = False) -> dict[str, str]:
    """From `systemctl cat`: the lines of each unit file that can hold flags, and the environment files it names."""
    found, parts = {}, re.split(r"^# (/\S+(?:\.service|\.conf))$", listing.replace("\\\n", " "), flags=re.M)
    for path, text in zip(parts[1::2], parts[2::2]):
        if only_drop_ins and path.endswith(".service"):
            continue
        found[path] = "\n".join(re.findall(r"^\s*(?:Environment|ExecStart)\s*=.*", text, re.M))
        for named in re.findall(r"^\s*EnvironmentFile\s*=\s*-?(/.*?)\s*$", text, re.M):
            found[named] = read_text(named)
    return found


def _unit_listing() -> str:
    """`systemctl cat` leaves out a drop-in that was added since the last reload, and an upgrade reloads."""
    added = {path.name: path for folder in _DROP_INS for path in folder.glob("[!.]*.conf")}.values()
    return attempt(["systemctl", "cat", "kubelet"])[1] + "".join(f"\n# {p}\n{read_text(str(p))}" for p in added)


def drop_in_flags() -> dict[str, str]:
    """What would still reach a kubelet whose unit and kubeadm's flags are written anew."""
    found = unit_flags(_unit_listing(), only_drop_ins=True)
    return {path: text for path, text in found.items() if path != KUBEADM_FLAGS}


def settings() -> KubeletSettings:
    argv = _command_line()
    flags = {KUBEADM_FLAGS: read_text(KUBEADM_FLAGS), **unit_flags(_unit_listing())}
    paths = [CONFIG, flag(argv, "config") or CONFIG, str(FOLDER / "instance-config.yaml")]
    drop_ins = flag(argv, "config-dir")
    paths += sorted(map(str, Path(drop_ins).rglob("*.conf"))) if drop_ins else []
    return {"flags": {**flags, PROCESS: " ".join(argv)}, "configuration": {path: read_text(path) for path in paths}}
