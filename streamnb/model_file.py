"""The model file: versioned, checksummed, and plain data throughout."""

import os
import struct
from pathlib import Path
from typing import Any, NewType

import crc32c
import msgspec

from streamnb.atomic import replacing
from streamnb.kinds import class_of, create
from streamnb.models.base import NaiveBayes
from streamnb.packing import pack, unpack
from streamnb.tuning.autotune import AutoTune

FORMAT_VERSION = 2  # the newest; each kind of model is written in the oldest that holds it

_MAGIC = b"STREAMNB"
_HEADER = struct.Struct("<8sQQQ")  # magic, version, size of the description, size of the arrays
_CHECKSUM = struct.Struct("<I")  # CRC-32C of all that comes before
_FIELDS = msgspec.msgpack.Decoder(dict[str, msgspec.Raw])

_KEPT: Any = object()  # the `extra` that the model was loaded with, if any

Capture = NewType("Capture", dict[str, Any])


class ModelFileError(ValueError):
    """The bytes are not a whole model that this release can read."""


class NewerFileError(ModelFileError):
    """A later release wrote it."""


def capture(model: NaiveBayes | AutoTune, extra: Any = _KEPT) -> Capture:
    """A copy of the model's state; the model may go on learning while it is encoded."""
    tuner = None
    if isinstance(model, AutoTune):
        tuner, model = model._grid_state(), model.model
    if not isinstance(model, NaiveBayes):
        raise TypeError(f"only streamnb's models can be saved, not a {type(model).__name__}")
    with model._engine.lock:
        params, learned = model._params_of_kind(), model._engine.state()
    return Capture(
        {
            "kind": model.kind,
            "tokenizer_version": model.tokenizer_version,
            "params": params,
            "learned": learned,
            "tuner": tuner,
            "extra": model._extra if extra is _KEPT else extra,
        }
    )


def pieces(captured: Capture) -> list[bytes]:
    """The model file's bytes in parts, the large ones shared with the capture and not copied."""
    description, arrays = pack(captured)
    version = class_of(captured["kind"])._format_version
    header = _HEADER.pack(_MAGIC, version, len(description), sum(map(len, arrays)))
    parts = [header, description, bytes(-len(description) % 8), *arrays]
    checksum = 0
    for part in parts:
        checksum = crc32c.crc32c(part, checksum)
    return [*filter(None, parts), _CHECKSUM.pack(checksum)]


def encode(captured: Capture) -> bytes:
    """The `pieces` joined, which takes another copy of the model."""
    return b"".join(pieces(captured))


def decode(data: bytes | bytearray | memoryview) -> tuple[Any, Any]:
    """The model, and the `extra` that it was captured with. Neither refers to `data`."""
    description, array_bytes = _verified(memoryview(data).cast("B"))
    try:
        fields = _FIELDS.decode(description)
        # What was learned is large, and the model copies it anyway.
        stored = {key: unpack(raw, array_bytes, key != "learned") for key, raw in fields.items()}
        model = create(stored["kind"], **stored["params"])
        _check_tokenizer(stored["tokenizer_version"], model.tokenizer_version)
        model._engine.restore(model._upgraded(stored["learned"], _HEADER.unpack_from(data)[1]))
        if stored["tuner"] is not None:
            model = AutoTune._around(model, stored["tuner"])
        return model, stored["extra"]
    except ModelFileError:
        raise
    except (
        msgspec.DecodeError,
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelFileError(f"the model file is malformed: {error}") from error


def save(model: NaiveBayes | AutoTune, path: str | os.PathLike[str], extra: Any = _KEPT) -> None:
    """Writes the model to a file, atomically. `extra` is plain data to keep with it; by default,
    what the model was loaded with."""
    parts = pieces(capture(model, extra))
    with replacing(path) as file:
        file.writelines(parts)


def to_bytes(model: NaiveBayes | AutoTune, extra: Any = _KEPT) -> bytes:
    """What `save` would write."""
    return encode(capture(model, extra))


def from_bytes(data: bytes | bytearray | memoryview) -> Any:
    """The model that `to_bytes` was given. Nothing in the data is ever run as code."""
    model, extra = decode(data)
    (model.model if isinstance(model, AutoTune) else model)._extra = extra
    return model


def load(path: str | os.PathLike[str]) -> Any:
    """Reads what `save` wrote. Nothing in the file is ever run as code."""
    try:
        return from_bytes(read(path))
    except ModelFileError as error:
        raise ModelFileError(f"{path}: {error}") from error


def read(path: str | os.PathLike[str]) -> bytearray:
    """A model file's bytes, for `decode`."""
    with Path(path).open("rb") as file:
        data = bytearray(file.read(_HEADER.size))
        _sizes(data)  # before reading what may be a huge file of another kind
        while block := file.read(1 << 20):
            data += block
    return data


def _check_tokenizer(stored: int | None, ours: int | None) -> None:
    """An older tokenizer's words are kept, and count wherever today's finds them too."""
    if (stored or 0) > (ours or 0):
        raise NewerFileError(
            f"the model file has tokenizer version {stored}, which is newer than this release's "
            f"({ours}): upgrade streamnb"
        )


def _sizes(data: bytearray | memoryview) -> tuple[int, int]:
    if not data:
        raise ModelFileError("the model file is empty")
    if not _MAGIC.startswith(bytes(data[: len(_MAGIC)])):
        raise ModelFileError("this is not a streamnb model file")
    if len(data) < _HEADER.size:
        raise ModelFileError("the model file is cut off")
    _, version, description_size, array_size = _HEADER.unpack_from(data)
    if version > FORMAT_VERSION:
        raise NewerFileError(
            f"the model file has format version {version}, which is newer than this release "
            f"reads ({FORMAT_VERSION}): upgrade streamnb"
        )
    return description_size, array_size


def _verified(data: memoryview) -> tuple[memoryview, memoryview]:
    description_size, array_size = _sizes(data)
    arrays_start = _HEADER.size + description_size + -description_size % 8
    end = arrays_start + array_size
    if len(data) < end + _CHECKSUM.size:
        raise ModelFileError(
            f"the model file is cut off: it has {len(data)} of {end + _CHECKSUM.size} bytes"
        )
    if data[end:] != _CHECKSUM.pack(crc32c.crc32c(data[:end])):
        raise ModelFileError("the model file is corrupt: its checksum does not match")
    return data[_HEADER.size :][:description_size], data[arrays_start:end]
