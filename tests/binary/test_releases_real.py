"""The table of releases against the real programs. Each run ends while it reads its flags, so no server starts."""

from __future__ import annotations

import functools
import itertools
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._kube.objects import CONTROL_PLANE_COMPONENTS
from ansible_collections.stowage.kubeadm.plugins.plugin_utils import _releases as releases
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._providers.sources.conda import program
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version

pytestmark = pytest.mark.long

VERSIONS = [Version.parse(text) for text in ("1.25.3", "1.29.4", "1.30.3", "1.31.4", "1.32.3", "1.33.4", "1.34.3")]
COMPONENTS = ("kubelet", *CONTROL_PLANE_COMPONENTS)

each_version = pytest.mark.parametrize("version", VERSIONS, ids=str)
each_step = pytest.mark.parametrize(("before", "version"), list(itertools.pairwise(VERSIONS)), ids=str)
each_component = pytest.mark.parametrize("component", COMPONENTS)
# The API server has the most gates, and the kubelet reads its own in another way.
each_gate_reader = pytest.mark.parametrize("component", ["kube-apiserver", "kubelet"])


def said(name: str, version: Version, *arguments: str) -> str:
    environment = {"GOMAXPROCS": "1", "GOGC": "off"}  # less processor time for so short a run
    argv = [str(program(name, version)), *arguments]
    done = subprocess.run(argv, env=environment, capture_output=True, text=True, timeout=60, check=False)
    return done.stdout + done.stderr


def with_gates(component: str, version: Version, gates: Mapping[str, bool]) -> str:
    # The kubelet answers --version before it looks at its gates, and opens its file after.
    stop = "--config=/dev/null/absent" if component == "kubelet" else "--version"
    pairs = ",".join(f"{name}={str(value).lower()}" for name, value in gates.items())
    return said(component, version, stop, f"--feature-gates={pairs}")


def refuses_gate(component: str, version: Version, gate: str) -> bool:
    return f"unrecognized feature gate: {gate}" in with_gates(component, version, {gate: True})


def refuses_flag(component: str, version: Version, flag: str) -> bool:
    return f"unknown flag: --{flag}" in said(component, version, "--version", f"--{flag}=1")


@functools.cache
def usage(component: str, version: Version) -> str:
    return said(component, version, "--help")


def flags_in_help(component: str, version: Version) -> set[str]:
    return set(re.findall(r"^ {2}(?:-\w, | {4})--([\w-]+)", usage(component, version), re.M))


def gates_in(text: str) -> set[str]:
    """A help text leaves out the gates that are stable or deprecated."""
    return set(re.findall(r"(\w+)=true\|false \(", text)) - {"AllAlpha", "AllBeta"}


@each_version
@each_gate_reader
def test_every_removed_gate_is_refused(component: str, version: Version) -> None:
    assert [gate for gate in releases.removed_gates(version) if not refuses_gate(component, version, gate)] == []


@each_version
@each_gate_reader
def test_a_locked_gate_takes_its_value_and_no_other(component: str, version: Version) -> None:
    locked = releases.locked_gates(version)
    assert not re.search("unrecognized feature gate|is locked", with_gates(component, version, locked))
    answers = {gate: with_gates(component, version, {gate: not value}) for gate, value in locked.items()}
    assert [gate for gate, answer in answers.items() if "is locked" not in answer] == []


@each_step
@each_component
def test_an_earlier_gate_that_is_not_listed_takes_both_values(
    component: str, before: Version, version: Version
) -> None:
    earlier = gates_in(usage(component, before)) | releases.locked_gates(before).keys()
    free = earlier - releases.removed_gates(version).keys() - releases.locked_gates(version).keys()
    assert len(free) > 30
    for value in (True, False):
        answer = with_gates(component, version, dict.fromkeys(sorted(free), value))
        assert re.findall(r"unrecognized feature gate: \w+|\w+ to \w+, feature is locked", answer) == []


@each_version
@each_component
def test_every_removed_flag_is_refused(component: str, version: Version) -> None:
    removed = releases.removed_flags(component, version)
    assert [flag for flag in removed if not refuses_flag(component, version, flag)] == []


@each_step
@each_component
def test_an_earlier_flag_that_is_refused_is_listed(component: str, before: Version, version: Version) -> None:
    earlier = flags_in_help(component, before)
    assert len(earlier) > 30
    unlisted = earlier - flags_in_help(component, version) - releases.removed_flags(component, version).keys()
    assert [flag for flag in sorted(unlisted) if refuses_flag(component, version, flag)] == []


@each_step
@each_component
def test_a_flag_is_not_listed_later_than_it_went(component: str, before: Version, version: Version) -> None:
    new = releases.removed_flags(component, version).keys() - releases.removed_flags(component, before).keys()
    assert [flag for flag in sorted(new) if refuses_flag(component, before, flag)] == []


@each_version
def test_kubeadms_images(version: Version) -> None:
    images = said("kubeadm", version, "config", "images", "list", f"--kubernetes-version=v{version}").split()
    etcd = releases.default_etcd(version)
    assert etcd
    assert f"registry.k8s.io/etcd:{releases.etcd_tag(etcd)}" in images
    assert f"registry.k8s.io/pause:{releases.release(version).pause}" in images


@each_version
def test_kubeadms_api(version: Version, tmp_path: Path) -> None:
    old, needs = tmp_path / "old.yaml", releases.release(version)
    old.write_text(f"apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\nkubernetesVersion: v{version}\n")
    assert ("/etcd:" in said("kubeadm", version, "config", "images", "list", f"--config={old}")) == needs.reads_v1beta3
    defaults = said("kubeadm", version, "config", "print", "init-defaults")
    assert f"apiVersion: kubeadm.k8s.io/{needs.kubeadm_api}\n" in defaults


@each_version
def test_the_api_servers_flag_for_watches(version: Version) -> None:
    is_known = not refuses_flag("kube-apiserver", version, "shutdown-watch-termination-grace-period")
    assert is_known == releases.release(version).drains_watches


@each_version
def test_kubeadms_gates(version: Version) -> None:
    def is_refused(gate: str) -> bool:
        flags = (f"--kubernetes-version=v{version}", f"--feature-gates={gate}=true")
        return "unrecognized feature-gate" in said("kubeadm", version, "config", "images", "list", *flags)

    helps = (said("kubeadm", each, "config", "images", "list", "--help") for each in VERSIONS if each <= version)
    removed = releases.removed_kubeadm_gates(version).keys()
    assert set(filter(is_refused, gates_in("".join(helps)) | removed)) == removed
