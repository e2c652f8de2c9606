"""Imported into ansible-playbook, this takes the place of Docker, the downloads and the rehearsal's scheduler."""

from pathlib import Path

from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs._shared import placement
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.consolidate import steps
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker import members
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.docker.engine import Engine
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.upstream import Upstream
from support.project import BRACES

from .rehearsal import FakeRehearsal

_CONTAINERS = [members.Member(f"cp{n}", "stowage", ("control-plane",), f"192.0.2.{n}", "running") for n in (1, 2, 3)]

Engine.find = lambda: Engine("/bin/false", "unix:///nonexistent", {}, True)
Engine.link_target = lambda *_: f"/opt/stowage/{BRACES}/bin/kubelet"
members.containers = lambda engine, cluster=None, role=None: [] if role else _CONTAINERS
Upstream.payload = lambda self, *_: dict.fromkeys(self.names(True), Path(__file__))
steps.Rehearsal, placement.lab_version = FakeRehearsal, lambda version: version
