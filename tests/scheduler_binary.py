"""Ask a real kube-scheduler what it makes of a configuration. It needs no cluster."""

from __future__ import annotations

import socket
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program

# An empty file of this name is in the scheduler's working directory, for configurations that must name a file.
EMPTY_FILE = "stub.conf"


class Answer(NamedTuple):
    accepted: bool
    log: str
    defaulted: str


def ask(version: str, config: bytes, flags: Sequence[str] = ()) -> Answer:
    with tempfile.TemporaryDirectory() as work, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # bound but not listening, so the scheduler's one request is refused at once
        Path(work, EMPTY_FILE).touch()
        Path(work, "in.yaml").write_bytes(config)
        result = subprocess.run(
            [
                program("kube-scheduler", version),
                "--config=in.yaml",
                "--write-config-to=out.yaml",
                "--secure-port=0",
                f"--master=https://127.0.0.1:{closed.getsockname()[1]}",
                *flags,
            ],
            cwd=work,
            env={"GOMAXPROCS": "1", "GOGC": "off"},  # less processor time for so short a run
            capture_output=True,
            text=True,
            errors="replace",
            timeout=120,
            check=False,
        )
        accepted = result.returncode == 0
        return Answer(
            accepted, result.stderr.replace('\\"', '"'), Path(work, "out.yaml").read_text() if accepted else ""
        )
