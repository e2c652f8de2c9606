"""One run of a playbook against a model cluster, with faults at chosen node operations."""

import contextlib
import copy
import functools
import inspect
import json
import os
import pickle
import random
import re
import tempfile
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from ansible_collections.stowage.kubeadm.plugins.module_utils._base import gate
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._operations import find
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.context import Context, Play, Task
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.variables import Variables
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._text import yaml_edit

from .playbook import Playbook

#: An operation fails before it acts, or it acts and its host is lost, or it acts and the controller is killed.
FAILS, LOST, KILLED = WAYS = ("fails", "lost", "killed")
SEED = os.environ.get("STOWAGE_TEST_SEED", "0")
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
# These take the lock or end it. Every other write needs it.
_LOCKING = ("lock.lock", "lock.unlock", "survey.lock_and_survey", "transaction.settle")


class Killed(BaseException):
    """No rescue runs, and no `always`."""


class Call(NamedTuple):
    host: str
    operation: str


@functools.cache
def declared(name):
    """The operation's file and function, its signature, and whether it writes."""
    operation = find(name)
    return (
        ".".join(name.split(".")[-2:]).removeprefix("_operations."),
        inspect.signature(operation),
        gate.access(operation),
    )


def _as_json(value):
    return json.loads(json.dumps(value))


class FakeContext(Context):
    def __init__(self, run, root, task):
        super().__init__(root, task, Variables(run.variables.get))
        self._run = run

    @property
    def play(self):
        return self._run.play

    def vars_of(self, host):
        return self.vars

    def show(self, text, warning=False):
        pass

    def decrypted(self, path):
        raise NotImplementedError

    @gate.writes
    def upload(self, path):
        return f"/uploads/{path.name}"

    def download(self, make, path):
        raise NotImplementedError

    def _send(self, request, deadline):
        name, signature, access = declared(request["operation"])
        run, call, request = self._run, Call(self.host, name), _as_json(request)
        if self.host in run.lost:
            raise self._lost("no route to host")
        bound = signature.bind(**request["arguments"])
        bound.apply_defaults()
        assert access is gate.Access.READS or not self.check_mode, f"{call} writes in check mode"
        assert access is not gate.Access.WRITES or request["surveyed"], f"{call} writes before any survey"
        if access is not gate.Access.READS and call.operation not in _LOCKING:
            assert run.cluster.is_held_by(self.role.holder), f"{call} writes without the lock"

        way = run.faults.get(len(run.calls))
        run.calls.append(call)
        if way == FAILS:
            reply = {"failed": True, "msg": "it broke"}
        else:
            try:
                reply = {"value": run.cluster.perform(self.task, call.operation, bound.arguments)}
            except StowageError as error:
                reply = {"failed": True, "msg": str(error)}
        if way == KILLED:
            raise Killed
        if way == LOST:
            run.lost.add(self.host)
            raise self._lost("the connection was closed")
        return _as_json(reply | {"identity": {"hostname": self.host, "machine": self.host, "authorities": []}})


class Run:
    """Runs the cluster's playbook, and checks the outcome. FAULTS are ways, by the number of the call."""

    def __init__(self, cluster, faults=None, check_mode=False, **variables):
        self.cluster, self.faults, self.check_mode = cluster, faults or {}, check_mode
        #: A killed run has no report.
        self.calls, self.lost, self.report = [], set(), None
        order = random.Random(cluster.seed)
        control_plane = order.sample(list(cluster.machines), len(cluster.machines))
        hosts = order.sample(list(cluster.nodes), len(cluster.nodes))
        workers = [host for host in hosts if host not in control_plane]
        playbook = Playbook(cluster.playbook, {"all": hosts, "control_plane": control_plane}, self._step, order)
        groups = {"all": hosts, "kube_control_plane": control_plane, "kube_node": workers}
        self.play = Play(playbook.hosts, inventory="hosts.yml", groups=groups, hostvars={host: {} for host in hosts})
        cluster.begin_run()
        with tempfile.TemporaryDirectory(dir=_IN_MEMORY) as self._folder, contextlib.suppress(Killed):
            self.variables = {"cluster_dir": self._folder, **cluster.variables, **variables}
            is_well = playbook.run()
            self.report = playbook.stats["stowage"]
            assert self.report["failed"] != is_well
        cluster.end_run(self)

    def _step(self, job, arguments, task_id, host, once):
        context = FakeContext(self, Path(self._folder), Task(task_id, host, self.check_mode, run_once=once))
        return job.run(context, **arguments)

    @property
    def succeeded(self):
        return bool(self.report) and not self.report["failed"]

    @property
    def errors(self):
        return "\n".join(self.report["errors"])

    def index(self, operation):
        """The number of its first call."""
        return [call.operation for call in self.calls].index(operation)


def _remembered(function):
    """Each caller gets its own copy of the result."""
    stored = functools.cache(lambda *arguments: pickle.dumps(function(*arguments)))
    return lambda *arguments: pickle.loads(stored(*arguments))


def _condition(cluster):
    """Equal for two models that differ only in the ids and times of their runs."""
    return re.sub(r"\d{8}T\w+-\w+|since .*? UTC", "", repr(vars(cluster) | {"acts": []}))


# Hundreds of runs parse the same few documents, which would take much of their time.
@mock.patch.object(yaml_edit, "_first_document", _remembered(yaml_edit._first_document))
def break_each_call(cluster, way, earlier=None):
    """On copies of CLUSTER, break each call in turn, and see that the next run finishes.

    With EARLIER faults, only the calls after those: a rescue's.
    """
    earlier = earlier or {}
    recorded = Run(copy.deepcopy(cluster), earlier)
    assert earlier or recorded.succeeded, recorded.errors
    finished = set()
    for number, call in list(enumerate(recorded.calls))[max(earlier, default=-1) + 1 :]:
        try:
            broken = copy.deepcopy(cluster)
            assert Run(broken, {**earlier, number: way}).calls[number] == call
            broken.pause(random.Random(f"{cluster.seed} {number}"))
            if _condition(broken) not in finished:
                finished.add(_condition(broken))
                following = Run(broken)
                assert following.succeeded, following.errors
        except Exception as error:
            error.add_note(f"Call {number}, {call.operation} on {call.host}: {way}. STOWAGE_TEST_SEED={SEED}")
            raise


def dry_run(cluster):
    """The report of a run in check mode, which must leave the model as it was."""
    before = copy.deepcopy(vars(cluster))
    run = Run(cluster, check_mode=True)
    assert run.succeeded, run.errors
    assert vars(cluster) | {"acts": []} == before | {"acts": []}
    return run.report
