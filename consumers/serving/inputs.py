"""What a model is given of a message."""

import itertools
from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import Any, NamedTuple

import cython
import msgspec

from streamnb.consumers.records.emails import email_bytes, email_text
from streamnb.consumers.records.message import Message, Reason, Refusal
from streamnb.consumers.records.schema import TEXT_FEATURE
from streamnb.errors import is_caused_by_input
from streamnb.kinds import Reads


class ModelInput(NamedTuple):
    """`read` gives the model's input, or None for a message that earns `refusal`."""

    read: Callable[[Message], Any]
    refusal: Refusal


def read_inputs(
    model_input: ModelInput,
    batch: Iterable[Message | Refusal],
    refuse: Callable[[BaseException], Refusal],
) -> list[Any]:
    """What the model is given of each message, or a refusal."""
    read, nothing_to_read = model_input
    inputs: list = []
    for item in batch:
        try:
            found = item if type(item) is Refusal else read(item)  # type: ignore[arg-type]
        except BaseException as error:
            if not is_caused_by_input(error):
                raise
            found = refuse(error)
        inputs.append(nothing_to_read if found is None else found)
    return inputs


def without_attachments(message: Message) -> Message:
    """The same to the spam filter, but without the attachment bodies that it does not read."""
    if message.email is None:
        return message
    from streamnb.spam.attachments import without_unread_bodies  # slow to import

    raw = email_bytes(message.email)
    slim = without_unread_bodies(raw)
    return message if slim == raw else msgspec.structs.replace(message, email=slim)


def _mail_or_text(message: Message) -> str | bytes | dict[str, Any] | None:
    # Beside a text, "email" is usually the sender's address.
    if message.text is not None:
        return {**message.features, "text": message.text} if message.features else message.text
    if message.email is None:
        return None
    email = email_bytes(message.email)
    return {**message.features, "email": email} if message.features else email


@cython.cfunc
def _text(message: Message) -> str | None:
    if message.text is None and message.email is not None:
        from streamnb.spam.mail import Mail  # slow to import

        mail = Mail(email_bytes(message.email))
        fields = (values for name, values in mail.fields.items() if name != "subject")
        return "\n".join(itertools.chain(mail.texts, *fields))
    return message.text


def _text_or_counts(message: Message) -> Any:
    if message.text is not None:
        return message.text
    return _text(message) if message.features is None else message.features


def _features_with_text(message: Message) -> dict[str, Any] | None:
    text = _text(message)
    return message.features if text is None else {**(message.features or {}), TEXT_FEATURE: text}


def _as_sent(message: Message) -> Any:
    if message.text is None and message.email is not None:
        message = Message(email_text(message.email), features=message.features)
    return message.text if message.features is None else _features_with_text(message)


_FLAT = "for a flat record, name its features with --columns, or start --from a trained model"
_NOTHING = Refusal(Reason.NO_TEXT, f"the message has no text, e-mail or features; {_FLAT}")
_NO_FEATURES = Refusal(Reason.NO_FEATURES, f"the message has no features; {_FLAT}")
_NO_TEXT = Refusal(
    Reason.NO_TEXT,
    "the message has no text or e-mail; name its field with --text-field, or for a table's "
    "record use --model mixed with --columns",
)
_FEATURES = ModelInput(attrgetter("features"), _NO_FEATURES)

PIPELINE_INPUT = ModelInput(_as_sent, _NOTHING)
INPUTS: dict[Reads, ModelInput] = {
    "mail": ModelInput(_mail_or_text, _NO_TEXT),
    "counts": ModelInput(_text_or_counts, _NOTHING),
    "numbers": _FEATURES,
    "categories": _FEATURES,
    "anything": ModelInput(_features_with_text, _NOTHING),
}
