"""All that rollouts have done to this node's files. Backups are pruned, and this is kept for the uninstall."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict, cast

from .._base.files import STATE, decoded, digest, load_record, save_record
from . import journal as journals
from .journal import Journal

PATH = STATE / "scheduler-history.json"


class Span(TypedDict):
    """Writes of ours to one file, between which nobody else edited it. Contents are in base64; None is no file."""

    #: The change that began it.
    change: str
    before: str | None
    #: The digest of what the last write left, and that content. Journals without `writes` lack the content.
    after: str | None
    wrote: str | None


class History(TypedDict):
    #: Whether it is known to begin before the first change.
    is_whole: bool
    #: The backups that it includes.
    changes: list[str]
    #: Oldest first.
    files: dict[str, list[Span]]


def at_creation(files: dict[str, str]) -> History:
    """That of a node which founds a cluster with these files."""
    spans = {
        path: [Span(change="", before=None, after=digest(decoded(text)), wrote=text)] for path, text in files.items()
    }
    return {"is_whole": True, "changes": [], "files": spans}


def _spans(journal: Journal) -> list[tuple[str, Span]]:
    name = journal["change"]
    if "writes" not in journal:
        return [
            (path, Span(change=name, before=saved and saved["content"], after=journal["after"][path], wrote=None))
            for path, saved in journal["before"].items()
        ]
    lasts = [
        (path, write["found"], write["wrote"][-1] if write["wrote"] else write["found"])
        for run in journal["writes"]
        for path, write in run.items()
    ]
    return [(path, Span(change=name, before=old, after=digest(decoded(new)), wrote=new)) for path, old, new in lasts]


def _add(spans: list[Span], span: Span) -> None:
    if spans and span["after"] is None and spans[0]["before"] is None:  # A file that we made is gone again.
        spans[:] = [{**spans[0], "after": None, "wrote": None}]
        return
    if spans and spans[-1]["after"] == digest(decoded(span["before"])):
        _add(spans, {**spans.pop(), "wrote": span["before"]})
        if span["wrote"] is not None or spans[-1]["after"] is None or span["after"] is None:
            spans[-1] = {**spans[-1], "after": span["after"], "wrote": span["wrote"]}
            return
    spans.append(span)


def extended(history: History, backups: list[Journal]) -> History:
    files = {path: list(spans) for path, spans in history["files"].items()}
    for path, span in (each for b in backups if b["change"] not in history["changes"] for each in _spans(b)):
        _add(files.setdefault(path, []), span)
    return {"is_whole": history["is_whole"], "changes": [each["change"] for each in backups], "files": files}


def load() -> History:
    """With any change that is pending."""
    backups, stored = journals.every(), load_record(PATH)
    if stored:
        return extended(cast(History, stored), backups)
    # A node that Stowage built got its first file with no backup.
    is_whole = sum(each["committed"] for each in backups) < journals.KEPT and not Path(STATE, "node.json").exists()
    return extended({"is_whole": is_whole, "changes": [], "files": {}}, backups)


def commit(journal: Journal) -> None:
    """Keep the pending change, and prune the backups."""
    history = load()
    journals.save({**journal, "committed": True})
    save_record(PATH, history)
    for old in journals.every()[: -journals.KEPT]:
        if old["change"] not in (journal["change"], journal["restores"]):
            journals.discard(old)
