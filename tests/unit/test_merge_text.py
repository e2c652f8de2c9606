"""What a rewritten file looks like, and what a diff may show."""

from __future__ import annotations

import json
import time

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import (
    NodeConfig,
    desired_config,
    diff,
    reconcile,
    redact,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.validate import read
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version

HEAD = """\
# Ask the platform team first.
apiVersion: 'kubescheduler.config.k8s.io/v1'
kind:\tKubeSchedulerConfiguration
clientConnection: {kubeconfig: "/k #1"}  # mounted é
leaderElection:
    leaderElect: yes
"""
PROFILES = """\
profiles:
# ordinary pods
-   schedulerName: default-scheduler
# batch - jobs
-   schedulerName: batch  # since spring
    percentageOfNodesToScore: 010  # octal
# the last one
-   schedulerName: last
# tuning
parallelism: 0x10
"""


def rewritten(content: str | bytes, *profiles: dict[str, object]) -> str:
    node = NodeConfig("cp", content.encode() if isinstance(content, str) else content, [], Version(1, 34, 3))
    outcome = reconcile([node], desired_config(profiles))["cp"]
    assert outcome.content is not None
    assert read(outcome.content) == outcome.config
    return outcome.content.decode()


@pytest.mark.parametrize(
    ("entry", "before", "after"),
    [
        ({"schedulerName": "new"}, "last\n", "last\n- schedulerName: new\n"),
        ({"schedulerName": "batch", "percentageOfNodesToScore": 9}, "010", "9"),
        ({"schedulerName": "batch"}, "    percentageOfNodesToScore: 010  # octal\n", ""),
        ({"schedulerName": "last", "state": "absent"}, "-   schedulerName: last\n", ""),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_the_changed_lines_change(entry: dict[str, object], before: str, after: str, newline: str) -> None:
    text = HEAD + PROFILES
    assert rewritten(text.replace("\n", newline), entry) == text.replace(before, after).replace("\n", newline)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig"])
def test_other_encodings_become_utf8(encoding: str) -> None:
    assert rewritten((HEAD + PROFILES).encode(encoding), {"schedulerName": "a"}).startswith(HEAD)


def test_a_second_document_stays() -> None:
    assert rewritten(f"---\n{HEAD}---\nnot: [read\n", {"schedulerName": "a"}).endswith(": a\n---\nnot: [read\n")


def test_json_stays_json() -> None:
    text = rewritten(json.dumps(read(HEAD.encode())), {"schedulerName": "a"})
    assert json.loads(text)["profiles"][1] == {"schedulerName": "a"}


def test_comments_in_a_flow_list_stay() -> None:
    text = rewritten(HEAD + "profiles: [ # one\n  {} # two\n] # three\n", {"schedulerName": "a"})
    assert text.startswith(HEAD + "# one\n# two\nprofiles:\n")
    assert "# three" in text


@pytest.mark.parametrize("use", ["plugins: *shared", "plugins:\n    <<: *shared", "plugins: {score: *score}"])
@pytest.mark.parametrize(
    "change", [{"state": "absent"}, {}, {"plugins": {"score": {"enabled": [{"name": "ImageLocality", "weight": 9}]}}}]
)
@pytest.mark.parametrize(("changed", "kept"), [("a", "b"), ("b", "a")])
def test_a_profile_that_shares_an_anchor_keeps_its_meaning(
    use: str, change: dict[str, object], changed: str, kept: str
) -> None:
    text = f"""{HEAD}profiles:
- schedulerName: default-scheduler
- schedulerName: a
  plugins: &shared
    score: &score
      enabled:
      - name: ImageLocality
        weight: 3
- schedulerName: b
  {use}
"""
    result = rewritten(text, {"schedulerName": changed} | change)
    plugins = {"score": {"enabled": [{"name": "ImageLocality", "weight": 3}]}}
    assert {"schedulerName": kept, "plugins": plugins} in read(result.encode())["profiles"]
    assert result.startswith(HEAD)


@pytest.mark.parametrize(
    "name", ["y", "N", "on", "1e3", "0o7", "1_0", "010", "1:20", "2001-01-01", "~", "<<", "a: b", "é"]
)
def test_words_that_a_parser_would_convert_are_quoted(name: str) -> None:
    text = rewritten(HEAD, {"schedulerName": name})
    assert read(text.encode())["profiles"][1] == {"schedulerName": name}
    assert text.endswith('"\n')


@pytest.mark.parametrize(
    "text",
    [
        "keyData: SECRET\nnext: shown\n",
        "- keyData: SECRET\r\n  next: shown\r\n",
        "'keyData' : 'SECRET\n  SECRET'\nnext: shown",
        "  keyData: |-\n    SECRET\n\n    SECRET\n  next: shown\n",
        "  keyData: >  # ours, new\n    SECRET\n  next: shown\n",
        "  keyData:\n    SECRET\n    SECRET\n  next: shown\n",
        "  keyData: !!binary |\n    SECRET\n  next: shown\n",
        '  keyData: "SECRET\\\n    SECRET"\n  next: shown\n',
        "keyData:\n- 777\n- 777\nnext: shown\n",
        "tlsConfig: {keyData: SECRET, next: shown}",
        '{"keyData":"SECRET","next":"shown"}',
        '{"keyData":\n "SECRET", "next": "shown"}',
        '{"keyData": [777,\n777], "next": "shown"}',
        r'"{\"keyData\": \"SECRET\", \"next\": \"shown\"}"',
        r'"keyData: |\n  SECRET\n", shown',
        "certData: &pem |\n  SECRET\nkeyData: *pem\nnext: shown\n",
        "     keyData: |\n-      SECRET\n+      SECRET\n     next: shown\n",
        "+    keyData: |\n+      SECRET\n+    next: shown\n",
        "urlPrefix: https://user:SECRET@shown:8443/a",
        "urlPrefix: https://me@example.com:SECRET@shown",
        "urlPrefix: https://user:SE@CRET:SECRET@shown/a@b",
        r'"urlPrefix": "https:\/\/:SECRET@shown"',
    ],
)
def test_secrets_are_hidden_and_nothing_else(text: str) -> None:
    hidden = redact(text)
    assert "CRET" not in hidden
    assert "777" not in hidden
    assert "shown" in hidden
    assert hidden.count("\n") == text.count("\n")
    assert redact(hidden) == hidden


@pytest.mark.parametrize(
    "text", [HEAD + PROFILES, "urlPrefix: http://host:80/a@b\nkeyFile: /k\n", "tlsConfig.keyData: Not base64."]
)
def test_other_text_is_left_alone(text: str) -> None:
    assert redact(text) == text


def test_many_secrets_take_little_time() -> None:
    started = time.process_time()
    assert redact("keyData: [\n" * 50_000) == "keyData: <hidden>\n" * 50_000
    assert time.process_time() - started < 5


def test_a_diff_that_starts_inside_a_secret_hides_it() -> None:
    before = "keyData: |\n" + "  SECRET\n" * 9
    assert diff(before + "  SECRET1\n", before + "  SECRET2\n", "old", "new") == (
        "--- old\n+++ new\n@@ -8,4 +8,4 @@\n" + "   <hidden>\n" * 3 + "-  <hidden>\n+  <hidden>\n"
    )
    assert diff(before, before, "old", "new") == ""
