"""An e-mail's bytes, as the string that JSON carries."""

import base64
import contextlib
import re
from encodings import normalize_encoding
from encodings.aliases import aliases

_DATA_URL = "data:message/rfc822;base64,"
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_CODECS = aliases | {codec: codec for codec in aliases.values()}


def email_bytes(email: str | bytes) -> bytes:
    """The bytes of an e-mail that JSON carried as a string.

    Producers either read the bytes as Latin-1 or decode them properly. The string is taken for
    bytes unless it cannot be: it has characters past Latin-1, or says that it is UTF-8 and is not.
    """
    if isinstance(email := _unwrapped(email), bytes):
        return email
    if email.isascii():
        return email.encode()
    codec = _declared_codec(email)
    with contextlib.suppress(UnicodeError):
        raw = email.encode("latin-1")
        if codec == "utf_8":
            raw.decode()
        return raw
    with contextlib.suppress(UnicodeError, LookupError):
        if codec and "From:".encode(codec) == b"From:":  # or the headers would be lost
            return email.encode(codec)
    return email.encode(errors="replace")


def email_string(raw: bytes) -> str:
    """The string that `email_bytes` turns back into just these bytes.

    >>> email_string(b"caf\\xe9"), email_string(b"charset=utf-8 \\xe9")
    ('café', 'data:message/rfc822;base64,Y2hhcnNldD11dGYtOCDp')
    """
    string = raw.decode("latin-1")
    return string if email_bytes(string) == raw else _DATA_URL + base64.b64encode(raw).decode()


def email_text(email: str | bytes) -> str:
    """For a pipeline, whose steps get an e-mail as they would any text."""
    email = _unwrapped(email)
    return email.decode("latin-1") if isinstance(email, bytes) else email


def _unwrapped(email: str | bytes) -> str | bytes:
    if isinstance(email, str) and email.startswith(_DATA_URL):
        with contextlib.suppress(ValueError):
            return base64.b64decode(email.removeprefix(_DATA_URL))
    return email


def _declared_codec(email: str) -> str | None:
    # Not codecs.lookup, which remembers every name that it is asked, known or not.
    declared = _CHARSET.search(email)
    return _CODECS.get(normalize_encoding(declared[1].lower())) if declared else None
