"""From the encodings of e-mail to bytes, and from bytes to text."""

import binascii
import codecs
import contextlib
import itertools
import re
import string

import cython
from turbohtml.detect import detect
from webencodings import LABELS

_WESTERN = "whatwg-windows-1252"
# The web's charsets, whose codecs turbohtml registers, and those that only mail programs still
# read. A table, because Python remembers every unknown name that it is asked for.
_CODECS = (
    {label: f"whatwg-{name}" for label, name in LABELS.items() if name != "replacement"}
    | {name: name for name in ("utf-7", "utf-16", "utf-32", "iso-2022-kr", "hz-gb-2312")}
    | {name: name for name in ("cp437", "cp850", "cp932", "cp936", "cp949", "cp950")}
)
_NOT_BASE64 = bytes(set(range(256)) - set(f"{string.ascii_letters}{string.digits}+/".encode()))
_SOFT_BREAK = re.compile(rb"=[ \t]++(?=\r?\n)")
_ENCODED_WORD = re.compile(rb"=\?([^?*\s]++)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=(?:\s++(?==\?))?")


def as_text(data: bytes, charset: str) -> str:
    if charset not in _CODECS and (0x1B in data or not data.isascii()):
        found = detect(data[:4096])  # a byte-order mark, or the <meta> of a page, may tell it
        charset = str(found.encoding).lower() if found.confidence == 1 else ""
    codec = _CODECS.get(charset, _WESTERN)
    # These two labels are often wrong, and nothing else passes for UTF-8.
    if codec == _WESTERN or (("utf-16" in codec or codec == "utf-32") and b"\0" not in data):
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass
    return data.decode(codec, "replace")


def header_text(value: bytes, charset: str = "") -> str:
    """Undoes encoded words. Other bytes are UTF-8, or else in the charset of the message."""
    if ord("?") in value and b"=?" in value:  # the first test is many times as fast
        return _with_encoded_words(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return as_text(value, charset or "latin1")


@cython.cfunc
def _with_encoded_words(value: bytes) -> str:
    pieces = _ENCODED_WORD.split(value)
    runs = [(b"", pieces[0])]
    for label, how, word, rest in zip(*(pieces[i::4] for i in range(1, 5)), strict=True):
        data = _from_base64(word) if how in b"bB" else binascii.a2b_qp(word, header=True)
        runs += [(label.lower(), data), (b"", rest)] if rest else [(label.lower(), data)]
    # A character may be cut in two between neighbouring words.
    return "".join(
        as_text(b"".join(data for _, data in run), label.decode("latin-1") or "latin1")
        for label, run in itertools.groupby(runs, key=lambda run: run[0])
    )


def as_bytes(body: bytes, transfer_encoding: str) -> bytes:
    if transfer_encoding == "base64":
        return _from_base64(body)
    if transfer_encoding == "quoted-printable":
        return binascii.a2b_qp(_SOFT_BREAK.sub(b"=", body))
    if "uue" in transfer_encoding:
        with contextlib.suppress(ValueError):
            return codecs.decode(body, "uu")
    return body


def _from_base64(body: bytes) -> bytes:
    """Mail programs skip stray characters, need no padding, and read on after it."""
    decoded: list[bytes] = []
    for run in filter(None, body.split(b"=", 20_000)):
        digits = run.translate(None, _NOT_BASE64)
        if decoded and len(digits) < len(run.translate(None, b"\r\n")):
            break  # a footer that a mailing list has added
        decoded.append(binascii.a2b_base64(digits[: len(digits) - (len(digits) % 4 == 1)] + b"=="))
    return b"".join(decoded)
