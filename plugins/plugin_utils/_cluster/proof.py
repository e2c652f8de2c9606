"""What the probe pods' answers prove."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from ...module_utils._scheduler.probe import Answer

_DEFAULT = "default-scheduler"


class Proof(NamedTuple):
    #: By profile, how its probe was answered.
    answers: dict[str, str]
    proved: list[str]
    problems: list[str]
    warnings: list[str]

    @property
    def summary(self) -> str:
        return f"Scheduler profiles, each proved with a pod: {', '.join(self.proved) or 'none'}."


def review(answers: Mapping[str, Answer], named: Collection[str]) -> Proof:
    """Unschedulable proves a profile only if the cluster is full, and then no other probe finds a node either.

    That a profile can place nothing is a problem if the run NAMED it, and for the default. Others may be meant for
    nodes that are not there now.
    """
    proof = Proof({name: answer["how"] for name, answer in answers.items()}, [], [], [])
    control = min((name for name in answers if answers[name]["bound"]), key=_DEFAULT.__ne__, default=None)
    for name, answer in answers.items():
        if answer["bound"] or (answer["no_room"] and not control):
            proof.proved.append(name)
            continue
        beside = f"The probe of {control} was {answers[control]['how']}, but its own" if control else "Its probe"
        text = f"The profile {name} can place no pod. {beside} was {answer['how']}"
        is_problem = name in named or (name == _DEFAULT and not answer["no_room"])
        (proof.problems if is_problem else proof.warnings).append(text)
    if proof.proved and not control:
        proof.warnings.append("No node has room for another pod, so the probes were answered but not bound.")
    return proof
