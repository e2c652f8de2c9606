"""Removes, resets and upgrades nodes."""

from __future__ import annotations

DOCUMENTATION = """
module: _maintenance
short_description: Private to the collection
description:
  - Removes, resets and upgrades nodes.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._host import membership
from ..module_utils._kube import etcd as _etcd
from ..module_utils._kube import lock
from ..module_utils._maintenance import nodes as _maintenance
from ..module_utils._maintenance import regenerate as _regenerate
from ..module_utils._maintenance import removal as _removal
from ..module_utils._maintenance import reset as _reset
from ..module_utils._maintenance import upgrade as _upgrade
from ..module_utils._operations import serve


def main() -> None:
    serve(
        [
            _etcd.members,
            membership.identify,
            _maintenance.overview,
            lock.lock,
            lock.unlock,
            _maintenance.patch_configuration,
            _maintenance.drain,
            _maintenance.return_to_service,
            _maintenance.wait_for_dns,
            _maintenance.remove_etcd_member,
            _removal.removal_facts,
            _removal.dependents,
            _removal.delete_node,
            _reset.reset,
            _regenerate.regenerate,
            _upgrade.upgrade_facts,
            _upgrade.fetch,
            _upgrade.ask_new_scheduler,
            _upgrade.back_up,
            _upgrade.run_kubeadm,
            _upgrade.replace_kubelet,
            _upgrade.tidy,
        ]
    )


if __name__ == "__main__":
    main()
