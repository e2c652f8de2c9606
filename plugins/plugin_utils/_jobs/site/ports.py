"""Trying, before any change, the ports that hosts will need on each other."""

from __future__ import annotations

import contextlib

from ....module_utils._base.deadlines import spoken
from ....module_utils._base.errors import StowageError
from ....module_utils._host import reach
from ..._run.context import Context
from .state import Build


def listen(run: Context, state: Build) -> None:
    if (echo := state.nodes[run.host].echo) and not run.check_mode:
        state.echoes[run.host] = echo
        run.on_node(reach.start_echo)(*echo)


def knock(run: Context, state: Build) -> None:
    ports = state.nodes[run.host].ports
    wanted = [(other, port) for other, port in ports if port["protocol"] != "udp" or not run.check_mode]
    if wanted != ports:
        run.warn("Check mode does not try the pod network's UDP port: a new host would have to listen on it.")
    answers, problems = run.on_node(reach.reach)([port for _, port in wanted]) if wanted else [], []
    for (other, port), answer in zip(wanted, answers, strict=True):
        if answer == "no route":
            problems.append(f"{run.host} has no route to {other} at {port['address']}. Add one.")
        elif answer:
            where = f"{port['address']}:{port['port']}{'/udp' if port['protocol'] == 'udp' else ''}"
            problems.append(
                f"{run.host} gets no answer from {other} at {where}. The port is blocked, or there is no route. "
                f"It had {spoken(reach.SECONDS)}."
            )
    if problems:
        raise StowageError("\n".join(dict.fromkeys(problems)))


def stop_listening(run: Context, state: Build) -> None:
    if echo := state.echoes[run.host]:
        with contextlib.suppress(StowageError):  # Then it ends by itself.
            run.on_node(reach.stop_echo, 60)(*echo)
        state.echoes[run.host] = None
