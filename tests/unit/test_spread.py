import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.spread import spread

WEB = {"app": "web"}
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"


def rules(constraints):
    return [(c["topologyKey"], c["whenUnsatisfiable"], c.get("minDomains")) for c in constraints]


def test_at_least_two_nodes():
    assert spread(WEB, nodes=2) == [
        {
            "topologyKey": HOSTNAME,
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "minDomains": 2,
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": WEB},
            "matchLabelKeys": ["pod-template-hash"],
        }
    ]


def test_zones_alone():
    assert rules(spread(WEB, zones="3")) == [(ZONE, "DoNotSchedule", 3)]


def test_nodes_are_required_only_where_the_zones_do_not_imply_them():
    assert rules(spread(WEB, 4, 2)) == [(HOSTNAME, "DoNotSchedule", 4), (ZONE, "DoNotSchedule", 2)]
    assert rules(spread(WEB, 2, 2)) == [(HOSTNAME, "ScheduleAnyway", None), (ZONE, "DoNotSchedule", 2)]


def test_a_whole_selector_passes_through():
    selector = {"matchLabels": WEB, "matchExpressions": [{"key": "tier", "operator": "Exists"}]}
    assert spread(selector, 2)[0]["labelSelector"] == selector


def test_skew_and_revision_labels_can_be_chosen():
    (constraint,) = spread(WEB, 2, max_skew="3", match_label_keys=["release", "app"], kube_version="v1.27.0")
    assert (constraint["maxSkew"], constraint["matchLabelKeys"]) == (3, ["release"])
    assert "matchLabelKeys" not in spread(WEB, 2, match_label_keys=[])[0]


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ("web", {}, "takes the labels"),
        ({}, {}, "no labels"),
        ({"matchLabels": {}}, {}, "no labels"),
        ({"matchLabels": "web"}, {}, "matchLabels must be a mapping"),
        ({"matchLabels": WEB, "tier": "x"}, {}, "Move or remove tier"),
        ({"matchExpressions": ["tier"]}, {}, "each with a key"),
        ({"my app": "web"}, {}, "not a label name"),
        ({"version": 1.10}, {}, "put a number in quotes"),
        (WEB, {"nodes": None}, "Say how far"),
        *((WEB, {"nodes": bad}, "nodes is .* whole number") for bad in (0, -1, 2.5, True, "two")),
        (WEB, {"zones": 0}, "zones is 0"),
        (WEB, {"max_skew": 0}, "max_skew is 0"),
        (WEB, {"match_label_keys": "release"}, "list of label names"),
        (WEB, {"kube_version": "1.26.9"}, "1.27 or later"),
    ],
)
def test_bad_input_says_what_to_give(labels, options, message):
    with pytest.raises(StowageError, match=message):
        spread(labels, **{"nodes": 2} | options)


def test_ansible_runs_the_filter_and_shows_its_errors(tmp_path):
    tasks = [
        {"copy": {"dest": str(tmp_path / "out"), "content": "{{ labels | stowage.kubeadm.spread(2) | to_json }}"}},
        {"debug": {"msg": "{{ labels | stowage.kubeadm.spread(nodes=0) }}"}},
    ]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"labels": {"app": "{{ 'web' }}"}}, "tasks": tasks}
    (tmp_path / "play.yml").write_text(json.dumps([play]))
    result = subprocess.run(
        [sys.executable, "-m", "ansible", "playbook", "play.yml"],
        cwd=tmp_path,
        env={**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(Path(__file__).parents[2] / "collections")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert "nodes is 0. Give a whole number" in result.stdout + result.stderr
    assert json.loads((tmp_path / "out").read_text()) == spread(WEB, 2)
