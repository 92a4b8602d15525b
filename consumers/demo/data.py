"""The demo's messages, when they come from a file."""

import dataclasses
from collections.abc import Callable

from streamnb.consumers.errors import UserError
from streamnb.consumers.files.models import open_for_learning
from streamnb.consumers.files.options import Inputs
from streamnb.consumers.files.rejects import Rejects
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.spec import ModelSpec

# With fewer, some steps of the demo would have no message at all.
FEWEST = 60


def read_messages(
    inputs: Inputs, spec: ModelSpec, most: int, say: Callable[[str], None]
) -> tuple[list[Message], ModelSpec]:
    """Up to `most` labelled messages in a random order, and a model that suits them."""
    dataset, suited = open_for_learning(dataclasses.replace(inputs, shuffle=0), spec)
    rejects, messages = Rejects(say), list[Message]()
    for batch in dataset:
        rejects.add(batch, batch.refusals())
        messages += (m for m in batch.messages if isinstance(m, Message) and m.label is not None)
        if len(messages) >= most:
            break
    rejects.finish(len(messages))
    if len(messages) < FEWEST:
        raise UserError(f"the demo needs {FEWEST} labelled messages, and found {len(messages)}")
    return messages[:most], suited
