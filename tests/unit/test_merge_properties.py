"""Merging is idempotent, loses nothing and leaves the nodes in agreement, however their files are spelt."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

import yaml
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import (
    DesiredConfig,
    NodeConfig,
    desired_config,
    differences,
    expanded_profiles,
    reconcile,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge.node import write
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import read
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

seeded = settings(max_examples=100, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)

HEAD = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
VERSION = Version(1, 34, 3)
FLAGS = ["--kubeconfig=/etc/kubernetes/scheduler.conf", "--leader-elect=true"]
NAMES = st.sampled_from(["default-scheduler", "a", "b", "on", "010"])
# The same objects turn up in several profiles, where PyYAML writes them as anchors and aliases.
PLUGINS = st.sampled_from(
    [
        {"score": {"enabled": [{"name": "ImageLocality", "weight": 3}]}},
        {"score": {"enabled": [{"name": "NodeAffinity", "weight": 4}, {"name": "ImageLocality", "weight": 5}]}},
        {"multiPoint": {"disabled": [{"name": "ImageLocality"}]}},
    ]
)
ARGS = st.sampled_from([[{"name": "InterPodAffinity", "args": {"hardPodAffinityWeight": n}}] for n in (0, 7)])
PROFILE = st.fixed_dictionaries(
    {"schedulerName": NAMES},
    optional={"plugins": PLUGINS, "pluginConfig": ARGS, "percentageOfNodesToScore": st.integers(0, 100)},
)
EXTENDER = st.fixed_dictionaries(
    {"urlPrefix": st.sampled_from(["http://a", "http://b"]), "filterVerb": st.sampled_from(["filter", "yes"])}
)


def profiles(entry: st.SearchStrategy[Any]) -> st.SearchStrategy[list[Any]]:
    return st.lists(entry, max_size=4, unique_by=lambda profile: profile["schedulerName"])


CONFIG = st.fixed_dictionaries(
    {
        "clientConnection": st.fixed_dictionaries(
            {"kubeconfig": st.sampled_from(["/a", "/b"])}, optional={"qps": st.just(7.5)}
        )
    },
    optional={
        "profiles": profiles(PROFILE),
        "extenders": st.lists(EXTENDER, max_size=2, unique_by=lambda extender: extender["urlPrefix"]),
        "parallelism": st.integers(1, 15),
        "leaderElection": st.fixed_dictionaries({"resourceName": st.sampled_from(["x", "z"])}),
    },
).map(lambda fields: HEAD | fields)
ENTRY = (
    PROFILE
    | st.fixed_dictionaries({"schedulerName": NAMES, "preset": st.sampled_from(["pack", "pack-resilient", "stock"])})
    | st.fixed_dictionaries({"schedulerName": st.sampled_from(["a", "b", "c"]), "state": st.just("absent")})
)
DESIRED = profiles(ENTRY).map(desired_config) | CONFIG.map(
    lambda config: desired_config(file=json.dumps(config).encode())
)
JUNK_KEYS = st.sampled_from(["name", "args", "schedulerName", "plugins", "pluginConfig", "queueSort", "multiPoint"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 200) | st.sampled_from(["", "a", "y", "1", "a\nb", "- # x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(JUNK_KEYS, inner, max_size=3),
    max_leaves=8,
)


@st.composite
def spelling(draw: st.DrawFn, config: dict[str, Any]) -> bytes:
    """The configuration as somebody might have written it. In YAML, every line has a numbered comment above it."""
    if draw(st.integers(0, 7)) == 0:
        return json.dumps(config).encode()
    text = yaml.safe_dump(
        config,
        default_flow_style=draw(st.sampled_from([False, False, None, True])),
        default_style='"' if "\\n" in json.dumps(config) or '"y"' in json.dumps(config) else None,
        indent=draw(st.sampled_from([2, 4])),
        sort_keys=draw(st.booleans()),
        explicit_start=draw(st.booleans()),
        width=1000,
    )
    text = "".join(f"# note {number}.\n{line}\n" for number, line in enumerate(text.splitlines()))
    return text.replace("\n", draw(st.sampled_from(["\n", "\r\n"]))).encode(
        draw(st.sampled_from(["utf-8", "utf-8-sig"]))
    )


FILE = CONFIG.flatmap(spelling)


def by(key: str, entries: Any) -> dict[str, Any]:
    return {entry[key]: entry for entry in entries or ()}


@seeded
@given(FILE, DESIRED)
def test_the_desired_config_is_met_and_nothing_else_is_lost(content: bytes, desired: DesiredConfig) -> None:
    outcome = reconcile([NodeConfig("cp", content, FLAGS, VERSION)], desired)["cp"]
    assert outcome.content is not None
    before, after, wanted = read(content), read(outcome.content), read(desired.file) if desired.file else {}
    assert after == outcome.config
    assert outcome.changed == (outcome.content != content)

    default = {"default-scheduler": {"schedulerName": "default-scheduler"}}
    expected = (
        default | by("schedulerName", before.get("profiles")) | by("schedulerName", expanded_profiles(desired, VERSION))
    )
    assert (by("schedulerName", after.get("profiles")) or default) == {
        name: profile for name, profile in expected.items() if name not in desired.absent
    }
    extenders = by("urlPrefix", before.get("extenders")) | by("urlPrefix", wanted.get("extenders"))
    assert by("urlPrefix", after.get("extenders")) == extenders
    assert after.get("parallelism") == (before | wanted).get("parallelism")
    assert after.get("leaderElection") == before.get("leaderElection")
    assert after["clientConnection"] == wanted.get("clientConnection", {}) | before["clientConnection"]


@seeded
@given(FILE, PROFILE)
def test_adding_a_profile_keeps_every_comment(content: bytes, profile: dict[str, Any]) -> None:
    desired = desired_config([profile | {"schedulerName": "new"}])
    after = reconcile([NodeConfig("cp", content, FLAGS, VERSION)], desired)["cp"].content
    assert after is not None
    assert after.count(b"# note ") == content.count(b"# note ")


@seeded
@given(st.data(), CONFIG, DESIRED)
def test_nodes_end_in_agreement_and_a_second_run_changes_nothing(
    data: st.DataObject, config: dict[str, Any], desired: DesiredConfig
) -> None:
    nodes = [NodeConfig("cp-2", data.draw(st.none() | spelling(config)), FLAGS, VERSION)]
    for name in ("cp-1", "cp-3"):
        down = nodes[0].content is not None and data.draw(st.booleans())
        content = data.draw(FILE | st.sampled_from([b"", b"a: ["]) if down else st.none() | spelling(config))
        flags = FLAGS + data.draw(st.sampled_from([[], ["--profiling=false"], ["--kube-api-qps", "9"]]))
        nodes.append(NodeConfig(name, content, flags, VERSION, down))

    first = reconcile(nodes, desired)
    assert reconcile(nodes[::-1], desired) == first
    after = [replace(node, content=first[node.name].content, broken=False) for node in nodes]
    assert differences(after) == ""
    for again in (desired, desired_config()):
        second = reconcile(after, again)
        assert [(second[node.name].changed, second[node.name].content) for node in after] == [
            (False, node.content) for node in after
        ]


@seeded
@given(
    st.data(), st.dictionaries(st.sampled_from("abc"), JUNK, min_size=1), st.dictionaries(st.sampled_from("abd"), JUNK)
)
def test_any_text_can_be_rewritten_to_any_data(data: st.DataObject, old: dict[str, Any], new: dict[str, Any]) -> None:
    assert read(write(HEAD | new, data.draw(spelling(HEAD | old)))) == HEAD | new


@seeded
@given(st.sampled_from([*HEAD, "profiles", "extenders", "clientConnection", "leaderElection"]), JUNK, st.integers(0, 3))
def test_junk_is_merged_or_refused_and_never_crashes(field: str, junk: Any, where: int) -> None:
    content = json.dumps(HEAD | {field: junk}).encode()
    nodes = [NodeConfig("cp-1", content if where < 2 else None, FLAGS, VERSION, broken=where == 1)]
    nodes.append(NodeConfig("cp-2", None, FLAGS, VERSION))
    assert isinstance(differences(nodes), str)
    try:
        desired = desired_config(junk if where == 2 else None, content if where == 3 else None)
        assert "default-scheduler" in reconcile(nodes, desired)["cp-1"].profile_names
    except StowageError as error:
        assert any(place in str(error) for place in ("cp-1", "scheduler_profiles", "scheduler_config_file"))
