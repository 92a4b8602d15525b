"""Where the parts of a message stand in its JSON."""

from dataclasses import dataclass

# Larger than the e-mail that the big providers accept, attachments included.
MAX_MESSAGE_BYTES = 64 * 1024 * 1024


@dataclass(frozen=True)
class Fields:
    """The JSON field for each part of a message; dots lead into objects, as in `payload.body`."""

    text: str = "text"
    label: str = "label"
    id: str = "id"
    weight: str = "weight"
    email: str = "email"
    features: str = "features"
