"""The hosts of the cluster that the first play found, for the `hosts` of the next."""

from __future__ import annotations

DOCUMENTATION = """
name: _hosts
short_description: Private to the collection
description: The hosts of the cluster that a playbook acts on. It may change in any release.
author: The Stowage maintainers
options:
  _terms:
    description: Which hosts.
    required: true
"""


from ansible.plugins.lookup import LookupBase

from ..plugin_utils._run.adapter import private_folder
from ..plugin_utils._run.role_target import RunState


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: object = None, **_: object) -> list[str]:
        return list(RunState(private_folder()).hosts.get(terms[0]) or ["all:!all"])
