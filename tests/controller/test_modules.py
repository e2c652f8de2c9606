"""Ansible can run the private module, with and without pipelining."""

import json
import os

import pytest

# As the adapter calls it.
CALLER = """
from ansible.plugins.action import ActionBase
from ansible_collections.stowage.kubeadm.plugins.plugin_utils._run import shipping

class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        given = shipping.arguments(self._task.args["request"] | {"timeout_factor": 1})
        return self._execute_module("stowage.kubeadm._operation", given, task_vars=task_vars)
"""
ODD = "/a\"\"\"b\\''' syslog.LOG_USER <<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>> é"


@pytest.mark.parametrize("pipelining", [True, False])
def test_it_answers_keeps_text_as_text_and_knows_a_dry_run(project, pipelining):
    def call(operation, arguments, surveyed="{{ first.identity | default({}) }}", **keywords):
        request = {"operation": operation, "arguments": arguments, "surveyed": surveyed}
        return {"call": {"request": request}, "register": "result", "ignore_errors": True, **keywords}

    def check(condition):
        that = condition if os.geteuid() == 0 else "'needs root' in result.msg"
        return {"assert": {"that": that, "success_msg": "It answered"}}

    project.write("action_plugins/call.py", CALLER)
    project.write("json.py", "raise SystemExit('The working directory was imported from.')")
    tasks = [
        call("_operations.ping", {}, None, register="first"),
        call("_scheduler.survey.files", {"paths": [ODD]}),
        check("result.value | list == [odd]"),
        call("_host.reach.stop_echo", {"no_such": 1}, check_mode=True),
        check("'check mode refused' in result.msg"),
        call("_scheduler.survey.files", {"paths": 7}),
        check("'unexpected TypeError' in result.msg"),
        call("_scheduler.survey.files", {"paths": ["json.py"]}),
        check("result.value['json.py'] is truthy"),
    ]
    variables = {"odd": ODD, "ansible_pipelining": pipelining}
    project.write(
        "play.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "vars": variables, "tasks": tasks}])
    )
    run = project.play("play.yml")
    assert run.output.count("It answered") == 4, run.output
    assert "DEPRECATION" not in run.output
