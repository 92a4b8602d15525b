"""What a model is given of a message."""

import contextlib
import re
from collections.abc import Callable
from encodings import normalize_encoding
from encodings.aliases import aliases
from operator import attrgetter
from typing import Any, NamedTuple

from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.schema import TEXT_FEATURE
from streamnb.kinds import Reads

_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w.:-]{1,40})""", re.IGNORECASE | re.ASCII)
_CODECS = aliases | {codec: codec for codec in aliases.values()}


class ModelInput(NamedTuple):
    """`read` gives the model's input, or None for a message that earns `refusal`."""

    read: Callable[[Message], Any]
    refusal: Refusal


def email_bytes(email: str | bytes) -> bytes:
    """The bytes of an e-mail that JSON carried as a string.

    Producers either read the bytes as Latin-1 or decode them properly. The string is taken for
    bytes unless it cannot be: it has characters past Latin-1, or says that it is UTF-8 and is not.
    """
    if isinstance(email, bytes):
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


def _declared_codec(email: str) -> str | None:
    # Not codecs.lookup, which remembers every name that it is asked, known or not.
    declared = _CHARSET.search(email)
    return _CODECS.get(normalize_encoding(declared[1].lower())) if declared else None


def _mail_or_text(message: Message) -> str | bytes | dict[str, Any] | None:
    # Beside a text, "email" is usually the sender's address.
    if message.text is not None:
        return {**message.features, "text": message.text} if message.features else message.text
    if message.email is None:
        return None
    email = email_bytes(message.email)
    return {**message.features, "email": email} if message.features else email


def _text(message: Message) -> str | None:
    if message.text is not None:
        return message.text
    return message.email.decode("latin-1") if isinstance(message.email, bytes) else message.email


def _text_or_counts(message: Message) -> Any:
    if message.text is not None:
        return message.text
    return _text(message) if message.features is None else message.features


def _features_with_text(message: Message) -> dict[str, Any] | None:
    text = _text(message)
    return message.features if text is None else {**(message.features or {}), TEXT_FEATURE: text}


def _as_sent(message: Message) -> Any:
    return _text(message) if message.features is None else _features_with_text(message)


_NOTHING = Refusal(Reason.NO_TEXT, "the message has no text, e-mail or features")
_NO_FEATURES = Refusal(Reason.NO_FEATURES, "the message has no features")
_FEATURES = ModelInput(attrgetter("features"), _NO_FEATURES)

PIPELINE_INPUT = ModelInput(_as_sent, _NOTHING)
INPUTS: dict[Reads, ModelInput] = {
    "mail": ModelInput(_mail_or_text, Refusal(Reason.NO_TEXT, "the message has no text or e-mail")),
    "counts": ModelInput(_text_or_counts, _NOTHING),
    "numbers": _FEATURES,
    "categories": _FEATURES,
    "anything": ModelInput(_features_with_text, _NOTHING),
}
