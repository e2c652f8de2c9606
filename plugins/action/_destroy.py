"""The steps that remove a cluster."""

from __future__ import annotations

from ..module_utils._base.errors import StowageError
from ..plugin_utils._providers.docker import teardown
from ..plugin_utils._providers.docker.cluster import authority
from ..plugin_utils._providers.kubeconfig import ClusterFolder, UserKubeconfig, context_name
from ..plugin_utils._run.steps import Result, Steps
from ..plugin_utils._text.certificates import fingerprint
from ..plugin_utils._text.names import count


class ActionModule(Steps):
    module = "_maintenance"
    aftermath = {
        **dict.fromkeys(("confirm", "check"), "Nothing was changed."),
        **dict.fromkeys(
            ("reset", "remove"), "The cluster is partly removed. Mend the cause and run destroy.yml again."
        ),
    }

    @property
    def _machines(self) -> list[str]:
        return [node.name for node in self.target.nodes if not node.container]

    def step_confirm(self) -> Result:
        name, said = self.target.name, self.vars["stowage_confirm"]
        if said is not None and said != name:
            raise StowageError(f'stowage_confirm is "{said}", but this cluster is "{name}".')
        if self._machines and said is None and not self.check_mode:
            raise StowageError(
                f"This would reset {', '.join(self._machines)}, and the cluster's data would be lost. "
                f"To do that, add -e stowage_confirm={name}."
            )
        return None

    def step_survey(self) -> Result:
        if self.host in self._machines:
            try:
                self.state.save(f"destroy/{self.host}", self.call("identify"))
            except StowageError as error:
                self.state.save(
                    f"destroy/{self.host}", {"error": f"{error}\nIf it is gone, take it out of the inventory."}
                )
        return None

    def step_check(self) -> Result:
        problems, authorities = [], set()
        for host in self._machines:
            facts = self.survey_of("destroy", host)
            owner = (facts.get("record") or {}).get("cluster", {}).get("cluster_name")
            if "error" in facts:
                problems.append(facts["error"])
            elif owner not in (None, self.target.name):
                problems.append(f'{host} is a member of the cluster "{owner}", and not of "{self.target.name}".')
            elif owner is None and facts["authority"]:
                problems.append(f"{host} is a node that Stowage did not set up, and destroy resets only its own.")
            elif facts["authority"]:
                authorities.add(fingerprint(facts["authority"]))
        if len(authorities) > 1:
            problems.append("The hosts belong to different clusters of the same name: their CAs differ.")
        if problems:
            raise StowageError("\n".join(problems))
        if self.target.engine:
            folder = ClusterFolder(self.target.folder, self.target.name)
            authorities |= {
                authority(self.target.docker, self.target.name)
                or folder.recorded_authority(self.target.docker.host)
                or ""
            }
        self.state.save("destroy/authorities", sorted(authorities))
        return None

    def step_reset(self) -> Result:
        if self.host not in self._machines or not self.state.load(f"destroy/{self.host}")["record"]:
            return {"skipped": True}
        if not self.check_mode:
            self.say(f"{self.host}: resetting")
            self.call("reset", deadline=1500)
        self.state.append("destroy/reset", self.host)
        return {"changed": True}

    def _remove_credentials(self) -> list[str]:
        target, authorities = self.target, self.state.load("destroy/authorities")
        folder = ClusterFolder(target.folder, target.name)
        own, removed = UserKubeconfig(target.name, folder.kubeconfig), []
        try:
            if not self.check_mode and own.remove(authorities):
                removed.append(f"the context {context_name(target.name)}")
            self.warn(
                *(
                    f"{context_name(target.name)} in {path} is another cluster's, and stays."
                    for path in own.anothers(authorities)
                )
            )
        except StowageError as error:
            self.warn(f"Your kubeconfig was left alone: {error}")
        if folder.is_anothers(authorities):
            self.warn(f"{folder.kubeconfig} holds credentials that are not known to be this cluster's, and stays.")
        elif folder.kubeconfig.exists() if self.check_mode else folder.remove():
            removed.append(str(folder.path))
        return removed

    def step_remove(self) -> Result:
        removed = self._remove_credentials()
        if self.target.engine:
            parts = teardown.parts(self.target.docker, self.target.name)
            if not self.check_mode:
                self.warn(*teardown.remove(self.target.docker, parts))
            removed = [count(len(names), kind) for kind, names in parts.items() if names] + removed
        lines = [f"{'Would remove' if self.check_mode else 'Removed'} {', '.join(removed)}."] * bool(removed)
        if reset := self.state.load("destroy/reset"):
            lines.insert(0, f"{'Would reset' if self.check_mode else 'Reset'} {', '.join(sorted(reset))}.")
        self.summarize(*lines or [f'There is no cluster "{self.target.name}", so there was nothing to remove.'])
        return {"changed": bool(removed)}
