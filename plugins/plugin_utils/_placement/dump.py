"""Reading what `kubectl get ... -o json` or `-o yaml` wrote, one object at a time.

The file holds secrets. No message quotes more of it than names and field paths, so none passes on a parser's own text.
"""

from __future__ import annotations

import itertools
import pickle
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import cast

from ...module_utils._base.errors import StowageError
from ...module_utils._kube.objects import KubeObject
from ...module_utils._kube.snapshot import KINDS, Snapshot, copy_of
from .._text.decoding import BOM, encoding_of
from .._text.streams import CUT_SHORT, Part, Piece, json_pieces, yaml_pieces

MAX_NODES = 6_000
MAX_PODS = 200_000
#: Fits 150,000 pods of 25 KB each, even in UTF-16.
MAX_BYTES = 8 * 2**30

_CHUNK = 2**18
_REMAKE = "Make it again with `kubectl get nodes,pods,... -A -o json`."
_GROUPS = {kind: "".join(known.api.split("/")[2:-1]) for kind, known in KINDS.items()}
_LOGS_START, _LOGS_END = "==== START logs for ", "==== END logs for "


class _PastLimit(StowageError):
    """Making the same file again would not help."""


def read_dump(path: Path) -> Snapshot:
    """Of an object that is there twice, the later copy is kept. Some pods may be bound to nodes that are absent."""
    try:
        return _read(path)
    except OSError as error:
        problem = f"{error.strerror}. Give the path of a file from `kubectl get nodes,pods,... -A -o json`."
    except _PastLimit as error:
        problem = f"{error} Dump a part of the cluster, such as one pool of nodes and its pods."
    except StowageError as error:
        problem = f"{error} {_REMAKE}"
    except RecursionError:
        problem = f"It is nested far deeper than any Kubernetes object. {_REMAKE}"
    raise StowageError(f"Cannot read the snapshot {path}. {problem}")


def _read(path: Path) -> Snapshot:
    if path.exists() and not path.is_file():
        raise OSError(0, "It is a folder" if path.is_dir() else "It is not a regular file")
    if path.stat().st_size > MAX_BYTES:
        raise _PastLimit(f"It is larger than the limit of {MAX_BYTES / 2**30:g} GiB.")
    head = next(filter(None, map(str.strip, _chunks(path))), "")
    if not head:
        raise StowageError("It is empty.")
    if re.match(r"NAME(SPACE)?[ \t]+[A-Z]", head):
        raise StowageError("It is a table, which kubectl prints when it has no -o json or -o yaml.")
    is_json = bool(re.match(r'(\[\s*)?\{\s*"', head))
    _count(_chunks(path), quote='"' if is_json else "")

    found: dict[str, dict[tuple[str, str], KubeObject]] = {"Node": {}, "Pod": {}}
    for kind, item in _objects((json_pieces if is_json else yaml_pieces)(_chunks(path)), is_json):
        copy = copy_of(kind, item)
        found.setdefault(kind, {})[copy["metadata"].get("namespace", ""), copy["metadata"]["name"]] = copy
        _check_limit(kind, len(found[kind]))
    snapshot = {kind: list(copies.values()) for kind, copies in found.items()}

    if missing := [KINDS[kind].plural for kind in ("Node", "Pod") if not snapshot[kind]]:
        raise StowageError(f"It has no {' and no '.join(missing)}.")
    bound_to = {name for pod in snapshot["Pod"] if (name := pod["spec"].get("nodeName"))}
    if bound_to and bound_to.isdisjoint(node["metadata"]["name"] for node in snapshot["Node"]):
        raise StowageError(f"It has none of the nodes that its pods are bound to, such as {min(bound_to)}.")
    return snapshot


def _chunks(path: Path) -> Iterator[str]:
    """The text, with blank lines for the containers' logs that `kubectl cluster-info dump` puts between its lists."""
    with path.open("rb") as raw:
        encoding = encoding_of(raw.read(2))
    logs = re.compile(f"^{_LOGS_START}.*?(?:{_LOGS_END}[^\n]*|\\Z)", re.M | re.S)
    is_in_logs = False
    with path.open(encoding=encoding, errors="replace") as file:
        while chunk := file.read(_CHUNK) + file.readline(_CHUNK):
            # Files that were joined have a mark each.
            chunk = (_LOGS_START if is_in_logs else "") + chunk.replace(BOM, "")
            if _LOGS_START in chunk and (sections := logs.findall(chunk)):
                is_in_logs = _LOGS_END not in sections[-1]
                chunk = logs.sub(lambda section: "\n" * section[0].count("\n"), chunk)
            yield chunk
    if is_in_logs:
        raise StowageError(CUT_SHORT)


def _check_limit(kind: str, count: int) -> None:
    if count > (limit := {"Node": MAX_NODES, "Pod": MAX_PODS}.get(kind, count)):
        raise _PastLimit(f"It has more than the limit of {limit:,} {KINDS[kind].plural}.")


