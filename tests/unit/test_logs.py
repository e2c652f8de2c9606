"""What gathered logs must not hold, and the sign of life of a slow task."""

import time

import pytest
from ansible_collections.stowage.kubeadm.plugins.module_utils._host.logs import LARGEST, end_of
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._jobs.logs import secrets
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run import heartbeat
from cluster_facts import STOCK_MANIFEST

LINE, PREFIX = "MIIEow" + "Ab1/" * 14 + "zz", "2030-01-01T00:00:00.1Z stderr F "


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ("kubeadm join --token {} --x", "abcdef.0123456789abcdef"),
        ("Using certificate key:\n{}", "0a" * 32),
        ("Authorization: Bearer {}", "s3cr3t-value"),
        ("got {} from a pod", "eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiJrOHMifQ.c2ln"),
        ("    - --oidc-client-secret={}", "hunter2"),
        ("    - --etcd-password\n    - {}", "hunter2"),
        ('msg="{{\\"password\\":\\"{}\\"}}"', "hunter 2"),
        ("client-key-data: {}", "TFMwdA=="),
        ("proxy http://ops:{}@proxy.invalid:3128", "hunter2"),
        ("Env:[]EnvVar{{EnvVar{{Name:DB,Value:{},ValueFrom:nil,}}", "a, b"),
        ("EnvVar{{Name:DB,Value:first\n{},ValueFrom:nil,}}", "hunter2"),
        ('v1.EnvVar{{Name:"DB", Value:"{}", ValueFrom:(*v1.EnvVarSource)(nil)}}', "hunter2"),
        ('{{\\"name\\":\\"DB\\",\\"value\\":\\"{}\\"}}', "hunter2"),
        ("SECRET_KEY={}", "hunter2"),
        ("password = {}", "hunter2"),
        ("Authorization: Token {}", "hunter2"),
        ('args: ["--password", "{}"]', "hunter2"),
        ("- '--password'\n- '{}'", "hunter2"),
        ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", LINE),
        (f"-----BEGIN RSA PRIVATE KEY-----\n{LINE}\n{{}}\n-----END RSA PRIVATE KEY-----", "dGFpbA=="),
        (f"{PREFIX}{LINE}\n{PREFIX}{{}}\n{PREFIX}-----END PRIVATE KEY-----", "dGFpbA=="),
    ],
)
def test_a_secret_is_hidden(text, secret):
    assert secret not in secrets.without_secrets(text.format(secret))


def test_what_explains_a_fault_stays():
    text = f'{PREFIX}"RemoveContainer" containerID="{"0a" * 32}" --tls-private-key-file=/etc/kubernetes/pki/a.key'
    assert secrets.without_secrets(text) == text
    assert secrets.manifest_without_secrets(STOCK_MANIFEST) == STOCK_MANIFEST


@pytest.mark.parametrize("tail", ["", "{broken"])
def test_a_manifests_variables_are_hidden_even_if_it_does_not_parse(tail):
    variable = "    env:\n    - name: A\n      value: |\n        hunter2\n    image:"
    hidden = secrets.manifest_without_secrets(STOCK_MANIFEST.replace("    image:", variable) + tail)
    assert "hunter2" not in hidden and "name: A" in hidden and "image:" in hidden


def test_a_long_log_keeps_its_last_whole_lines():
    assert end_of(b"password=" + b"x" * LARGEST + b"\nlast\n") == "last\n"


def test_hosts_that_wait_together_give_one_sign_of_life(tmp_path, monkeypatch):
    said, now = [], time.time()
    quiet, busy = (heartbeat.Heartbeat(tmp_path, f"{host}: prepare", said.append) for host in ("w1", "cp1"))
    busy.note("cp1: running kubeadm init")
    for seconds in (5, heartbeat.SILENT_SECONDS + 1):
        monkeypatch.setattr(heartbeat.time, "time", lambda seconds=seconds: now + seconds)
        quiet.beat()
        busy.beat()
    assert said == [f"  ... cp1: running kubeadm init ({heartbeat.SILENT_SECONDS + 1} s so far)"]
