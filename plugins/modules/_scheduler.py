"""Surveys and changes the scheduler of a control-plane node."""

from __future__ import annotations

DOCUMENTATION = """
module: _scheduler
short_description: Private to the collection
description:
  - Surveys and changes the scheduler of a control-plane node.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._operations import serve
from ..module_utils._scheduler import rollout as _rollout
from ..module_utils._scheduler import survey as _survey
from ..module_utils._scheduler import transaction as _transaction


def main() -> None:
    serve(
        [
            _survey.survey,
            _survey.lock_and_survey,
            _survey.files,
            _survey.defaulted,
            _transaction.validate_config,
            _transaction.apply,
            _transaction.undo,
            _transaction.settle,
            _rollout.rehearse,
            _rollout.prove,
            _rollout.persist,
            _rollout.retract,
            _rollout.leader_log,
            _rollout.audit,
        ]
    )


if __name__ == "__main__":
    main()
