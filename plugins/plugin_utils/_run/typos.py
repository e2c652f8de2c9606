"""Variables whose names are nearly ours. A false alarm stops a working job, so a doubtful name passes."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Iterable

_OURS = "stowage_"
_SET_BY_US = {"stowage", "stowage_address", "stowage_kube_version", "stowage_ports", "stowage_roles", "stowage_state"}
# Other tools' names, and real words that are one letter from ours.
_FOREIGN = re.compile(r"(?i)(ansible|awx|tower|molecule|containerd|storage)?_|(https?_|no_|go_?)proxy$|.*_gpus$")
_SHORTEST = 5  # One letter from `ip` are `id`, `ip6` and `vip`.


def _words(name: str) -> list[str]:
    return re.split(r"[-_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _forms(name: str, *, edited: bool = False) -> list[str]:
    """The sorted singular words, the bare letters, and those with ? for each one. EDITED adds the other slips."""
    words = _words(name)
    letters = "".join(words)
    cuts = [(letters[:at], letters[at:]) for at in range(len(letters) + 1)]
    forms = [" ".join(sorted(word.rstrip("es") for word in words)), letters]
    forms += [f"{a}?{b[1:]}" for a, b in cuts if b]
    if edited:
        forms += [form for a, b in cuts for form in (a + b[1:], f"{a}?{b}", a + b[1:2] + b[:1] + b[2:])]
    return forms


def misspelt(names: Iterable[str], known: Collection[str]) -> dict[str, str]:
    """Each near miss among NAMES, with the one of KNOWN that was probably meant."""
    slips = {name: set(_forms(name, edited=True)) for name in known if len(name) >= _SHORTEST}
    every_slip = {form for forms in slips.values() for form in forms}
    ours = sorted(name.removeprefix(_OURS) for name in known if name.startswith(_OURS))
    found = {}
    for name in names:
        if name in known or name in _SET_BY_US or _FOREIGN.match(name):
            continue
        hits, spelt = every_slip.intersection(_forms(name)), "_".join(_words(name))
        near = {meant for meant, forms in slips.items() if hits & forms} if hits else set()
        if not near and spelt.startswith(_OURS):
            rest = spelt.removeprefix(_OURS)  # The prefix that they share does not make two names alike.
            alike = [o for o in ours if o.startswith(f"{rest}_")] or difflib.get_close_matches(rest, ours, 1, 0.75)
            near = {rest} if rest in known else {_OURS + other for other in alike}
        if near:
            found[name] = difflib.get_close_matches(spelt, near, 1, 0)[0]
    return found
