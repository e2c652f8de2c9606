"""As much of Ansible's linear strategy as the collection's playbooks and roles use."""

import functools
import importlib
import itertools
from pathlib import Path

import jinja2.nativetypes
import yaml

ROOT = Path(__file__).parents[2]
OURS = "stowage.kubeadm."
_JINJA = jinja2.nativetypes.NativeEnvironment(undefined=jinja2.ChainableUndefined)
_KEYWORDS = {"name", "become", "any_errors_fatal", "run_once", "register", "when", "vars", "loop", "loop_control"}


@functools.cache
def load(path):
    return yaml.safe_load(path.read_text())


def job_of(action):
    name = action.removeprefix(OURS)
    return importlib.import_module(f"ansible_collections.stowage.kubeadm.plugins.action.{name}").ActionModule.job


_template = functools.cache(_JINJA.from_string)


def render(value, variables):
    if isinstance(value, dict):
        return {key: render(item, variables) for key, item in value.items()}
    if not (isinstance(value, str) and "{{" in value):
        return value
    result = _template(value).render(variables)
    assert not isinstance(result, jinja2.Undefined), f"{value} is undefined"
    return result


class Playbook:
    """A playbook's last play. RUN_STEP runs one task on one host, and RANDOM decides which host is quickest."""

    def __init__(self, name, groups, run_step, random):
        self._play, self._run_step, self._random = load(ROOT / f"playbooks/{name}.yml")[-1], run_step, random
        self.hosts = render(self._play["hosts"], {"query": lambda _, group: groups[group]})
        self._variables = {host: {"inventory_hostname": host} for host in self.hosts}
        self._ids = itertools.count()
        self.stats = {}

    def run(self):
        """Return whether it ended well."""
        return self._tasks(self._play["tasks"], {"any_errors_fatal": self._play.get("any_errors_fatal"), "vars": {}})

    def _tasks(self, tasks, scope):
        return all(self._task(task, scope) for task in tasks)

    def _task(self, task, outer):
        """A scope is what a task inherits."""
        scope = outer | {key: task[key] for key in ("any_errors_fatal", "run_once") if key in task}
        scope["vars"] = outer["vars"] | task.get("vars", {})
        (action,) = task.keys() - _KEYWORDS - {"rescue", "always"}
        given = task[action]
        if action not in ("block", "ansible.builtin.import_role") and not action.endswith("_tasks"):
            return self._on_hosts(task, action, scope)
        assert "when" not in task, "this interpreter has `when` only on single tasks"
        if action == "block":
            is_well = self._tasks(given, scope) or ("rescue" in task and self._tasks(task["rescue"], scope))
            return self._tasks(task.get("always", []), scope) and is_well
        if action == "ansible.builtin.import_role":
            scope["folder"] = ROOT / "roles" / given["name"].removeprefix(OURS) / "tasks"
            given = f"{given.get('tasks_from', 'main')}.yml"
        tasks = load(scope["folder"] / given)
        if "loop" not in task:
            return self._tasks(tasks, scope)
        name, items = task["loop_control"]["loop_var"], render(task["loop"], self._seen_by(self.hosts[0], scope))
        return all(self._tasks(tasks, scope | {"vars": scope["vars"] | {name: item}}) for item in items)

    def _seen_by(self, host, scope):
        return self._variables[host] | render(scope["vars"], self._variables[host])

    def _on_hosts(self, task, action, scope):
        """Every host finishes a task, even if another has failed it."""
        assert "loop" not in task, "this interpreter has `loop` only on include_tasks"
        task_id, once, is_well = str(next(self._ids)), scope.get("run_once", False), True
        for host in self.hosts[:1] if once else self._random.sample(self.hosts, len(self.hosts)):
            variables, result = self._seen_by(host, scope), {"skipped": True}
            if "when" not in task or render(f"{{{{ {task['when']} }}}}", variables):
                result = self._act(action, render(task[action], variables), task_id, host, once)
            for each in self.hosts if once else [host]:
                if "register" in task:
                    self._variables[each][task["register"]] = result
                if result.get("failed"):
                    self._variables[each]["ansible_failed_result"] = result
            is_well &= not result.get("failed")
        assert is_well or once or scope["any_errors_fatal"], "the other hosts would go on after this failure"
        return is_well

    def _act(self, action, arguments, task_id, host, once):
        result = self._run_step(job_of(action), arguments, task_id, host, once)
        self.stats |= result.get("ansible_stats", {}).get("data", {})
        return result
