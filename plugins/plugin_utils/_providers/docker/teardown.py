"""Removing what carries a cluster's label, and nothing else."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from . import containers, members
from .engine import Engine


def parts(engine: Engine, cluster: str) -> dict[str, list[str]]:
    labelled = {"label": f"{members.CLUSTER}={cluster}"}
    with engine.errors("list the cluster's parts"):
        return {
            "container": [member.name for member in members.containers(engine, cluster)],
            "volume": [volume["Name"] for volume in engine.api.volumes(labelled)["Volumes"] or []],
            "network": [network["Id"] for network in engine.api.networks(filters=labelled)],
        }


def remove(engine: Engine, found: Mapping[str, Sequence[str]]) -> list[str]:
    """Return notes on other people's containers that were on the network."""
    containers.side_by_side(lambda name: containers.remove(engine, name), found["container"])
    notes = []
    with engine.errors("remove the cluster's volumes and network"):
        for volume in engine.api.volumes()["Volumes"] or []:
            if volume["Name"] in found["volume"]:  # Most went with their containers.
                engine.api.remove_volume(volume["Name"])
        for network in found["network"]:
            for guest in (engine.api.inspect_network(network)["Containers"] or {}).values():
                engine.api.disconnect_container_from_network(guest["Name"], network)
                notes.append(
                    f"The container {guest['Name']} was on the cluster's network. It is disconnected, and still runs."
                )
            engine.api.remove_network(network)
    return notes
