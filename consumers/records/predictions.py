"""Prediction records, as JSON."""

import functools
import itertools
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec import UNSET

from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.results import Results

# A token can be as long as its message, and a prediction has to fit in a record.
MAX_FEATURE_LENGTH = 200
# Every prediction names every class, so a batch's can be far larger than its messages.
PART_BYTES = 8 * 1024 * 1024


class Source(msgspec.Struct, gc=False):
    """The Kafka record that a prediction answers."""

    topic: str
    partition: int
    offset: int


class Shape(NamedTuple):
    """What the user chose about predictions."""

    model_name: str | None = None
    #: Only this many of the likeliest classes.
    top_k: int | None = None


_USUAL = Shape()


class _ModelState(msgspec.Struct, gc=False):
    learned: int
    alpha: float
    min_count: float


class _Prediction(msgspec.Struct, gc=False):
    id: Any
    prediction: Any
    probabilities: Any
    verdict: Any
    reasons: Any
    source: Any
    model: _ModelState
    replayed: Any


_ENCODER = msgspec.json.Encoder()


def encode_lines(results: Results, sources: Sequence[Any] | None = None) -> Iterator[bytes]:
    """The predictions as JSON Lines, a line for each row of `results`, in parts of about
    `PART_BYTES` at most, besides the ids.

    `sources` holds a `Source`, or anything else that JSON can hold, for each message of the batch,
    refused ones included.
    """
    sources = None if sources is None else results.of_rows(sources)
    step = max(PART_BYTES // _row_bytes(results), 1)
    for start in range(0, len(results.accepted), step):
        part = results if step >= len(results.accepted) else results.cut(start, start + step)
        of_part = None if sources is None else sources[start : start + step]
        try:
            lines = _ENCODER.encode_lines(_records(part, of_part))
        except (TypeError, ValueError, OverflowError):
            lines = b"".join(map(_encode_leniently, _records(part, of_part)))
        yield lines


def encode_one(results: Results) -> bytes:
    """The line for the only row. Working by columns would take several times as long."""
    classes, chances = results.classes, results.probabilities.tolist()[0]
    if results.explanations or results.replayed or not 0 < len(classes) == results.known_classes[0]:
        return next(encode_lines(results))
    record = _Prediction(
        results.ids[0],
        classes[chances.index(max(chances))],
        dict(zip(map(label_name, classes), chances, strict=True)),
        results.verdicts[0] if results.verdicts else UNSET,
        UNSET,
        UNSET,
        _ModelState(results.learned[0], results.alpha, results.min_count),
        UNSET,
    )
    return _encode_leniently(record)


def encode_parts(
    results: Results, sources: Sequence[Any] | None = None, shape: Shape = _USUAL
) -> Iterator[list[bytes]]:
    """The same as `encode_lines`, with one value for each row. To keep memory bounded, send each
    part before taking the next."""
    return (lines.split(b"\n")[:-1] for lines in encode_lines(results, sources))


def _row_bytes(results: Results) -> int:
    """The most that a prediction takes. JSON may spend six bytes on a character."""
    names = sum(map(len, map(str, results.classes)))
    n_reasons = max((len(each.features) for each in results.explanations if each), default=0)
    return (
        300 + 6 * (names + n_reasons * MAX_FEATURE_LENGTH) + 50 * (len(results.classes) + n_reasons)
    )


def _encode_leniently(record: _Prediction) -> bytes:
    """Files and factories can bring ids and classes that UTF-8 or JSON cannot hold."""
    try:
        return _ENCODER.encode(record) + b"\n"
    except (TypeError, ValueError, OverflowError):
        return json.dumps(msgspec.to_builtins(record, enc_hook=str)).encode() + b"\n"


def _records(results: Results, sources: Sequence[Any] | None) -> Iterator[_Prediction]:
    absent = itertools.repeat(UNSET)
    replayed = (UNSET if label is None else True for label in results.labels)
    return map(
        _Prediction,
        results.ids,
        results.predictions,
        _probabilities(results),
        results.verdicts or absent,
        map(_reasons, results.explanations) if results.explanations else absent,
        absent if sources is None else sources,
        map(
            _ModelState,
            results.learned,
            itertools.repeat(results.alpha),
            itertools.repeat(results.min_count),
        ),
        replayed if results.replayed else absent,
    )


def _probabilities(results: Results) -> Iterable[Any]:
    names, known = tuple(map(label_name, results.classes)), results.known_classes
    if names and known and known[0] == len(names) and (struct := _struct_of(names)):
        return map(struct, *results.probabilities.T.tolist())
    rows = zip(known, results.probabilities.tolist(), strict=True)
    return (dict(zip(names[:count], row, strict=False)) for count, row in rows)


@functools.lru_cache(maxsize=8)
def _struct_of(names: tuple[str, ...]) -> type | None:
    """A struct is much cheaper than a dict, but cannot have keys that JSON must escape."""
    renamed = {f"class{number}": name for number, name in enumerate(names)}
    try:
        return msgspec.defstruct("Probabilities", list(renamed), rename=renamed, gc=False)
    except ValueError:
        return None


def _reasons(explanation: Any) -> list[dict[str, Any]]:
    if explanation is None:
        return []
    return [
        {"feature": feature_name(feature), "weight": weight}
        for feature, weight in explanation.features.items()
    ]


def feature_name(feature: Any) -> str:
    # river writes an n-gram as a tuple of words.
    name = " ".join(map(str, feature)) if isinstance(feature, tuple) else str(feature)
    return name[:MAX_FEATURE_LENGTH].encode(errors="replace").decode()
