"""A model cluster behind a real ansible-playbook.

The playbooks, the roles, the adapter and Ansible's ssh connection are the real ones. The `ssh` program runs each
command here, and the module hands its requests to the model.
"""

import contextlib
import itertools
import json
import shutil
import socketserver
import sys
import tempfile
import threading

from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.context import Task
from installation import ROOT

from .run import declared

_SSH = """#!/usr/bin/env bash
host=${@: -2:1}
export MODEL_HOST=${host%%.*} MODEL_FOLDER=$(dirname "$0")
echo "${@:1:$#-1}" >> "$MODEL_FOLDER/ssh.log"
if [ -e "$MODEL_FOLDER/lost/$MODEL_HOST" ]; then cat "$MODEL_FOLDER/lost/$MODEL_HOST" >&2; exit 255; fi
exec sh -c "${@: -1}"
"""
_SERVE = """
import json, os, socket

def serve(request, check_mode):
    with socket.socket(socket.AF_UNIX) as model:
        model.connect({socket!r})
        model.sendall(json.dumps([os.environ["MODEL_HOST"], request]).encode() + b"\\n")
        return json.load(model.makefile())
"""


def _install(project, socket):
    home = project.folder / "collections/ansible_collections/stowage/kubeadm"
    (home / "plugins/modules").mkdir(parents=True)
    for name in ("meta", "playbooks", "roles", "plugins/module_utils", "plugins/plugin_utils", "plugins/lookup"):
        (home / name).symlink_to(ROOT / name)
    for name in ("plugins/action", "plugins/inventory"):
        for path in shutil.copytree(ROOT / name, home / name).glob("*.py"):
            path.write_text(f"{path.read_text()}\nimport fakes.stand_ins\n")
    module, swap = (
        (ROOT / "plugins/modules/_operation.py").read_text(),
        {"stowage._operations": _SERVE.format(socket=socket)},
    )
    (home / "plugins/modules/_operation.py").write_text(
        module.replace("_Importer(code)", f"_Importer(code | {swap!r})")
    )
    project.write("ssh", _SSH).chmod(0o755)
    project.env |= {"ANSIBLE_COLLECTIONS_PATH": str(project.folder / "collections"), "PYTHONPATH": str(ROOT / "tests")}


def _write_inventory(project, cluster):
    workers = [name for name in cluster.nodes if name not in cluster.machines]
    project.write("hosts.ini", "\n".join(["[kube_control_plane]", *cluster.machines, "[kube_node]", *workers]))


@contextlib.contextmanager
def serving(project, cluster):
    """Yield the variables with which the hosts of hosts.ini, and the containers, reach CLUSTER."""
    numbers = itertools.count()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            host, request = json.loads(self.rfile.readline())
            name, signature, _ = declared(request["operation"])
            bound = signature.bind(**request["arguments"])
            bound.apply_defaults()
            try:
                task = Task(str(next(numbers)), host)
                reply = {"value": cluster.perform(task, name, bound.arguments)}
            except StowageError as error:
                reply = {"failed": True, "msg": str(error)}
            reply["identity"] = {"hostname": host, "machine": host, "authorities": []}
            self.wfile.write(json.dumps(reply).encode())

    # A socket's path must be shorter than pytest's are.
    with tempfile.TemporaryDirectory() as short, socketserver.UnixStreamServer(f"{short}/model", Handler) as server:
        _install(project, server.server_address)
        _write_inventory(project, cluster)
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield cluster.variables | {
                "ansible_become": False,
                "ansible_python_interpreter": sys.executable,
                "ansible_ssh_executable": str(project.folder / "ssh"),
                "ansible_ssh_transfer_method": "piped",
            }
        finally:
            server.shutdown()
