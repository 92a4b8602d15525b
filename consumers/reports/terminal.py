"""The results of the file commands, on standard output."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len

from streamnb.consumers.monitoring.logs import printable
from streamnb.consumers.records.message import label_name

from .formats import decimal, percent, settings

WIDEST_MATRIX = 12
_COMMON_CONFUSIONS = 10


def print_json(summary: dict[str, Any]) -> None:
    print(json.dumps(summary, indent=2, default=str))


def _print(text: str = "") -> None:
    encoding = sys.stdout.encoding
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _table(rows: Iterable[Sequence[Any]], left: int = 1) -> None:
    """Columns as wide as their cells, which a narrow terminal must not cut; `left` align left."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        padded = [
            c + g if i < left else g + c for i, (c, g) in enumerate(zip(row, gaps, strict=True))
        ]
        _print("  ".join(padded).rstrip())


def print_evaluation(summary: dict[str, Any], *, reporting: bool) -> None:
    skipped = f" ({summary['skipped']:,} skipped)" if summary["skipped"] else ""
    extra = ", with the work for the report" if reporting else ""
    baseline = f" (always naming the commonest class: {percent(summary['majority_share'])})"
    learned = f", after learning {summary['learned']:,}" if "learned" in summary else ""
    folds = ", ".join(map(percent, summary.get("fold_accuracies", ())))
    _table(
        [
            *(("warning", warning) for warning in summary["warnings"]),
            ("model", f"{summary['model']} ({settings(summary['settings'])})"),
            ("events", f"{summary['events']:,}{learned}{skipped}"),
            ("accuracy", percent(summary["accuracy"]) + baseline),
            *[("by fold", folds)] * bool(folds),
            ("log loss", decimal(summary["log_loss"])),
            ("ROC AUC", decimal(summary["roc_auc"])),
            ("speed", f"{summary['events_per_second']:,.0f} events a second{extra}"),
        ],
        left=2,
    )
    _print()
    shares = ("precision", "recall", "f1")
    rows = [
        (name, f"{each['events']:,}", *(percent(each[share]) for share in shares))
        for name, each in summary["classes"].items()
    ]
    _table([("class", "events", "precision", "recall", "F1"), *rows])
    _print()
    confusion = summary["confusion"]
    if len(confusion) <= WIDEST_MATRIX:
        _matrix("true \\ predicted", confusion)
    else:
        pairs = commonest_confusions(confusion)
        _table([("true", "predicted as", "times"), *pairs], left=2)
        _print("(the commonest confusions; --json has the whole matrix)")
    if summary["verdicts"]:
        _print()
        _matrix("true \\ verdict", summary["verdicts"])


def _matrix(corner: str, counts: dict[str, dict[str, int]]) -> None:
    rows = [(name, *(f"{n:,}" for n in row.values())) for name, row in counts.items()]
    _table([(corner, *next(iter(counts.values()))), *rows])


def commonest_confusions(confusion: dict[str, dict[str, int]]) -> list[tuple[str, str, int]]:
    pairs = [(a, b, n) for a, row in confusion.items() for b, n in row.items() if n and a != b]
    return sorted(pairs, key=lambda pair: -pair[2])[:_COMMON_CONFUSIONS]


def print_training(summary: dict[str, Any]) -> None:
    classes = ", ".join(f"{name} ({count:,})" for name, count in summary["classes"].items())
    _table(
        [
            ("model", f"{summary['model']} ({settings(summary['settings'])})"),
            ("events", f"{summary['events']:,}"),
            ("classes", classes),
            ("features", f"{summary['features']:,}"),
            ("saved as", summary["output"]),
        ],
        left=2,
    )


def print_inspection(summary: dict[str, Any]) -> None:
    in_file = f", {summary['bytes']:,} bytes" if summary["bytes"] else ""
    rows = {
        "model": summary["model"] + (", at the end of a pipeline" if summary["pipeline"] else ""),
        "learned": f"{summary['learned']:,} events",
        "size": f"{summary['features']:,} features{in_file}",
        "settings": settings(summary["settings"]),
        "on auto": ", ".join(summary["tuned"]),
        "built with": settings(summary["parameters"]),
        "columns": ", ".join(
            f"{name} ({kind or 'empty'})" for name, kind in summary["columns"].items()
        ),
    }
    _table([row for row in rows.items() if row[1]], left=2)
    for name, each in summary["classes"].items():
        _print(f"\nclass {printable(name)}, prior {percent(each['prior'])}")
        _print_weights(each["top_features"])
    if found := summary.get("explanation"):
        chances = sorted(found["probabilities"].items(), key=lambda pair: -pair[1])
        verdict = f", verdict {found['verdict']}" if "verdict" in found else ""
        _print(f"\nprediction {printable(label_name(found['prediction']))}{verdict}")
        _table([("", name, percent(chance)) for name, chance in chances], left=2)
        if "reasons" in found:
            sides = " against ".join(printable(label_name(found[k])) for k in ("for", "against"))
            _print(f"\nlog-odds of {sides}: {found['log_odds']:+.2f}, most of it from")
            _print_weights([*found["reasons"], {"feature": "(prior)", "weight": found["prior"]}])


def _print_weights(features: list[dict[str, Any]]) -> None:
    _table([("", each["feature"], f"{each['weight']:+.2f}") for each in features], left=2)
