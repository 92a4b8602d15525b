"""Predictions as JSON Lines or CSV: a record for each input row, bad rows included."""

import csv
import io
import itertools
import re
from typing import Any, BinaryIO

import msgspec

from streamnb.consumers.records.message import label_name
from streamnb.consumers.records.predictions import encode_lines, encode_parts, feature_name
from streamnb.consumers.records.results import Results

from .batch import RowBatch

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(?:\.[0-9]+)?")


class JsonWriter:
    """The records that a worker would publish, with a file and line as their source."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, batch: RowBatch, results: Results) -> None:
        places = {"file": list(batch.files), "line": list(batch.lines)}
        if not results.refusals:
            self._file.writelines(encode_lines(results, places))
            return
        predictions = itertools.chain.from_iterable(encode_parts(results, places))
        refusals = dict(results.refusals)
        for position, (file, number) in enumerate(zip(*places.values(), strict=True)):
            if refusal := refusals.get(position):
                place = {"file": file, "line": number}
                record = {"id": getattr(batch.messages[position], "id", None), "prediction": None}
                line = msgspec.json.encode(record | {"error": refusal.detail, "source": place})
            else:
                line = next(predictions)
            self._file.write(line + b"\n")


def as_text(value: Any) -> Any:
    """A cell that a spreadsheet shows as it is, and does not run as a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _NEGATIVE_NUMBER.fullmatch(value):
        return "'" + value
    return value


class CsvWriter:
    def __init__(self, file: BinaryIO, name: str, *, verdicts: bool, reasons: bool) -> None:
        self._file, self._separator = file, "\t" if name == "tsv" else ","
        self._verdicts, self._reasons = verdicts, reasons
        self._started = False

    def write(self, batch: RowBatch, results: Results) -> None:
        names = list(map(label_name, results.classes))
        cells = dict(zip(results.classes, map(as_text, names), strict=True))
        columns: dict[str, Any] = {
            "id": map(as_text, results.ids) if any(results.ids) else results.ids,
            "prediction": map(cells.get, results.predictions),
        }
        if self._verdicts:
            columns["verdict"] = results.verdicts
        for name, chances in zip(names, results.probabilities.T.tolist(), strict=True):
            # Much quicker than the CSV writer's own `repr`, and as exact.
            columns[f"p_{name}"] = (
                msgspec.json.encode(chances)[1:-1].decode().split(",")[: len(chances)]
            )
        if self._reasons:
            columns["reasons"] = map(_reasons, results.explanations)
        files = {file: as_text(file) for file in set(batch.files)}
        columns["file"] = map(files.get, results.of_rows(batch.files))
        columns["line"] = results.of_rows(batch.lines)
        columns["error"] = [None] * len(results.accepted)
        rows: list[Any] = list(zip(*columns.values(), strict=True))
        for position, refusal in results.refusals:
            known = {
                "id": as_text(getattr(batch.messages[position], "id", None)),
                "file": files[batch.files[position]],
                "line": batch.lines[position],
                "error": as_text(refusal.detail),
            }
            rows.insert(position, list(map(known.get, columns)))
        text = io.StringIO()
        csv.writer(text, delimiter=self._separator).writerows(
            rows if self._started else [columns, *rows]
        )
        self._started = True
        self._file.write(text.getvalue().encode(errors="backslashreplace"))


def _reasons(explanation: Any) -> str:
    features = explanation.features.items() if explanation else ()
    return as_text(" | ".join(f"{feature_name(name)} ({weight:+.2f})" for name, weight in features))
