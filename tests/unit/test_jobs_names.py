"""The names that no type checker follows: the steps that tasks ask for, and the variables that steps read."""

import ast
import inspect

import pytest
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run.variables import known_names
from fakes.playbook import OURS, ROOT, job_of, load

JOBS = sorted(path.stem for path in ROOT.glob("plugins/action/_[a-z]*.py"))


def calls_in(tasks):
    for task in tasks:
        for key, value in task.items():
            if key in ("block", "rescue", "always"):
                yield from calls_in(value)
            elif key.startswith(f"{OURS}_"):
                yield key.removeprefix(OURS), value


@pytest.fixture(scope="module")
def calls():
    return [call for path in ROOT.glob("roles/*/tasks/*.yml") for call in calls_in(load(path))]


def test_every_task_names_a_job(calls):
    assert sorted({action for action, _ in calls}) == JOBS


@pytest.mark.parametrize("action", JOBS)
def test_tasks_use_exactly_the_declared_steps_with_arguments_that_fit(action, calls):
    steps, uses = job_of(action).steps, [dict(arguments) for name, arguments in calls if name == action]
    assert {arguments["step"] for arguments in uses} == steps.keys()
    for arguments in uses:
        inspect.signature(steps[arguments.pop("step")].function).bind("run", "state", **arguments)


def variable_read_by(node):
    """The expression that names the variable, if NODE reads one."""
    match node:
        case ast.Subscript(ast.Attribute(attr="vars" | "variables") | ast.Name("vars" | "variables"), name):
            return name
        case ast.Subscript(ast.Call(ast.Attribute(attr="vars_of") | ast.Name("variables_of")), name):
            return name
        case ast.Call(ast.Attribute(attr="given" | "seconds" | "at_least"), [name, *_]):
            return name
    return None


def test_every_variable_that_is_read_by_name_is_known():
    read = {
        name.value: f"{path.relative_to(ROOT)}:{name.lineno}"
        for path in ROOT.glob("plugins/**/*.py")
        for name in map(variable_read_by, ast.walk(ast.parse(path.read_text())))
        if isinstance(name, ast.Constant)
    }
    assert {"scheduler_force", "kube_source", "drain_timeout", "upgrade_batch_size", "node_provider"} <= read.keys()
    assert {name: place for name, place in read.items() if name not in known_names()} == {}
