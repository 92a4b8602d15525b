"""Finds the parts of an e-mail, in one pass and without recursion, however broken it is."""

import functools
import re
from email.message import Message
from typing import Any, NamedTuple

import cython

from streamnb.spam.decoding import header_text
from streamnb.spam.headers import Head, with_parameters
from streamnb.spam.limits import LONGEST_FIELD, LONGEST_MAIL, MOST_DELIMITERS, both_ends

_LONGEST_NAME = 400
_DASHES = re.compile(rb"\n--(.*+)")
_PART_HEAD = re.compile(rb"\n(?:\w[\w-]*+:.*+\n){0,4}?content-", re.I)


class Layout(NamedTuple):
    """What a part's header says of its body."""

    kind: str
    parameters: dict[str, str]
    charset: str
    encoding: str
    attached: bool
    extension: str


def parts_of(raw: bytes, head: Head) -> list[tuple[Layout, int, int]]:
    """The parts that hold no others, each with where its body starts and stops. A multipart in
    which none is found counts as text."""
    parts = []
    boundaries: dict[bytes, str] = {}  # from the outside in, each with its parts' default type
    layout: Layout | None = _enter(head, "text/plain", boundaries)  # None between parts
    start = head.body_start
    for line in _DASHES.finditer(raw, max(start - 1, 0)) if boundaries else ():
        name = line[1].rstrip()
        in_preamble = layout is not None and layout.kind.startswith("multipart/")
        if in_preamble and _PART_HEAD.match(raw, line.end()):  # the declared boundary may be wrong
            boundaries.setdefault(name, "text/plain")
        closes = name not in boundaries
        if closes and (name := name.removesuffix(b"--")) not in boundaries:
            continue
        # What precedes a multipart's first part is not shown.
        if layout and (closes or not in_preamble or name != next(reversed(boundaries))):
            parts.append((layout, min(start, line.start()), line.start()))
        while name != next(reversed(boundaries)):
            boundaries.popitem()
        head = Head(raw, line.end() + 1)
        start = head.body_start
        layout = None if closes else _enter(head, boundaries[name], boundaries)
    return [*parts, (layout, start, len(raw))] if layout else parts


@cython.cfunc
def _enter(head: Head, default: str, boundaries: dict[bytes, str]) -> Layout:
    first: dict = head.first
    placement, encoding = first.get("content-disposition"), first.get("content-transfer-encoding")
    layout = _layout(first.get("content-type"), placement, encoding, default)
    if layout.kind.startswith("multipart/"):
        boundary = layout.parameters.get("boundary", "\n").rstrip(" ").encode("latin-1", "replace")
        boundaries[boundary] = "message/rfc822" if "digest" in layout.kind else "text/plain"
    return layout


@functools.lru_cache(256)  # most parts say the same few things
def _layout(content_type: Any, disposition: Any, encoding: Any, default: str) -> Layout:
    kind, parameters = with_parameters(content_type)
    placement, about_file = with_parameters(disposition)
    name = about_file.get("filename") or parameters.get("name", "")
    spelled = both_ends(name.strip(), _LONGEST_NAME).encode("latin-1", "replace")
    _, dot, extension = header_text(spelled).rpartition(".")
    return Layout(
        kind or default,
        parameters,
        parameters.get("charset", "").lower().partition(" ")[0],
        with_parameters(encoding)[0],
        placement == "attachment",
        extension if dot else "",
    )


def shortened(raw: bytes) -> bytes:
    """Leaves out the middle of a message with too many bytes, or too many parts."""
    if len(raw) > LONGEST_MAIL:
        # Between lines, which keeps the base64 after the cut readable.
        stop, start = LONGEST_MAIL // 2, len(raw) - LONGEST_MAIL // 2
        stop = max(raw.rfind(b"\n", 0, stop), stop - LONGEST_FIELD)
        start = max(raw.find(b"\n", start, start + LONGEST_FIELD), start)
        raw = raw[:stop] + raw[start:]
    if len(raw) > 3 * MOST_DELIMITERS and raw.count(b"\n--") > MOST_DELIMITERS:
        first = raw.split(b"\n--", MOST_DELIMITERS // 2)[: MOST_DELIMITERS // 2]
        raw = b"\n--".join(first + raw.rsplit(b"\n--", MOST_DELIMITERS // 2)[1:])
    return raw


def flattened(message: Message) -> bytes:
    """The standard library's own writer recurses, and refuses some broken messages."""
    pieces: list[bytes] = []
    waiting: list[Any] = [message]
    while waiting and len(pieces) < 20 * MOST_DELIMITERS:
        node = waiting.pop()
        if not isinstance(node, Message):
            pieces.append(_encoded(node))
            continue
        lines = [f"{name}: {value}\n" for name, value in node.raw_items()]
        # `get_payload` would replace the bytes that do not fit the declared charset.
        body: Any = node._payload  # type: ignore[attr-defined]
        if isinstance(body, list) and node.get_content_maintype() != "message":
            boundary = f"=_{id(node)}"  # a message that was built in code has none yet
            place = [*map(str.lower, node.keys()), "content-type"].index("content-type")
            kind = f"multipart/{node.get_content_subtype().partition('(')[0]}"
            lines.insert(place, f"Content-Type: {kind}; boundary={boundary}\n")
            body = [piece for part in body for piece in (f"\n--{boundary}\n", part)]
        waiting += [*(body[::-1] if isinstance(body, list) else [body]), "".join(lines) + "\n"]
    return b"".join(pieces)


def _encoded(text: object) -> bytes:
    if not isinstance(text, str):
        return text if isinstance(text, bytes) else b""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")