def _count(chunks: Iterable[str], quote: str) -> None:
    """Refuse a file that is past a limit, without the minutes that parsing it would take.

    An object is known by what comes just before its key `metadata`, which a reference to it lacks, and is told from
    others by the first names after that key. In an unusual layout this counts too few, and parsing finds the rest.
    """

    def key(name: str) -> str:
        # The check of what comes before is put last, because a pattern that starts with plain text is far faster.
        return f'{name}(?<="{name})"\\s*:\\s*' if quote else f"{name}(?<![^\\s{{,]{name}):\\s*"

    # In YAML, what is indented further is not an object, though it may be an annotation that holds one.
    gap, dash = r"(?:,\s*|\n {0,4})", r"\n {0,2}- "
    version = f"{quote}apiVersion{quote}\\s*:\\s*[\"']?v1[\"']?{gap}"
    kind = f"{quote}kind{quote}\\s*:\\s*[\"']?(Pod|Node)[\"']?{gap}"
    leads = (version + kind, kind + version, rf"(?:\{{\s*|{dash}){kind}", rf"[\[,]\s*\{{\s*|{dash}")
    lead = re.compile(f"(?:{'|'.join(leads)}){quote}\\Z")
    metadata = re.compile(key("metadata"))
    names = re.compile(f"name(?<![^\\s{{,{quote}]name)(?:space)?{quote}\\s*:\\s*[\"']?([\\w.-]+)")
    # The items of a typed list have no kind. A template's containers come after a `metadata` of its own.
    signs = {"Pod": re.compile(key("containers")), "Node": re.compile(key("allocatable"))}

    def sections() -> Iterator[str]:
        rest = ""
        for chunk in chunks:
            *whole, rest = metadata.split(rest[-_CHUNK:] + chunk)
            yield from whole
        yield rest

    seen: dict[str, set[int]] = {"Pod": set(), "Node": set()}
    for before, after in itertools.pairwise(sections()):
        if found := lead.search("\n" + before if len(before) < 100 else before[-100:]):
            what = found[found.lastindex] if found.lastindex else next((k for k in signs if signs[k].search(after)), "")
            if what:
                first = itertools.islice(names.finditer(after), 3)
                seen[what].add(hash(tuple(name[1] for name in first)))
                _check_limit(what, len(seen[what]))


def _objects(pieces: Iterable[Piece], is_json: bool) -> Iterator[tuple[str, KubeObject]]:
    """Each object that is of one of KINDS, with its kind."""
    fields: dict[str, object] = {}
    # An item waits for the next, so that one that was cut in half is not called misshapen.
    last: list[object] = []
    # In YAML, a typed list says only after its items what they are.
    kindless: list[bytes] = []
    has_more_pages: dict[str, bool] = {}
    for part, name, value in pieces:
        # Outputs that were appended with no --- make one YAML mapping, in which the keys repeat.
        if fields and (part is Part.END or (part is Part.FIELD and name in fields)):
            kind, metadata = str(fields.get("kind") or ""), fields.get("metadata")
            if "items" not in fields:
                yield from _known(fields, {})
            elif not is_json and not kind.endswith("List"):
                raise StowageError(f"{CUT_SHORT} It lacks the `kind: List` that kubectl writes after the items.")
            elif not isinstance(fields["items"], list | None):
                raise StowageError("Its field items is not a list.")
            for item in itertools.chain((pickle.loads(zlib.decompress(each)) for each in kindless), last):
                yield from _known(item, fields)
            has_more_pages[kind] = isinstance(metadata, dict) and bool(metadata.get("continue"))
            fields, last, kindless = {}, [], []
        if part is Part.FIELD:
            fields[name] = value
        elif part is Part.ITEM:
            for item in last:
                if isinstance(item, dict) and "kind" not in item and not {"kind", "apiVersion"} <= fields.keys():
                    kindless.append(zlib.compress(pickle.dumps(item), 1))
                else:
                    yield from _known(item, fields)
            last = [value]
    for kind in KINDS:
        if has_more_pages.get(f"{kind}List"):
            raise StowageError(f"It lacks the last page of its {kind}List, which has a metadata.continue.")


def _known(item: object, parent: Mapping[str, object]) -> Iterator[tuple[str, KubeObject]]:
    if not isinstance(item, dict):
        raise StowageError("One of its items is not a mapping.")
    kind = item.get("kind") or str(parent.get("kind") or "").removesuffix("List")
    version = item.get("apiVersion") or ("" if item.get("kind") else parent.get("apiVersion") or "")
    if not kind or not isinstance(kind, str) or not isinstance(version, str):
        raise StowageError("It has an object with no kind or apiVersion in text: it is cut short, or not from kubectl.")
    if kind.endswith("List") and isinstance(item.get("items"), list):
        for inner in item["items"]:
            yield from _known(inner, item)
    elif kind in KINDS and (not version or version.rpartition("/")[0] == _GROUPS[kind]):
        yield kind, cast(KubeObject, item)
