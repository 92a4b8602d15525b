"""An e-mail without the attachment bodies that the filter does not read."""

import base64

from streamnb.spam.decoding import as_bytes
from streamnb.spam.formats import format_of
from streamnb.spam.headers import Head
from streamnb.spam.limits import MOST_ENCLOSED
from streamnb.spam.mime import parts_of, shortened


def without_unread_bodies(raw: bytes, depth: int = MOST_ENCLOSED) -> bytes:
    """The filter reads the same tokens in it. `depth` is how far to go into forwarded messages."""
    raw = shortened(raw)
    pieces: list[bytes] = []
    done = 0
    for layout, start, stop in parts_of(raw, Head(raw)):
        form, body = format_of(layout), raw[start:stop]
        if form is None:
            body = b""
        elif form == "mail" and depth:
            enclosed = as_bytes(body, layout.encoding)
            slim = without_unread_bodies(enclosed, depth - 1)
            if enclosed is body:
                body = slim
            elif layout.encoding == "base64":
                body = min(body, base64.encodebytes(slim), key=len)
        pieces += raw[done:start], body
        done = stop
    return b"".join([*pieces, raw[done:]])
