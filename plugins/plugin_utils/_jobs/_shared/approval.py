"""Running exactly the plan that a dry run has shown."""

from __future__ import annotations

import hashlib
import json

from ....module_utils._base.errors import StowageError
from ..._placement.consolidation import is_same_digest
from ..._run.context import Context


def check_approved(run: Context, variable: str, *plan: object) -> None:
    """PLAN is the cluster, and all that a dry run says of the work. VARIABLE may hold the digest of an approved one."""
    digest = "sha256:" + hashlib.sha256(json.dumps(plan, sort_keys=True).encode()).hexdigest()[:32]
    if run.vars[variable] is not None and not is_same_digest(run.vars[variable], digest):
        raise StowageError(
            f"The plan is not the one that was approved in {variable}. The cluster or the request has changed since. "
            "Review it again with --check, and without that variable."
        )
    run.summarize(plan_digest=digest)
    if run.check_mode:
        run.report.approval.add(f"Plan digest: {digest}", f"To run exactly this plan, add -e {variable}=DIGEST.")
