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
from streamnb.consumers.records.template import Cells, fill

# A token can be as long as its message, and a prediction has to fit in a record.
MAX_FEATURE_LENGTH = 200
# Every prediction names every class, so a batch's can be far larger than its messages.
PART_BYTES = 8 * 1024 * 1024


class Shape(NamedTuple):
    """What the user chose about predictions."""

    model_name: str | None = None
    #: Only this many of the likeliest classes, and the predicted one.
    top_k: int | None = None


_USUAL = Shape()
#: A list with an item for each message, or an object in which some fields are such lists.
Sources = list[Any] | dict[str, Any] | None
Template = list[bytes | Cells]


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
    model: _ModelState


_ENCODER = msgspec.json.Encoder()
_UNENCODABLE = TypeError, ValueError, OverflowError


def encode_lines(
    results: Results, sources: Sources = None, shape: Shape = _USUAL
) -> Iterator[bytes]:
    """The predictions as JSON Lines, a line for each row of `results`, in parts of about
    `PART_BYTES` at most, besides the ids. `sources` are those of refused messages too."""
    for template, n_rows in _templates(results, sources, shape):
        yield fill([*template, b"\n"], n_rows, False)


def encode_parts(
    results: Results, sources: Sources = None, shape: Shape = _USUAL
) -> Iterator[list[bytes]]:
    """The same as `encode_lines`, with one value for each row. To keep memory bounded, send each
    part before taking the next."""
    for template, n_rows in _templates(results, sources, shape):
        yield fill(template, n_rows, True)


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
        _ModelState(name or UNSET, results.learned[0], results.alpha, results.min_count),
    )
    try:
        return _ENCODER.encode(record) + b"\n"
    except _UNENCODABLE:
        return next(encode_lines(results, None, shape))


def _templates(results: Results, sources: Sources, shape: Shape) -> Iterator[tuple[Template, int]]:
    inputs = [None if kept is None else _json(kept) for kept in results.kept]
    for start, stop in _parts(results, inputs, shape):
        part = results if stop - start >= len(results.accepted) else results.cut(start, stop)
        of_part = sources if part is results and not results.refusals else _pick(sources, part)
        yield _template(part, of_part, inputs[start:stop], shape), stop - start


def _pick(sources: Any, results: Results) -> Any:
    if isinstance(sources, dict):
        return {name: _pick(field, results) for name, field in sources.items()}
    return [sources[i] for i in results.accepted] if isinstance(sources, list) else sources


def _parts(results: Results, inputs: list[bytes | None], shape: Shape) -> Iterator[tuple[int, int]]:
    """Ranges of rows that fit in `PART_BYTES`, or single rows that do not."""
    n_rows, row_bytes = len(results.accepted), _row_bytes(results, shape)
    starts: Sequence[int] = range(0, (n_rows + 1) * row_bytes, row_bytes)
    if inputs:
        sizes = (row_bytes + len(each or b"") for each in inputs)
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


def _template(
    results: Results, sources: Sources, inputs: list[bytes | None], shape: Shape
) -> Template:
    template: Template = [b'{"id":', _cells(results.ids), b',"prediction":']
    template += _cells(results.predictions), b',"probabilities":'
    template += [_cells(_likeliest(results, shape.top_k))] if shape.top_k else _chances(results)
    if results.verdicts:
        template += b',"verdict":', _cells(results.verdicts)
    if results.explanations:
        template += b',"reasons":', _cells(map(_reasons, results.explanations))
    if inputs:
        template.append(_where_given(each and b',"input":' + each for each in inputs))
    if sources is not None:
        template += b',"source":', *_value(sources)
    model = {"name": shape.model_name} if shape.model_name else {}
    state = {"learned": results.learned, "alpha": results.alpha, "min_count": results.min_count}
    template += b',"model":', *_value(model | state)
    if results.replayed:
        labels = results.labels
        template.append(_where_given(None if y is None else b',"replayed":true' for y in labels))
    if results.joined:
        template.append(_where_given(map((None, b',"joined":true').__getitem__, results.joined)))
    return [*template, b"}"]


def _json(value: Any) -> bytes:
    """Files, records and factories can bring values that UTF-8 or JSON cannot hold."""
    try:
        return _ENCODER.encode(value)
    except _UNENCODABLE:
        return json.dumps(msgspec.to_builtins(value, enc_hook=str)).encode()


def _cells(column: Iterable[Any]) -> Cells:
    values = column if isinstance(column, list) else list(column)
    try:
        return Cells(_ENCODER.encode_lines(values))
    except _UNENCODABLE:
        return Cells(b"".join(_json(value) + b"\n" for value in values))


def _where_given(fields: Iterable[bytes | None]) -> Cells:
    return Cells(b"".join((field or b"") + b"\n" for field in fields))


def _value(value: Any) -> Template:
    """A list is a column, and so is a list in an object. All else is the same in every row."""
    if not isinstance(value, dict):
        return [_cells(value) if isinstance(value, list) else _json(value)]
    template: Template = []
    for key, field in zip(_keys(tuple(value)), value.values(), strict=True):
        template += key, *_value(field)
    return [b"{", *template, b"}"]


@functools.lru_cache(maxsize=16)
def _keys(names: tuple[str, ...]) -> list[bytes]:
    return [b"," * bool(place) + _json(name) + b":" for place, name in enumerate(names)]


def _likeliest(results: Results, count: int) -> Iterable[Any]:
    """A pass for each place is quicker than a sort, and leaves ties in the order of the classes."""
    if not (count := min(count, len(results.classes))):
        return [{}] * len(results.accepted)
    left, rows = results.probabilities.copy(), np.arange(len(results.accepted))
    columns = np.empty((len(rows), count + 1), np.intp)
    for place in range(count):
        columns[:, place] = best = left.argmax(axis=1)
        left[rows, best] = -np.inf
    columns[:, count] = results.columns  # a dict drops it if it is among them
    names = np.array(list(map(label_name, results.classes)), object)[columns].tolist()
    chances = np.take_along_axis(results.probabilities, columns, axis=1).tolist()
    pairs: Iterable[Any] = map(zip, names, chances, strict=True)
    if min(results.known_classes) < count:
        pairs = map(itertools.islice, pairs, results.known_classes, strict=True)
    return map(dict, pairs)


def _chances(results: Results) -> Template:
    names, known = tuple(map(label_name, results.classes)), results.known_classes
    if known[0] < len(names):
        rows = zip(known, results.probabilities.tolist(), strict=True)
        return [_cells(dict(zip(names[:count], row, strict=False)) for count, row in rows)]
    cells = _cells(results.probabilities.ravel().tolist())
    return [b"{", *(piece for key in _keys(names) for piece in (key, cells)), b"}"]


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
