"""Editing somebody else's YAML."""

from __future__ import annotations

import json
from typing import Any

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._text.yaml_edit import edit, parse


def add(document: Any) -> None:
    document["list"].append("new")


@pytest.mark.parametrize(
    "text",
    [
        "# top\nb: 'single'  # why\na: \"double\"\n\nlist:\n- old\n@",
        "list:\n  - old\n  @",
        "# licence\n---\nlist:\n- old\n@",
        "list:\n- old\n@---\n# another\nkind: Other\n",
        "list:\n- old\n@---\n",
        "a: null\nb: yes\nc: 0644\nd: 12:30\ne: 2024-01-01T00:00:00Z\nf: 1e3\ng: y\nlist:\n- old\n@",
        "script: |\n  ---\n  two\nlist:\n- old\n@",
        f"long: {'word ' * 60}end\nlist:\n- old\n@",
        "name: Zoë\nlist:\n- old\n@",
        "a:    1   \nb:\n      c: [ x ]\nd: ~\nlist:\n- old\n@",
    ],
)
@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("", "\r\n"), ("\ufeff", "\r\n")])
def test_only_the_new_line_differs(text: str, start: str, newline: str) -> None:
    before = text.replace("  @", "").replace("@", "")
    before, after = (start + each.replace("\n", newline) for each in (before, text.replace("@", "- new\n")))
    assert edit(before, "it", add) == after


@pytest.mark.parametrize("indent", ["", "  "])
def test_a_new_list_is_indented_like_the_others(indent: str) -> None:
    text = f"spec:\n  old:\n  {indent}- a\n"
    assert edit(text, "it", lambda pod: pod["spec"].update(new=["b"])) == f"{text}  new:\n  {indent}- b\n"


@pytest.mark.parametrize("word", ["--config=/etc/a.yaml", "LS0t+/a==", "admin@dev", "https://127.0.0.1:6443"])
def test_flags_and_base64_get_no_quotes(word: str) -> None:
    assert edit("list:\n- old\n", "it", lambda document: document["list"].append(word)) == f"list:\n- old\n- {word}\n"


def test_the_comments_of_a_removed_entry_go_with_it() -> None:
    first, second = "- name: a  # one\n  size: 1\n", "- name: b  # two\n  size: 2\n"
    assert edit(f"list:\n{first}{second}", "it", lambda document: document["list"].pop(0)) == f"list:\n{second}"


def test_no_change_leaves_every_byte() -> None:
    text = "a:    1   \r\nlist: [ x ]"
    assert edit(text, "it", lambda document: document.update(a=1)) == text


@pytest.mark.parametrize("text", ['{"list":["a"]}', '{\n\t"list": ["\\ud83d\\ude00"]\n}', '\ufeff {"list": ["a"]}'])
def test_json_stays_json(text: str) -> None:
    old = json.loads(text.encode())["list"]
    assert json.loads(edit(text, "it", add).encode()) == {"list": [*old, "new"]}


@pytest.mark.parametrize(
    ("text", "other"),
    [("other: &a [old]\nlist: *a\n", ["old"]), ("other: &a {list: [old]}\n<<: *a\n", {"list": ["old"]})],
)
def test_a_change_does_not_reach_an_anchor(text: str, other: Any) -> None:
    assert parse(edit(text, "it", add), "it") == {"other": other, "list": ["old", "new"]}


def test_a_file_that_is_written_anew_means_the_same_to_kubernetes() -> None:
    text = 'k: 1\nk: 2\na: "y"\nb: "1e3"\nc: 12:30\nd: 2024-01-01T00:00:00Z\nlist: []\n---\nkind: Other\n'
    assert edit(text, "it", add) == (
        'k: 2\na: "y"\nb: "1e3"\nc: "12:30"\nd: "2024-01-01T00:00:00Z"\nlist:\n- new\n---\nkind: Other\n'
    )


@pytest.mark.parametrize("text", ["a: 1\ntoken: hunter2: x", "", "- hunter2", b"\xff hunter2", "a: &a [*a]", "a: !x y"])
def test_a_refusal_names_the_file_and_quotes_none_of_it(text: str | bytes) -> None:
    with pytest.raises(StowageError, match=r"^the file is not") as caught:
        parse(text, "the file")
    assert "hunter2" not in str(caught.value)
