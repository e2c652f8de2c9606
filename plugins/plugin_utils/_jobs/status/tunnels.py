"""The state of the tunnels to a container cluster's outside workers."""

from __future__ import annotations

import datetime
from collections.abc import Iterator, Sequence
from typing import TypedDict

from ..._providers.docker.gateway import Gateway
from ..._text.table import table

# A tunnel that carries anything renews its keys every two minutes, and WireGuard uses none for longer than this.
_SECONDS_OF_A_KEY = 180


class Row(TypedDict):
    node: str
    address: str
    endpoint: str | None
    last_handshake: str | None
    seconds_ago: int | None


def rows(found: Gateway, now: datetime.datetime) -> list[Row]:
    handshakes = found.report["handshakes"] if found.report else {}
    listed = []
    for node, peer in sorted(found.peers.items()):
        when = handshakes.get(peer["public_key"])
        listed.append(
            Row(
                node=node,
                address=peer["behind"].removesuffix("/32"),
                endpoint=peer["endpoint"],
                last_handshake=f"{datetime.datetime.fromtimestamp(when, datetime.UTC):%FT%TZ}" if when else None,
                seconds_ago=max(0, int(now.timestamp()) - when) if when else None,
            )
        )
    return listed


def lines(listed: Sequence[Row]) -> list[str]:
    def age(row: Row) -> str:
        return "never" if row["seconds_ago"] is None else f"{row['seconds_ago']} s ago"

    cells = [(row["node"], row["address"], row["endpoint"], age(row)) for row in listed]
    return table(("TUNNEL TO", "ADDRESS", "ENDPOINT", "LAST HANDSHAKE"), cells)


def warnings(found: Gateway, listed: Sequence[Row]) -> Iterator[str]:
    if not found.running:
        yield f"The container {found.name} does not run, so every tunnel is down. start.yml starts it."
        return
    for row in listed:
        if row["seconds_ago"] is None or row["seconds_ago"] > _SECONDS_OF_A_KEY:
            yield (
                f"The tunnel to {row['node']} is down. Check that the machine runs, and that {row['endpoint']}/udp is "
                "open. If its address has changed, run site.yml with the new one."
            )
