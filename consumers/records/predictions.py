"""Prediction records, as JSON."""

import functools
import itertools
import json
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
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
    #: Only this many of the likeliest classes, and the predicted one.
    top_k: int | None = None


_USUAL = Shape()


class _ModelState(msgspec.Struct, gc=False):
    name: Any
    learned: int
    alpha: float
    min_count: float


class _Prediction(msgspec.Struct, gc=False):
    id: Any
    prediction: Any
    probabilities: Any
    verdict: Any
    reasons: Any
    input: Any
    source: Any
    model: _ModelState
    replayed: Any
    joined: Any = UNSET


_ENCODER = msgspec.json.Encoder()


def encode_lines(
    results: Results, sources: Sequence[Any] | None = None, shape: Shape = _USUAL
) -> Iterator[bytes]:
    """The predictions as JSON Lines, a line for each row of `results`, in parts of about
    `PART_BYTES` at most, besides the ids.

    `sources` holds a `Source`, or anything else that JSON can hold, for each message of the batch,
    refused ones included.
    """
    sources = None if sources is None else results.of_rows(sources)
    inputs = [UNSET if kept is None else _json(kept) for kept in results.kept]
    for start, stop in _parts(results, inputs, shape):
        part = results if stop - start >= len(results.accepted) else results.cut(start, stop)
        of_part = None if sources is None else sources[start:stop], inputs[start:stop], shape
        try:
            lines = _ENCODER.encode_lines(_records(part, *of_part))
        except (TypeError, ValueError, OverflowError):
            lines = b"".join(map(_encode_leniently, _records(part, *of_part)))
        yield lines


def encode_one(results: Results, shape: Shape = _USUAL) -> bytes:
    """The line for the only row. Working by columns would take several times as long."""
    classes, chances = results.classes, results.probabilities.tolist()[0]
    name, top_k = shape
    is_unusual = results.explanations or results.replayed or results.kept or top_k or results.joined
    if is_unusual or not 0 < len(classes) == results.known_classes[0]:
        return next(encode_lines(results, None, shape))
    record = _Prediction(
        results.ids[0],
        results.prediction if results.thresholds else classes[chances.index(max(chances))],
        dict(zip(map(label_name, classes), chances, strict=True)),
        results.verdicts[0] if results.verdicts else UNSET,
        UNSET,
        UNSET,
        UNSET,
        _ModelState(name or UNSET, results.learned[0], results.alpha, results.min_count),
        UNSET,
    )
    return _encode_leniently(record)


def encode_parts(
    results: Results, sources: Sequence[Any] | None = None, shape: Shape = _USUAL
) -> Iterator[list[bytes]]:
    """The same as `encode_lines`, with one value for each row. To keep memory bounded, send each
    part before taking the next."""
    return (lines.split(b"\n")[:-1] for lines in encode_lines(results, sources, shape))


def _parts(results: Results, inputs: list[Any], shape: Shape) -> Iterator[tuple[int, int]]:
    """Ranges of rows that fit in `PART_BYTES`, or single rows that do not."""
    n_rows, row_bytes = len(results.accepted), _row_bytes(results, shape)
    starts: Sequence[int] = range(0, (n_rows + 1) * row_bytes, row_bytes)
    if inputs:
        sizes = (row_bytes + (0 if each is UNSET else len(each)) for each in inputs)
        starts = list(itertools.accumulate(sizes, initial=0))
    start = 0
    while start < n_rows:
        stop = max(bisect_right(starts, starts[start] + PART_BYTES) - 1, start + 1)
        yield start, stop
        start = stop


def _row_bytes(results: Results, shape: Shape) -> int:
    """The most that a prediction takes, less its input. JSON may spend six bytes on a character."""
    names = list(map(len, map(str, results.classes)))
    if shape.top_k:
        names = sorted(names)[-shape.top_k - 1 :]
    n_reasons = max((len(each.features) for each in results.explanations if each), default=0)
    characters = len(shape.model_name or "") + sum(names) + n_reasons * MAX_FEATURE_LENGTH
    return 300 + 6 * characters + 50 * (len(names) + n_reasons)


def _json(value: Any) -> msgspec.Raw:
    """Files, records and factories can bring values that UTF-8 or JSON cannot hold."""
    try:
        return msgspec.Raw(_ENCODER.encode(value))
    except (TypeError, ValueError, OverflowError):
        return msgspec.Raw(json.dumps(msgspec.to_builtins(value, enc_hook=str)).encode())


def _encode_leniently(record: _Prediction) -> bytes:
    try:
        return _ENCODER.encode(record) + b"\n"
    except (TypeError, ValueError, OverflowError):
        fields: list[Any] = [v if v is UNSET else _json(v) for v in msgspec.structs.astuple(record)]
        return _ENCODER.encode(_Prediction(*fields)) + b"\n"


def _records(
    results: Results, sources: Sequence[Any] | None, inputs: list[Any], shape: Shape
) -> Iterator[_Prediction]:
    absent = itertools.repeat(UNSET)
    replayed = (UNSET if label is None else True for label in results.labels)
    return map(
        _Prediction,
        results.ids,
        results.predictions,
        _likeliest(results, shape.top_k) if shape.top_k else _probabilities(results),
        results.verdicts or absent,
        map(_reasons, results.explanations) if results.explanations else absent,
        inputs or absent,
        absent if sources is None else sources,
        map(
            _ModelState,
            itertools.repeat(shape.model_name or UNSET),
            results.learned,
            itertools.repeat(results.alpha),
            itertools.repeat(results.min_count),
        ),
        replayed if results.replayed else absent,
        map((UNSET, True).__getitem__, results.joined) if results.joined else absent,
    )


def _likeliest(results: Results, count: int) -> Iterable[Any]:
    """A pass for each place is quicker than a sort, and leaves ties in the order of the classes."""
    if not (count := min(count, len(results.classes))):
        return itertools.repeat({})
    left, rows = results.probabilities.copy(), np.arange(len(results.accepted))
    columns = np.empty((len(rows), count + 1), np.intp)
    for place in range(count):
        columns[:, place] = best = left.argmax(axis=1)
        left[rows, best] = -np.inf
    columns[:, count] = results.columns  # a dict drops it if it is among them
    names = np.array(list(map(label_name, results.classes)), object)[columns].tolist()
    chances = np.take_along_axis(results.probabilities, columns, axis=1).tolist()
    pairs: Iterable[Any] = map(zip, names, chances)
    if min(results.known_classes) < count:
        pairs = map(itertools.islice, pairs, results.known_classes)
    return map(dict, pairs)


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
