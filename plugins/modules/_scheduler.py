"""Surveys and changes the scheduler of a control-plane node."""

from __future__ import annotations

DOCUMENTATION = """
module: _scheduler
short_description: Private to the collection
description: Surveys and changes the scheduler of a control-plane node.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._operations import serve
from ..module_utils._scheduler import removal, rollout, routing, survey, transaction

if __name__ == "__main__":
    serve(removal, rollout, routing, survey, transaction)
