"""Input that is huge, deep or plain noise gets a verdict, never a crash."""

from __future__ import annotations

import json
import tracemalloc
from random import Random
from typing import Any

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import (
    MAX_BYTES,
    coerce,
    read,
    validate,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import DEFAULT_VERSION, Version
from scheduler_cases import HEADER, VERSIONS
from scheduler_mutations import mutant

CUSTOM_ARGS = f"{HEADER}profiles:\n- pluginConfig:\n  - name: Custom\n    args: "  # five levels deep
LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
MERGES = "a0: &a0 {x: 1}\n" + "".join(f"a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}]}}\n" for n in range(60))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))
HOSTILE = {
    "large": (HEADER + "#" * MAX_BYTES, "1 MiB"),
    "deep": ("a: " + "[" * 200_000, "deeper than 64"),
    "deep JSON": ('{"a":' * 100_000, "deeper than 64"),
    "deep blocks": ("- " * 200_000, "deeper than 64"),
    "deep keys": ("? " * 200_000, "deeper than 64"),
    "deep through aliases": (CHAIN, "deeper than 64"),
    "aliases": (LAUGHS, "aliases"),
    "merges": (MERGES, "aliases"),
    "aliases of a long string": (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "aliases"),
}


@pytest.mark.parametrize("name", HOSTILE)
def test_limits_are_enforced_in_little_memory(name: str) -> None:
    text, complaint = HOSTILE[name]
    source = text.encode()
    tracemalloc.start()
    try:
        (error,) = validate(source, DEFAULT_VERSION).errors
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert complaint in error.message
    assert peak < 4 * MAX_BYTES


def test_the_limits_themselves_are_allowed() -> None:
    assert validate(HEADER.ljust(MAX_BYTES, "#").encode(), DEFAULT_VERSION).errors == []
    for extra, accepted in ((59, True), (60, False)):
        text = CUSTOM_ARGS + "[" * extra + "]" * extra
        data = yaml.safe_load(text)
        for source in (text.encode(), json.dumps(data).encode(), data):
            assert (not validate(source, DEFAULT_VERSION).errors) == accepted


def test_data_has_limits_too() -> None:
    loop: dict[str, Any] = {}
    loop["a"] = loop
    for data in (loop, yaml.safe_load(LAUGHS), {"a": "x" * 5 * MAX_BYTES}, {"a": {1}}, {"a": float("nan")}):
        assert len(validate(data, DEFAULT_VERSION).errors) == 1
        with pytest.raises(StowageError):
            coerce(data)


def test_a_flood_of_errors_is_cut_short() -> None:
    errors = validate(f"{HEADER}profiles: [{'1, ' * 5000}]".encode(), DEFAULT_VERSION).errors
    assert len(errors) == 1001
    assert "more errors" in errors[-1].message


@pytest.mark.parametrize(
    "value", ["9" * 5000, "0x" + "f" * 5000, "0." + "1" * 5000, "1" * 5000 + "s", "0" * 5000 + "x"]
)
def test_very_long_numbers_get_short_errors(value: str) -> None:
    for text in (f"{HEADER}leaderElection:\n  leaseDuration: {value}", f'{{"parallelism": {value}}}'):
        errors = validate(text.encode(), DEFAULT_VERSION).errors
        assert errors and all(len(str(error)) < 200 for error in errors)


@pytest.mark.parametrize("version", VERSIONS)
def test_any_bytes_get_a_verdict_of_one_line_findings(version: str) -> None:
    for seed in range(150):
        random, source = Random(seed), bytearray(mutant(version, seed).source)
        for _ in range(seed % 3):
            source[random.randrange(len(source))] = random.randrange(256)
        verdict = validate(bytes(source), Version.parse(version))
        assert all(len(str(finding).splitlines()) == 1 for finding in verdict.errors + verdict.advice), seed


@pytest.mark.parametrize("version", VERSIONS)
def test_an_accepted_file_is_accepted_as_data_and_coerce_leaves_it_alone(version: str) -> None:
    sources = [mutant(version, seed).source for seed in range(150)]
    accepted = [source for source in sources if not validate(source, Version.parse(version)).errors]
    assert len(accepted) > 20
    for source in accepted:
        data = read(source)
        assert validate(data, Version.parse(version)).errors == [], source
        assert coerce(data) == data
