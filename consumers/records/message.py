"""A message, and the refusal that takes the place of one that cannot be used."""

import hashlib
from enum import StrEnum
from typing import Any, ClassVar

import msgspec

# An id is copied into a prediction and a record's key, and those have to fit in a record.
MAX_ID_LENGTH = 1024

Headers = list[tuple[str, bytes | None]]


class Message(msgspec.Struct, gc=False):
    """One input, whether it came from a topic or from a file.

    `email` is a whole e-mail: its bytes, or a string as JSON carries it. `label` may be anything
    here, because only a message that is to be learned needs a good one.
    """

    text: str | None = None
    label: Any = None
    id: str | int | float | None = None
    weight: float | None = None
    email: str | bytes | None = None
    features: dict[str, Any] | None = None
    #: The label that this message was given before.
    replaces: Any = None
    #: Whether it repeats an earlier event, with the label that came for it.
    joined: Any = None


class KeptMessage(Message, gc=False):
    """With the fields of its record that the prediction is to repeat."""

    kept: dict[str, Any] | None = None


class Reason(StrEnum):
    """Why a message was refused, as error records and metrics name it."""

    TOMBSTONE = "tombstone"
    TOO_LARGE = "too_large"
    TOO_DEEP = "too_deep"
    NOT_JSON = "not_json"
    UNDECODABLE = "undecodable"
    WRONG_TYPE = "wrong_type"
    NO_TEXT = "no_text"
    NO_FEATURES = "no_features"
    NO_LABEL = "no_label"
    BAD_LABEL = "bad_label"
    UNKNOWN_LABEL = "unknown_label"
    TOO_MANY_LABELS = "too_many_labels"
    REFUSED_BY_MODEL = "refused_by_model"
    MODEL_FULL = "model_full"
    NO_KEY = "no_key"
    NO_ID = "no_id"
    UNKNOWN_ID = "unknown_id"
    NO_EVENT = "no_event"


class Refusal(msgspec.Struct, frozen=True, gc=False):
    """A message that cannot be used. `detail` quotes none of its text, so it may be logged."""

    reason: Reason
    detail: str
    # So that a batch is searched for corrections without a look at each item's type.
    replaces: ClassVar[None] = None


def is_labelled(message: Message | Refusal) -> bool:
    return isinstance(message, Message) and message.label not in (None, "")


def short_id(id: Any) -> Any:
    """The id itself, or the digest of a long one."""
    if isinstance(id, str) and len(id) > MAX_ID_LENGTH:
        return "sha256:" + hashlib.sha256(id.encode(errors="surrogatepass")).hexdigest()
    return id


def label_name(label: Any) -> str:
    """A class as a key of a JSON object: 1, 1.0 and "1" are all "1", and True is "true"."""
    if isinstance(label, bool):
        return "true" if label else "false"
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)
