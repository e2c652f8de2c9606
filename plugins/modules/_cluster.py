"""Makes a host a node of a kubeadm cluster."""

from __future__ import annotations

DOCUMENTATION = """
module: _cluster
short_description: Private to the collection
description:
  - Makes a host a node of a kubeadm cluster.
author: The Stowage maintainers
extends_documentation_fragment: stowage.kubeadm._operation
"""

from ..module_utils._host import addons as _addons
from ..module_utils._host import facts as _host_facts
from ..module_utils._host import kubeadm as _kubeadm
from ..module_utils._host import payload as _payload
from ..module_utils._host import reach as _reach
from ..module_utils._host import readiness as _readiness
from ..module_utils._host import setup as _host_setup
from ..module_utils._operations import serve
from ..module_utils._scheduler import survey as _survey


def main() -> None:
    serve(
        [
            _host_facts.host_facts,
            _reach.start_echo,
            _reach.reach,
            _reach.stop_echo,
            _survey.files,
            _payload.receive,
            _host_setup.setup_changes,
            _host_setup.prepare,
            _kubeadm.init,
            _kubeadm.invite,
            _kubeadm.join,
            _addons.addon_changes,
            _addons.mark_changes,
            _addons.install,
            _readiness.mark_nodes,
            _readiness.wait_for_node,
            _readiness.wait_for_return,
            _readiness.admin_credentials,
        ]
    )


if __name__ == "__main__":
    main()
