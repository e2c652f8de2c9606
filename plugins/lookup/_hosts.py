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

from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils._run.state import RunState


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **_: object) -> list[str]:
        return list(RunState("run").load("hosts", {}).get(terms[0]) or ["all:!all"])
