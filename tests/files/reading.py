"""Helpers for the tests of the readers."""

from msgspec.structs import astuple

from streamnb.consumers.files.dataset import Dataset
from streamnb.consumers.files.options import Inputs
from streamnb.consumers.records.message import Message, Refusal


def read(folder, content, name="in.csv", purpose=None, **options):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Dataset(Inputs([path], **options), purpose)


def messages(batches):
    return plain(message for batch in batches for message in batch.messages)


def plain(found):
    """Decoders make subclasses of `Message`, which equal no other class."""
    return [each if isinstance(each, Refusal) else Message(*astuple(each)) for each in found]


def refused_lines(batches):
    rows = (row for batch in batches for row in batch.rows())
    return [line for message, _, line in rows if isinstance(message, Refusal)]
