"""Cuts a message that the parser cannot take whole into parts that it can take one by one."""

import re
import string
from collections.abc import Collection
from email.message import Message
from typing import Any, NamedTuple

from streamnb.spam.limits import LONGEST_MAIL, LONGEST_TEXT, MOST_PARTS, both_ends

_LONGEST_LINE = 1000  # bytes, as in RFC 5322
_MOST_NODES = 50_000
_STRUCTURE = ("content-type", "content-transfer-encoding", "content-disposition")

# Known by its shape, since the headers that declare boundaries may be what is broken.
_DELIMITER = re.compile(
    rb"\n--(?:\S.*+\n(?=(?:[\w-]++:.*+\n){0,4}?content-)|[^\w\s]*+\w\S*+\r?\n(?=\r?\n))", re.I
)
_HEAD = re.compile(rb"(?:(?:[!-9;-~]++:|From |[ \t]).*+\n)*+")
_FIELD = re.compile(rb"^([\w-]++):(.*+(?:\n[ \t].*+)*+)", re.M)
_CONTAINER = re.compile(rb"[^;]*(?:multipart|=\?)", re.I)
_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/".encode()))


class Part(NamedTuple):
    head: bytes
    body: bytes


def is_tame(raw: bytes) -> bool:
    """Whether the parser is safe with it. Deep nesting overflows its stack, which kills the
    process, and it searches the rest of a line again for each encoded word that is opened."""
    if len(raw) <= 12_000:
        return True
    return len(raw) <= 1 << 20 and raw.count(b"\n--") <= 300 and raw.count(b"=?") * len(raw) <= 1e8


def of_bytes(raw: bytes) -> list[Part]:
    found = []
    for piece in both_ends(_DELIMITER.split(_shorten(raw)), MOST_PARTS):
        head = _HEAD.match(piece)
        end = head.end() if head else 0
        found.append(Part(piece[:end], piece[end:]))
    return found


def of_message(message: Message) -> list[Part]:
    # The standard library's own walk and writer recurse, and refuse some broken messages.
    nodes: list[Any] = []
    waiting: list[Any] = [message]
    while waiting and len(nodes) < _MOST_NODES:
        nodes.append(node := waiting.pop())
        if node.is_multipart():
            waiting += [part for part in node._payload[::-1] if isinstance(part, Message)]
    found = []
    for node in both_ends(nodes, MOST_PARTS):
        head = "".join(f"{name}: {value}\n" for name, value in node.raw_items())
        # `get_payload` would replace the bytes that do not fit the declared charset.
        part = Part(_encode(head), _shorten(_encode(node._payload)))
        unparsed = part.body and node.get_content_maintype() == "multipart"
        found += of_bytes(b"\n".join(part)) if unparsed else [part]
    return both_ends(found, MOST_PARTS)


def tamed(part: Part, fields: Collection[str]) -> tuple[bytes, bool]:
    """A short header with those fields and the part's structure, and whether it holds parts."""
    values: dict[str, list[bytes]] = {}
    for name, value in _FIELD.findall(both_ends(part.head, LONGEST_TEXT)):
        values.setdefault(name.decode().lower(), []).append(value)
    kept = {name: values[name][-1] for name in values if name in fields}
    kept |= {name: values[name][0] for name in values if name in _STRUCTURE}
    head = b"".join(
        b"%b: %b\n" % (name.encode(), both_ends(b" ".join(value.split()), _LONGEST_LINE))
        for name, value in kept.items()
    )
    return head + b"\n", bool(_CONTAINER.match(kept.get("content-type", b"")))


def mend_base64(body: bytes) -> bytes:
    """Mail programs skip stray characters, and need no padding."""
    digits = body.partition(b"=")[0].translate(None, _NOT_BASE64)
    return digits + b"A" * (-len(digits) % 4)


def _shorten(raw: bytes) -> bytes:
    """Cuts between lines, which keeps the base64 after the cut readable."""
    if len(raw) <= LONGEST_MAIL:
        return raw
    stop, start = LONGEST_MAIL // 2, len(raw) - LONGEST_MAIL // 2
    stop = max(stop, raw.find(b"\n", stop, stop + _LONGEST_LINE))
    start = max(start, raw.find(b"\n", start, start + _LONGEST_LINE))
    return raw[:stop] + raw[start:]


def _encode(text: object) -> bytes:
    if not isinstance(text, str):
        return text if isinstance(text, bytes) else b""
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")
