"""The validator and the real kube-scheduler must give the same verdict.

STOWAGE_TEST_VERSIONS   the versions to compare with, separated by commas
STOWAGE_TEST_MUTATIONS  how many mutated configurations to try on each
STOWAGE_TEST_SEED       the seed of the first one; the others count up from it
"""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import validate
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from scheduler_binary import ask
from scheduler_cases import ODDITIES
from scheduler_mutations import mutant

VERSIONS = os.environ.get("STOWAGE_TEST_VERSIONS", "1.25.3,1.34.3").split(",")
MUTATIONS = int(os.environ.get("STOWAGE_TEST_MUTATIONS", "200"))
FIRST_SEED = int(os.environ.get("STOWAGE_TEST_SEED", "0"))


@pytest.mark.parametrize("version", VERSIONS)
def test_mutated_configurations_get_the_real_verdict(version: str) -> None:
    disagreements, accepted = [], 0
    for seed in range(FIRST_SEED, FIRST_SEED + MUTATIONS):
        source, flags = mutant(version, seed)
        answer = ask(version, source, flags)
        errors = validate(source, Version.parse(version), flags=flags).errors
        accepted += answer.accepted
        # Whether a named file exists is for the node to say.
        if answer.accepted == bool(errors) and "no such file" not in answer.log:
            disagreements.append(f"seed {seed} {flags}\n{source!r}\nreal: {answer.log[-500:]}\nours: {errors}")
    assert not disagreements, "\n\n".join(disagreements)
    assert MUTATIONS < 100 or 0.1 < accepted / MUTATIONS < 0.9, "the mutations must try both verdicts"


@pytest.mark.parametrize("version", VERSIONS)
def test_the_schedulers_own_defaulted_file_is_accepted(version: str) -> None:
    """It spells out every field, so this fails when a release adds one that the schema lacks."""
    answer = ask(version, b"apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n")
    assert validate(answer.defaulted.encode(), Version.parse(version)).errors == []


def test_the_oddities_in_the_unit_tests_carry_the_real_verdict() -> None:
    real = {name: ask("1.34.3", source).accepted for name, (source, _) in ODDITIES.items()}
    assert real == {name: accepted for name, (_, accepted) in ODDITIES.items()}


@pytest.mark.long
def test_the_table_matches_the_binaries() -> None:
    script = Path(__file__).parents[2] / "scripts" / "build_scheduler_table.py"
    result = subprocess.run([sys.executable, script, "--check"], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
