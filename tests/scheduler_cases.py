"""The model-written files in data/scheduler-configs, and what real kube-scheduler binaries said about each."""

from __future__ import annotations

import csv
from pathlib import Path

FOLDER = Path(__file__).parent / "data" / "scheduler-configs"

with (FOLDER / "verdicts.tsv").open(encoding="utf-8", newline="") as _table:
    _ROWS = list(csv.DictReader(_table, delimiter="\t", quoting=csv.QUOTE_NONE))

VERSIONS = [column for column in _ROWS[0] if column[0].isdigit()]
ACCEPTED_BY = {Path(row["file"]).stem: [version for version in VERSIONS if row[version] == "ok"] for row in _ROWS}


def case(name: str) -> bytes:
    return (FOLDER / "cases" / f"{name}.yaml").read_bytes()


HEADER = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"


def _yaml(text: str) -> bytes:
    return f"{HEADER}{text}\n".encode()


def _custom_args(text: str) -> bytes:
    return _yaml(f"profiles:\n- pluginConfig:\n  - name: Custom\n    args: {text}")


def _json(text: str) -> bytes:
    return f'{{"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"{text}}}'.encode()


_IGNORING = "extenders: [{managedResources: [{name: a.b/c, ignoredByScheduler: true}]}]\n"

# Where Go, its YAML library or the scheduler differ from what Python would assume, and whether 1.34 accepts the file.
ODDITIES: dict[str, tuple[bytes, bool]] = {
    "escaped slash": (_custom_args(r'"a\/b"'), False),
    "slash after an escaped backslash": (_custom_args(r'"a\\/b"'), True),
    "escaped apostrophe": (_custom_args('"it\\\'s"'), True),
    "backslash that ends single quotes": (_custom_args(r"'C:\'"), True),
    "question mark in brackets": (_custom_args("[a?b]"), False),
    "question mark outside brackets": (_custom_args("a?b"), True),
    "colon before a bracket": (_custom_args("[a:]"), True),
    "infinity": (_custom_args(".inf"), False),
    "null key": (_custom_args("{~: 1}"), False),
    "merges that overlap": (_custom_args("{<<: [{a: 1}, {a: 2}]}"), False),
    "quoted merge key": (_custom_args('{"<<": 1}'), True),
    "alias inside its anchor": (_custom_args("&a [*a]"), False),
    "anchor defined twice": (_custom_args("[&a 1, &a 2, *a]"), True),
    "date as a name": (_yaml("profiles: [{schedulerName: 2024-01-01}]"), True),
    "y as a name": (_yaml("profiles: [{schedulerName: y}]"), False),
    "sexagesimal": (_yaml("parallelism: 1:30"), False),
    "octal": (_yaml("percentageOfNodesToScore: 0144"), True),
    "leading zero that is not octal": (_yaml("parallelism: 08"), True),
    "empty duration": (_yaml("leaderElection: {leaseDuration: }"), False),
    "YAML 1.2": (b"%YAML 1.2\n---\n" + _yaml(""), False),
    "BOM": (b"\xef\xbb\xbf" + _yaml(""), True),
    "BOM further down": (_yaml("\ufeff# joined with cat"), False),
    "UTF-16 big-endian": (f"\ufeff{HEADER}".encode("utf-16-be"), True),
    "UTF-16 with no BOM": (HEADER.encode("utf-16-le"), False),
    "Latin-1 comment": (_yaml("") + b"# caf\xe9\n", False),
    "bad byte far into a second document": (_yaml("---\n" + "a: 1\n" * 300) + b"\xff", True),
    "YAML that starts with a brace": (("{" + HEADER.replace("\n", ", ") + "}").encode(), False),
    "YAML in braces after a comment": (("#\n{" + HEADER.replace("\n", ", ") + "}").encode(), True),
    "1.0 in JSON": (_json(', "parallelism": 1.0'), False),
    "1.0 in JSON after a BOM": (b"\xef\xbb\xbf" + _json(', "parallelism": 1.0'), True),
    "JSON with a trailing comma": (_json(","), False),
    "JSON with a second document": (_json("") * 2, False),
    "JSON key twice": (_json(', "parallelism": 1, "parallelism": 1'), False),
    "JSON key twice in custom args": (_json(', "profiles": [{"pluginConfig": [{"args": {"a": 1, "a": 1}}]}]'), True),
    "bad certificate beside a key file": (
        _yaml("extenders: [{tlsConfig: {certData: YQ==, keyFile: stub.conf}}]"),
        False,
    ),
    "bad certificate with no key": (_yaml("extenders: [{tlsConfig: {certData: YQ==}}]"), True),
    "ignored resources that an extender replaces": (
        _yaml(_IGNORING + "profiles: [{pluginConfig: [{name: NodeResourcesFit, args: {ignoredResources: [a b]}}]}]"),
        True,
    ),
    "extender that needs a disabled plugin": (
        _yaml(_IGNORING + "profiles: [{plugins: {multiPoint: {disabled: [{name: NodeResourcesFit}]}}}]"),
        False,
    ),
}
