"""The step of validate.yml."""

from __future__ import annotations

import dataclasses

from ..module_utils._base.errors import StowageError
from ..plugin_utils._jobs._shared.survey import read_config_file
from ..plugin_utils._profiles.validate import validate
from ..plugin_utils._run.steps import Result, Steps
from ..plugin_utils._version import DEFAULT_VERSION, Version


class ActionModule(Steps):
    _requires_connection = False

    def step_judge(self) -> Result:
        if not self.vars["stowage_config_file"]:
            raise StowageError("Name the file with -e stowage_config_file=PATH.")
        version = Version.parse(self.vars["kube_version"] or DEFAULT_VERSION)
        path, content = read_config_file(self, "stowage_config_file")
        self.say(f"Stowage validate acts on no cluster. It judges {path} as kube-scheduler {version} would.")
        verdict = validate(content, version, extra_plugins=self.vars["scheduler_extra_plugins"])
        lines = [f"Advice{' (this would stop scheduling)' * each.blocking}: {each}" for each in verdict.advice]
        self.summarize(*lines, kube_version=str(version), findings=dataclasses.asdict(verdict))
        if verdict.errors:
            raise StowageError(
                "\n".join([f"kube-scheduler {version} would refuse {path}:", *(f"- {each}" for each in verdict.errors)])
            )
        self.summarize(f"kube-scheduler {version} accepts {path}.")
        return None
