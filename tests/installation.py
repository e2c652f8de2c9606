"""Install the working tree as a user would, in a folder outside the checkout."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[1]
#: The programs of the environment that runs the tests.
TOOLS = Path(sys.executable).parent


def environment(collections: Path, programs: Path = TOOLS) -> dict[str, str]:
    """One in which Ansible has its default settings, no hosts, and no collection but those in COLLECTIONS."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "GIT_"))}
    kept.pop("PYTHONPATH", None)
    config = collections.parent / "empty.cfg"
    config.parent.mkdir(parents=True, exist_ok=True)
    config.touch()
    return {
        **kept,
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "ANSIBLE_CONFIG": str(config),
        "ANSIBLE_HOME": str(collections.parent / "ansible-home"),
        "ANSIBLE_COLLECTIONS_PATH": str(collections),
        "ANSIBLE_COLLECTIONS_SCAN_SYS_PATH": "false",
        "ANSIBLE_INVENTORY": str(ROOT / "no-inventory.yml"),
    }


def run(*command: str | Path, cwd: Path, env: Mapping[str, str] | None = None, code: int = 0) -> str:
    """Return the standard output. Any exit code but CODE fails, with all that the command said."""
    result = subprocess.run(
        command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600, check=False
    )
    if result.returncode != code:
        raise AssertionError(f"{command} exited with {result.returncode}:\n{result.stdout}\n{result.stderr}")
    return result.stdout


def _tarball(folder: Path, env: Mapping[str, str]) -> str:
    run("ansible-galaxy", "collection", "build", "--output-path", folder, ROOT, cwd=folder, env=env)
    return str(next(folder.glob("stowage-kubeadm-*.tar.gz")))


def git_url(folder: Path, env: Mapping[str, str]) -> str:
    """A repository of what `git add -A` would commit, so that work which is not committed yet is tested too."""
    repository = folder / "repository"
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT, env=env)
    for name in filter(None, listed.split("\0")):
        if os.path.lexists(ROOT / name):
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, repository / name, follow_symlinks=False)
    settings = ("user.name=Test", "user.email=test@example.org", "commit.gpgsign=false")
    git = ("git", *(word for setting in settings for word in ("-c", setting)))
    for arguments in (("init",), ("add", "--all"), ("commit", "--message", "The working tree")):
        run(*git, *arguments, cwd=repository, env=env)
    return f"git+{repository.as_uri()}"


def install(how: Literal["tarball", "git"], folder: Path) -> Path:
    """Install the collection under FOLDER, and return the collections path. The tarball stays in FOLDER."""
    collections = folder / "collections"
    env = environment(collections)
    source = {"tarball": _tarball, "git": git_url}[how](folder, env)
    run("ansible-galaxy", "collection", "install", "--offline", "-p", collections, source, cwd=folder, env=env)
    return collections


def runtime_venv(folder: Path, package: str | Path | None = None) -> Path:
    """Make a virtual environment under FOLDER with only PACKAGE or requirements.txt, and return its bin folder."""
    folder.mkdir(parents=True, exist_ok=True)
    programs, env = folder / "venv/bin", environment(folder / "collections")
    run(sys.executable, "-m", "venv", "--without-pip", programs.parent, cwd=folder, env=env)
    pip = (sys.executable, "-m", "pip", "--python", programs / "python")
    run(*pip, "install", "--quiet", "--no-compile", package or f"-r{ROOT}/requirements.txt", cwd=folder, env=env)
    return programs
