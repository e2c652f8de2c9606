"""mypy sees both ends of a call to a node, and a job's state."""

from pathlib import Path

from mypy import api

ROOT = Path(__file__).resolve().parents[2]
PLUGINS = "ansible_collections.stowage.kubeadm.plugins"
SOUND = f"""
from {PLUGINS}.module_utils._scheduler import transaction
from {PLUGINS}.module_utils._kube.lock import Holder
from {PLUGINS}.plugin_utils._jobs.scheduler.state import Rollout
from {PLUGINS}.plugin_utils._run.context import Context

def step(run: Context, state: Rollout, me: Holder) -> None:
    run.on_node(transaction.undo)(me=me)["kept"]
    state.is_proved = True
    run.summarize(rolled_back=state.undone)
"""
MISTAKES = {
    'run.on_node(transaction.undoo)(me=me)["kept"]': "undoo",
    'run.on_node(transaction.undo)(my=me)["kept"]': "my",
    'run.on_node(transaction.undo)(me=run.host)["kept"]': "Holder",
    'run.on_node(transaction.undo)(me=me)["kep"]': "kep",
    "state.is_prooved = True": "is_prooved",
    'state.is_proved = "yes"': "bool",
    "run.summarize(roled_back=state.undone)": "roled_back",
}


def test_a_misspelt_operation_argument_key_or_field_is_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    path = tmp_path / "step.py"
    path.write_text(SOUND + "".join(f"    {line}\n" for line in MISTAKES))
    errors = [line for line in api.run([str(path)])[0].splitlines() if ": error: " in line]
    lines = [int(error.split(":")[1]) - SOUND.count("\n") for error in errors]
    assert lines == list(range(1, len(MISTAKES) + 1))
    assert all(f'"{word}"' in error for word, error in zip(MISTAKES.values(), errors, strict=True))
