"""Prediction records, as JSON."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec
from msgspec import UNSET

from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.results import Results

# A token can be as long as its message, and a prediction has to fit in a record.
MAX_FEATURE_LENGTH = 200


class Source(msgspec.Struct, gc=False):
    """The Kafka record that a prediction answers."""

    topic: str
    partition: int
    offset: int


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


def encode_lines(results: Results, sources: Sequence[Any] | None = None) -> bytes:
    """The predictions as JSON Lines, a line for each row of `results`.

    `sources` holds a `Source`, or anything else that JSON can hold, for each message of the batch,
    refused ones included.
    """
    absent = itertools.repeat(UNSET)
    records = map(
        _Prediction,
        results.ids,
        results.predictions,
        _probabilities(results),
        results.verdicts or absent,
        map(_reasons, results.explanations) if results.explanations else absent,
        absent if sources is None else results.of_rows(sources),
        map(
            _ModelState,
            results.learned,
            itertools.repeat(results.alpha),
            itertools.repeat(results.min_count),
        ),
        itertools.repeat(True) if results.replayed else absent,
    )
    return _ENCODER.encode_lines(records)


def encode_records(results: Results, sources: Sequence[Any] | None = None) -> list[bytes]:
    """The same as `encode_lines`, as one value for each row."""
    return encode_lines(results, sources).split(b"\n")[:-1]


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
