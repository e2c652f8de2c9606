"""The `stowage` command, installed as a user would install it."""

import functools
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import installation
import pexpect

from . import runner

ESCAPES = re.compile(r"\x1b\[[\d;?]*[A-Za-z]")


@functools.cache
def installed(how):
    """The command's path, in a fresh environment outside the checkout. HOW is "wheel" or "git"."""
    folder = Path(tempfile.mkdtemp(prefix=f"{how}-", dir=runner.home()))
    env = installation.environment(folder / "collections")
    if how == "git":
        source = installation.git_url(folder, env)
    else:
        installation.run(sys.executable, "-m", "build", "--wheel", f"--outdir={folder}", cwd=runner.ROOT, env=env)
        source = next(folder.glob("stowage-*.whl"))
    return installation.runtime_venv(folder, source) / "stowage"


class Command:
    """With no Ansible settings, and no Ansible on the PATH, as under pipx."""

    def __init__(self, how, folder):
        self.program, self.folder = str(installed(how)), folder
        everything = os.environ | runner.environment()
        self.env = {name: value for name, value in everything.items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
        folders = self.env["PATH"].split(os.pathsep)
        self.env["PATH"] = os.pathsep.join(each for each in folders if not Path(each, "ansible-playbook").exists())
        self.env["TERM"] = "xterm"

    def __call__(self, *argv, code=0):
        done = subprocess.run(
            [self.program, *map(str, argv)],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        done.output = done.stderr + done.stdout
        print(f"--- stowage {argv}\n{done.output}")
        assert done.returncode == code and "\x1b" not in done.output
        return done

    def report(self, *argv, code=0):
        done = self(*argv, "--json", code=code)
        assert done.stderr == ""
        return json.loads(done.stdout)

    def on_terminal(self, *argv, dialogue=(), code=0):
        """DIALOGUE has each text to wait for, with the keys to press or a function that gives them."""
        child = pexpect.spawn(
            self.program,
            list(map(str, argv)),
            cwd=self.folder,
            env=self.env,
            encoding="utf-8",
            dimensions=(40, 160),
            # A shell's background job ignores Ctrl-C, and hands that down.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        seen = ""
        try:
            for awaited, keys in dialogue:
                child.expect_exact(awaited, timeout=300)
                seen += child.before + child.after
                child.send(keys() if callable(keys) else keys)
            child.expect(pexpect.EOF, timeout=600)
        finally:
            seen = ESCAPES.sub("", seen + (child.before or ""))
            print(f"--- stowage {argv}\n{seen[-3000:]}")
            child.close()
        assert child.exitstatus == code
        return seen
