"""Taking our change out of a file that a colleague has edited since."""

from __future__ import annotations

import json
import random
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import pytest
import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._scheduler.revert import revert
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.location import DEFAULT_LOCATION
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._cluster.manifest import Manifest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import (
    NodeConfig,
    desired_config,
    reconcile,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from cluster_facts import DEFAULT_PATH, STOCK_MANIFEST, scheduler_file


def merged(content: bytes, *profiles: dict[str, Any]) -> bytes:
    result = reconcile([NodeConfig("cp", content, [], Version(1, 34, 3))], desired_config(profiles))["cp"].content
    assert result and result != content
    return result


def swap(content: bytes, old: bytes, new: bytes) -> bytes:
    assert content.count(old) == 1
    return content.replace(old, new)


STOCK = STOCK_MANIFEST.encode()
INTERIM, FIRST = (Manifest(STOCK).edited(DEFAULT_LOCATION, stamp) for stamp in ("interim", "first"))
SECOND = Manifest(FIRST).edited(DEFAULT_LOCATION, "second")
DROPPED = Manifest(FIRST).edited(None, "dropped")
FLAG, ELECT = f"    - --config={DEFAULT_PATH}\n".encode(), b"    - --leader-elect=true\n"
VERBOSE = b"    - --v=3\n"
STAMP = b"    stowage.kubeadm/restart: first\n"
CONFIG = scheduler_file("batch")
PACK = {"schedulerName": "pack", "preset": "pack"}
ADDED = merged(CONFIG, PACK)
REMOVED = merged(CONFIG, {"schedulerName": "batch", "state": "absent"})
SETTING = b"parallelism: 8\n"


def test_with_no_edit_of_theirs() -> None:
    assert {revert(STOCK, [INTERIM, FIRST], current) for current in (STOCK, INTERIM, FIRST)} == {STOCK}
    assert revert(STOCK, [], STOCK) == STOCK
    assert revert(STOCK, [], STOCK + b"# note\n") is None


@pytest.mark.parametrize("written", [INTERIM, FIRST], ids=["interim", "final"])
@pytest.mark.parametrize("flags", [VERBOSE + FLAG, FLAG + VERBOSE])
def test_their_flag_beside_ours(written: bytes, flags: bytes) -> None:
    assert revert(STOCK, [INTERIM, FIRST], swap(written, FLAG, flags)) == swap(STOCK, ELECT, ELECT + VERBOSE)


@pytest.mark.parametrize("lines", [STAMP + b"    team: a\n", b"    team: a\n" + STAMP])
def test_our_header_stays_for_their_annotation(lines: bytes) -> None:
    expected = yaml.safe_load(STOCK)
    expected["metadata"]["annotations"] = {"team": "a"}
    assert yaml.safe_load(revert(STOCK, [FIRST], swap(FIRST, STAMP, lines)) or "") == expected
    current = swap(SECOND, STAMP.replace(b"first", b"second"), lines.replace(b"first", b"second"))
    assert revert(FIRST, [SECOND], current) == swap(FIRST, STAMP, lines)


@pytest.mark.parametrize("tail", [SETTING, b"- schedulerName: theirs\n", b"\n# note\n", b"x: |\n  a: 1\n\n  a: 1\n"])
@pytest.mark.parametrize("ours", [ADDED, REMOVED], ids=["added", "removed"])
def test_what_they_append_stays(ours: bytes, tail: bytes) -> None:
    assert revert(CONFIG, [ours], ours + tail) == CONFIG + tail


def test_their_setting_stays_in_its_profile() -> None:
    line = b"  percentageOfNodesToScore: 5\n"
    assert revert(CONFIG, [REMOVED], REMOVED + line) == swap(CONFIG, b"scheduler\n", b"scheduler\n" + line)


def test_a_stale_buffer_is_left_alone() -> None:
    for before, ours, current in [
        (STOCK, [INTERIM, FIRST], swap(STOCK, ELECT, ELECT + VERBOSE)),
        (STOCK, [FIRST], swap(STOCK, b"metadata:\n", b"metadata:\n  annotations:\n    team: a\n")),
        (STOCK, [FIRST], swap(STOCK, b"status:", b"  - emptyDir: {}\n    name: scratch\nstatus:")),
        (FIRST, [SECOND], swap(FIRST, FLAG, FLAG + VERBOSE)),
        (CONFIG, [ADDED], CONFIG + SETTING),
        (CONFIG, [REMOVED], CONFIG + SETTING),
    ]:
        assert revert(before, ours, current) == current


SIDECAR = b"  - name: sidecar\n    volumeMounts:\n    - mountPath: /c\n      name: schedulerconfig\n  hostNetwork"
IMPLIED = CONFIG.partition(b"profiles:")[0]
UNNAMED = IMPLIED + b"profiles:\n- percentageOfNodesToScore: 5\n"
CONFLICTS = {
    "our flag changed": (STOCK, FIRST, swap(FIRST, FLAG, b"    - --config=/theirs\n")),
    "our flag deleted": (STOCK, FIRST, swap(FIRST, FLAG, b"")),
    "our volume mounted": (STOCK, FIRST, swap(FIRST, b"  hostNetwork", SIDECAR)),
    "a second --config": (FIRST, DROPPED, swap(DROPPED, ELECT, ELECT + b"    - --config=/theirs\n")),
    "a key in our profile": (CONFIG, ADDED, ADDED + b"  percentageOfNodesToScore: 5\n"),
    "a comment in our profile": (CONFIG, ADDED, ADDED + b"  # note\n"),
    "our profile renamed": (CONFIG, ADDED, swap(ADDED, b"schedulerName: pack", b"schedulerName: tight")),
    "the same profile twice": (ADDED, CONFIG, CONFIG + b"- schedulerName: pack\n  percentageOfNodesToScore: 5\n"),
    "the same key twice": (CONFIG + b"parallelism: 4\n", CONFIG, SETTING + CONFIG),
    "the same key in quotes": (CONFIG + b"parallelism: 4\n", CONFIG, b'"parallelism": 8\n' + CONFIG),
    "no profiles before": (IMPLIED, merged(IMPLIED, PACK), merged(IMPLIED, PACK) + b"- schedulerName: theirs\n"),
    "no name before": (UNNAMED, merged(UNNAMED, PACK), merged(UNNAMED, PACK) + b"- schedulerName: theirs\n"),
    "indented anew": (STOCK, FIRST, yaml.safe_dump(yaml.safe_load(FIRST), indent=4).encode()),
    "our list indented": (CONFIG, REMOVED, swap(REMOVED, b"- sched", b"  - sched")),
    "in flow style": (CONFIG, ADDED, IMPLIED + f"profiles: {json.dumps(yaml.safe_load(ADDED)['profiles'])}\n".encode()),
    "an alias": (CONFIG, ADDED, swap(ADDED, b"profiles:", b"profiles: &all") + b"copy: *all\n"),
    "a second document": (CONFIG, ADDED, ADDED + b"---\n" + SETTING),
    "emptied": (CONFIG, ADDED, b""),
    "another file": (CONFIG, ADDED, SETTING),
}


@pytest.mark.parametrize("name", CONFLICTS)
def test_conflicts_are_refused(name: str) -> None:
    before, ours, current = CONFLICTS[name]
    assert revert(before, [ours], current) is None


SPELLINGS: dict[str, Callable[[bytes], bytes]] = {
    "crlf": lambda content: content.replace(b"\n", b"\r\n"),
    "no final newline": bytes.rstrip,
    "bom": lambda content: content.decode().encode("utf-8-sig"),
    "utf-16": lambda content: content.decode().encode("utf-16"),
    "json": lambda content: json.dumps(yaml.safe_load(content), indent=2).encode(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_other_spellings_are_merged_or_refused(name: str) -> None:
    spell = SPELLINGS[name]
    for before, ours in ((spell(CONFIG), spell(ADDED)), (spell(CONFIG), ADDED), (CONFIG, ADDED)):
        result = revert(before, [ours], spell(ADDED + SETTING))
        assert result is None or yaml.safe_load(result) == yaml.safe_load(CONFIG + SETTING)
    assert revert(spell(CONFIG), [spell(ADDED)], spell(ADDED)) == spell(CONFIG)
    if name in ("crlf", "no final newline"):
        assert spell(revert(spell(CONFIG), [spell(ADDED)], spell(ADDED + SETTING)) or b"").count(b"parallelism") == 1


def load(content: bytes) -> Any:
    return yaml.load(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def identity(item: Any) -> str:
    return str(item.get("schedulerName") or item.get("name") or item) if isinstance(item, dict) else str(item)


def facts(data: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every scalar with its place. Items go by name."""
    if isinstance(data, dict | list):
        for step, value in data.items() if isinstance(data, dict) else ((identity(item), item) for item in data):
            yield from facts(value, (*path, step))
    elif data is not None:
        yield path, data


def random_edit(content: bytes, chance: random.Random) -> bytes:
    """Add an entry beside a line, change that line's value, or delete it with what is under it."""
    lines = content.decode().splitlines(keepends=True)
    at = chance.randrange(len(lines))
    line = lines[at]
    column, is_item = len(line) - len(line.lstrip()), line.lstrip().startswith("- ")
    deeper = (" " * (column + 1),) if is_item else (" " * (column + 1), " " * column + "- ")
    end = next((index for index in range(at + 1, len(lines)) if not lines[index].startswith(deeper)), len(lines))
    entry = "theirs: 1" if not is_item else "- name: theirs" if ":" in line else "- --theirs"
    action = chance.choice(["before", "after", "change", "delete"])
    if action == "delete":
        del lines[at:end]
    elif action == "change" and ": " in line:
        lines[at] = line.partition(": ")[0] + ": theirs\n"
    else:
        lines.insert(at if action == "before" else end, " " * column + entry + "\n")
    return "".join(lines).encode()


def test_a_result_means_before_with_their_edit() -> None:
    chance, outcomes = random.Random(1), Counter[str]()
    changed = merged(ADDED, {"schedulerName": "batch", "percentageOfNodesToScore": 9})
    emptied = merged(ADDED, {"schedulerName": "pack", "state": "absent"})
    pairs = [(STOCK, FIRST), (FIRST, SECOND), (FIRST, DROPPED), (CONFIG, ADDED), (ADDED, changed), (ADDED, emptied)]
    for before, ours in pairs:
        old, written = set(facts(load(before))), set(facts(load(ours)))
        for _ in range(100):
            current = random_edit(ours, chance)
            new = set(facts(load(current)))
            result = revert(before, [ours], current)
            if result is not None:
                assert Counter(facts(load(result))) == Counter((old - (written - new)) | (new - written)), current
                assert set(current.splitlines()) - set(ours.splitlines()) <= set(result.splitlines())
            # Independent: it is in no entry that we touched, and takes none away from around ours.
            mine, theirs = ({path for path, _ in each} for each in (old ^ written, new ^ written))
            if not any(one[:-1] == other[: len(one) - 1] and len(one) > 1 for one in theirs for other in mine) and not (
                {path[:2] for path in mine if path[0] == "profiles"} & {path[:2] for path in theirs}
            ):
                outcomes["refused" if result is None else "merged"] += 1
    assert outcomes["merged"] > 250
    assert outcomes["refused"] < 0.05 * outcomes["merged"], outcomes


def test_a_list_in_flow_style_stays_so_and_can_be_taken_back() -> None:
    volumes = b"  volumes: [{name: kubeconfig, hostPath: {path: /etc/kubernetes/scheduler.conf}}]\n"
    before = STOCK.partition(b"  volumes:")[0] + volumes + b"status: {}\n"
    ours = Manifest(before).edited(DEFAULT_LOCATION, "first")
    edited, expected = (swap(each, b"    - --bind", VERBOSE + b"    - --bind") for each in (ours, before))
    assert revert(before, [ours], edited) == expected
