"""Every playbook, with a request that would change something."""

from . import runner
from .built import NEW, new_image
from .foreign import config_text

PLAYBOOKS = sorted(path.stem for path in (runner.ROOT / "playbooks").glob("[!_]*.yml"))


def requests(playbook, cluster, folder):
    """Variables for each run of it, and what the run is to say. A playbook that is not listed here fails."""
    (folder / "scheduler.yaml").write_text(config_text())
    profiles = [{"schedulerName": "dry", "preset": "pack"}]
    site = {"node_labels": {"dry": "yes"}, "kubelet_extra_args": ["--v=1"], "scheduler_profiles": profiles}
    return {
        "consolidate": lambda: [({"consolidate_spare_nodes": 0}, "Plan digest")],
        "destroy": lambda: [({"stowage_confirm": cluster.name}, "Would re")],
        "list": lambda: [({}, "local cluster" if not hasattr(cluster, "labelled") else cluster.name)],
        "logs": lambda: [({"logs_dir": str(folder / "logs")}, f"of {len(cluster.nodes)} nodes")],
        "load_image": lambda: [({"stowage_image": new_image(folder)}, f"onto {len(cluster.nodes)} nodes")],
        "preview": lambda: [({"preview_profiles": []}, "current (control)")],
        "remove_node": lambda: [({"stowage_node": node}, f"Would drain {node}") for node in cluster.nodes[1:]],
        "scheduler": lambda: [({"scheduler_profiles": profiles}, "Would change")],
        "services": lambda: [({"services_access": "loopback"}, "dry")],
        "site": lambda: [(site, "Would change")],
        "start": lambda: [({}, "Would start")],
        "status": lambda: [({}, "No faults")],
        "stop": lambda: [({}, "Would stop")],
        "upgrade": lambda: [({"kube_version": NEW}, "Would upgrade")],
        "validate": lambda: [({"stowage_config_file": str(folder / "scheduler.yaml")}, "accepts")],
    }[playbook]()
