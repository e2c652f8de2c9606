"""No credential in a URL is shown, be it in a message, a diff or a finding."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable
from unittest.mock import MagicMock

import pytest
from ansible_collections.stowage.kubeadm.plugins.action.validate_scheduler_config import ActionModule
from ansible_collections.stowage.kubeadm.plugins.module_utils._base import system as _system
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.errors import StowageError
from ansible_collections.stowage.kubeadm.plugins.module_utils._base.redact import hide_url_secrets
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._profiles.merge import (
    NodeConfig,
    desired_config,
    diff,
    reconcile,
    redact,
)
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._version import Version
from hypothesis import given, settings
from hypothesis import strategies as st

HEAD = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"
URLS = ["https://SECRET@shown/x?token=SECRET", "SECRET@shown:80", "shown/x?token=SECRET", "https:/SECRET:@shown"]


@pytest.mark.parametrize(
    "text",
    [
        "https://{}@host:8443/a@b",
        "see http://{}@[::1]:80/x?{}, then (http://host#{}).",
        "http://host?{}\r\nhttp://host/#{}\n",
        "--servers=https://a:1/x,https://{}@b:2,https://{}@c:3",
        'Post "http://{}@127.0.0.1:1/x?{}": dial tcp',
        r'err="Post \"http://{}@127.0.0.1:1/x?{}\": dial tcp" pod="a@b"',
        r'"err=\"Post \\\"http://{}@host/x?{}\\\": dial tcp\""',
        'Get "https://proxy/https://{}@host": EOF',
        'Post "{}@host/x?{}": unsupported protocol scheme ""',
        r'["https:\/\/{}@host\/x?{}","root@host"]',
        "url='http://{}@host/x?{}' failed",
    ],
)
@pytest.mark.parametrize("secret", ["SECRET", "SECRET:x-oauth-basic", "me:SE'CR,ET"])
def test_only_the_secrets_go(text: str, secret: str) -> None:
    hidden = text.replace("{}", "<hidden>")
    assert hide_url_secrets(text.replace("{}", secret)) == hidden
    assert hide_url_secrets(hidden) == hidden


@pytest.mark.parametrize(
    ("text", "hidden"),
    [
        ("http://TOKEN:@host", "http://<hidden>@host"),
        ("http://me@example.com:p@ss@host", "http://<hidden>@host"),
        ("http://me:pa/ss@host/x", "http://<hidden>@host/x"),
        ("http://me:12#ss@host/x", "http://<hidden>@host/x"),
        ('http://me:pa"ss@host/x', "http://<hidden>@host/x"),
        ("http://host?to=a@b&token=c", "http://host?<hidden>"),
        ("http://host:port/?to=a@b&token=c", "http://<hidden>"),
        (r'"http://host/?a=1\u0026token=b#c"', '"http://host/?<hidden>"'),
        (r'Post "http://host/?a=b c\"d/filter": EOF', 'Post "http://host/?<hidden>": EOF'),
        (r'"Post \"http://host/?a=b c\\\"d\": EOF"', r'"Post \"http://host/?<hidden>\": EOF"'),
        ('parse "http://me:pa ss@host": invalid', 'parse "http://<hidden>@host": invalid'),
    ],
)
def test_characters_that_should_have_been_escaped(text: str, hidden: str) -> None:
    assert _system.tail(text).strip() == hidden


@pytest.mark.parametrize(
    "text",
    [
        "Did you mean http://x?",
        'He said "Did you mean http://x?" to root@host.',
        "run by root@host",
        "image@sha256:0a0a docker://image:1@sha256:0a0a docker-pullable://r.example:5000/image@sha256:0a0a",
        "POST /api/v1/pods?dryRun=All: refused",
        "extenders[0].urlPrefix: does not start with http:// or https:// and a host. Ask root@host?",
        "- urlPrefix: http://host/x  # why? ask root@host\n  filterVerb: a@b\n",
        "- urlPrefix:\n  filterVerb: a@b\n",
        "- urlPrefix: >-\n    http://host\n    /x\n",
    ],
)
def test_ordinary_text_is_left_alone(text: str) -> None:
    assert redact(text) == text


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["http://", 'Post "', *'@?#:/\\"=. a1\n\r'])).map("".join))
def test_hiding_keeps_the_lines_and_is_idempotent(text: str) -> None:
    hidden = hide_url_secrets(text)
    assert len(hidden.splitlines()) == len(text.splitlines())
    assert hide_url_secrets(hidden) == hidden


@pytest.mark.parametrize("hide", [_system.tail, redact])
@pytest.mark.parametrize("start", ["", "http://", 'Post "', "urlPrefix: ", "urlPrefix: a"])
def test_long_lines_take_little_time(hide: Callable[[str], str], start: str) -> None:
    started = time.process_time()
    for piece in [*'a\\@?:" \n,}#', "://", "a:/", 'Post \\"', "urlPrefix: ", "urlPrefix: #", "urlPrefix:!", "&a "]:
        hide(start + piece * (50_000 // len(piece)) + "x")
    assert time.process_time() - started < 5


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "layout",
    [
        "- urlPrefix: URL\n  filterVerb: kept\n",
        "  - urlPrefix: URL  # kept\n",
        "- 'urlPrefix' : 'URL'\n  filterVerb: kept\n",
        '- urlPrefix: "URL"\n  filterVerb: kept\n',
        "[{urlPrefix: URL, filterVerb: kept}]",
        "[{urlPrefix: URL}, {filterVerb: kept}]",
        "[{urlPrefix: 'URL',filterVerb: kept}]",
        '{"urlPrefix":"URL","filterVerb":"kept"}',
        r'"{\"urlPrefix\":\"URL\",\"filterVerb\":\"kept\"}"',
        "- urlPrefix:  # kept\n\n    URL\n",
        "- urlPrefix: >-  # ours\n    URL\n  filterVerb: kept\n",
        "- urlPrefix: &kept !!str URL\n- urlPrefix: *kept\n",
        "args: {a: &url 'URL'}\nextenders:\n- urlPrefix: *url\n  filterVerb: kept\n",
        "# urlPrefix: URL\nfilterVerb: kept\n",
    ],
)
def test_a_file_in_any_style(layout: str, newline: str, url: str) -> None:
    text = layout.replace("URL", url).replace("\n", newline)
    assert redact(text) == re.sub("(token=)?SECRET:?", "<hidden>", text)
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "value",
    [
        '"https://SECRET\\\n    SECRET@shown/x?a=\\\n    SECRET"',
        '"https:/\\\n    /SECRET@shown"',
        ">-\n    https://shown/x\n    ?token=SECRET\n\n    SECRET",
        "https://shown/x?a=1\r\n    &token=SECRET",
        "https://shown/x?a=1,SECRET SECRET",
        "'https://me:SECRET'' SECRET@shown'",
        r'"https://SECRET\x40shown/\u003ftoken=SECRET"',
    ],
)
def test_a_url_that_is_broken_up(value: str) -> None:
    text = f"- urlPrefix: {value}\n  filterVerb: kept\n"
    hidden = redact(text)
    assert "SECRET" not in hidden
    assert "shown" in hidden
    assert hidden.endswith("\n  filterVerb: kept\n")
    assert hidden.count("\n") == text.count("\n")
    assert redact(hidden) == hidden


def test_a_changed_token_shows_as_a_changed_line() -> None:
    shown = diff("urlPrefix: https://OLD@host\n", "urlPrefix: https://NEW@host\n", "old", "new")
    assert shown.endswith("-urlPrefix: https://<hidden>@host\n+urlPrefix: https://<hidden>@host\n")


def node(text: str) -> NodeConfig:
    return NodeConfig("cp-1", text.encode(), (), Version(1, 34, 3))


@pytest.mark.parametrize("url", URLS)
def test_the_note_on_kept_extenders(url: str) -> None:
    extenders = json.dumps([{"urlPrefix": url}, {"urlPrefix": f"{url}2"}])
    outcome = reconcile([node(f"{HEAD}extenders: {extenders}")], desired_config(file=HEAD.encode(), file_name="mine"))
    notes = " ".join(outcome["cp-1"].notes)
    assert "SECRET" not in notes
    assert notes.count("shown") == 2


@pytest.mark.parametrize("url", [*URLS, "http://SECRET@a", f"https://{'SECRET' * 20}@a"])
@pytest.mark.parametrize(
    "slip",
    [
        "extenders: URL",
        "extenders:\n- URL",
        "extenders:\n- URL: 1",
        "extenders:\n- URL: 1\n  URL: 2",
        "extenders: [{urlPrefix:URL}]",
        "extenders:\n- urlPrefix: {'URL'}",
        "extenders:\n- managedResources:\n  - name: https://a/?URL",
    ],
)
def test_no_finding_or_refusal_quotes_a_secret(slip: str, url: str) -> None:
    text = HEAD + slip.replace("URL", url)
    task = MagicMock(args={"config": text}, async_val=0)
    result = ActionModule(task, *(MagicMock() for _ in range(5))).run()
    assert result["failed"]
    assert "SECRET" not in str(result)
    with pytest.raises(StowageError) as raised:
        reconcile([node(HEAD)], desired_config(file=text.encode(), file_name="mine"))
    assert "SECRET" not in str(raised.value)
