"""`streamnb rebuild`"""

import contextlib
import gc
import json
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.cli.kafka_options import ConnectionOptions
from streamnb.consumers.cli.location_options import LocationOptions
from streamnb.consumers.cli.options import Json, ModelOptions
from streamnb.consumers.cli.progress import progress_bar
from streamnb.consumers.cli.schema_options import SchemaOptions
from streamnb.consumers.errors import UserError

if TYPE_CHECKING:
    from streamnb.consumers.kafka import Exclusions

_LISTED_RANGES = 10
_option = partial(option, "Labels to leave out")


@dataclass(frozen=True, kw_only=True)
class ExclusionOptions:
    without: Annotated[
        list[str] | None,
        _option("P:FIRST-LAST", "These offsets of labels partition P, both included. Repeats."),
    ] = None
    without_time: Annotated[
        list[str] | None,
        _option("FROM..TO", "By record time, in ISO 8601. Either end may be empty. Repeats."),
    ] = None
    without_id: Annotated[list[str] | None, _option("ID", "By message id. Repeats.")] = None
    without_ids: Annotated[Path | None, _option("FILE", "By the ids in a file, one a line.")] = None

    def exclusions(self) -> Exclusions:
        from streamnb.consumers.kafka import Exclusions

        return Exclusions(
            offsets=list(map(_offsets, self.without or ())),
            times=list(map(_period, self.without_time or ())),
            ids={
                *(self.without_id or ()),
                *(_ids_in(self.without_ids) if self.without_ids else ()),
            },
        )


def rebuild(
    where: LocationOptions,
    kafka: ConnectionOptions,
    exclusions: ExclusionOptions,
    model: ModelOptions,
    fields: SchemaOptions,
    start_from: Annotated[
        Path | None,
        # Not from STREAMNB_FROM, which a worker's environment may hold long after it was used.
        typer.Option(
            "--from", metavar="MODEL", help="A model file to begin with.", allow_from_autoenv=False
        ),
    ] = None,
    from_scratch: Annotated[
        bool,
        typer.Option("--from-scratch", help="Begin empty, even if the model began with a file."),
    ] = False,
    reset: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME", help="Return a parameter, or classes, to its default. Repeats."
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Change nothing, and show what would change.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Learn the model anew from its labels, while the workers go on answering.

    Leave out wrong labels, or change the kind or a fixed parameter. What is not named stays.
    """
    from streamnb.consumers.kafka import RebuildOptions, rebuild_model
    from streamnb.consumers.server.store import commands

    options = RebuildOptions(
        without=exclusions.exclusions(),
        model=model.spec(),
        schema=fields.schema(),
        classes=model.class_list(),
        reset=[name.replace("-", "_") for name in reset or ()],
        start_from=start_from,
        from_scratch=from_scratch,
        dry_run=dry_run,
    )
    gc.set_threshold(100_000)  # messages form no cycles
    with progress_bar() as show:
        if store := where.store_path(kafka):
            report = commands.rebuild_model(store, options, show)
        else:
            report = rebuild_model(kafka.connection(), where.topics(), options, show)
    print(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report, dry_run)))
    if options.without.ids and not dry_run:
        print(_what_remains(report), file=sys.stderr)


def _lines(report: dict[str, Any], dry_run: bool) -> Iterator[str]:
    from streamnb.consumers.serving.metrics import WINDOW

    on_kafka = report["labels_topic"] is not None
    for number, ranges in report["left_out"].items():
        what = f"records of partition {number}" if on_kafka else "labels"
        count, more = sum(last + 1 - first for first, last in ranges), len(ranges) - _LISTED_RANGES
        listed = ", ".join(f"{a}-{b}" if a < b else str(a) for a, b in ranges[:_LISTED_RANGES])
        yield (
            f"{'Would leave' if dry_run else 'Left'} out {count:,} {what}: "
            f"offsets {listed}" + (f" and {more:,} more ranges" if more > 0 else "")
        )
    if missing := report["ids_not_found"]:
        yield f"No label has {len(missing):,} of the ids, such as {missing[0]!r}"
    for heading in "before", "after":
        if figures := report[heading]:
            line = "{model}, {learned:,} events, {features:,} features".format(**figures)
            if figures["accuracy"] is not None:
                line += f", accuracy {figures['accuracy']:.2%} over at most the last {WINDOW:,}"
            yield f"{heading.capitalize() + ':':<8}{line}"
    yield from report["warnings"]
    if dry_run:
        yield "Nothing was changed."
    else:
        switch = "Workers switch by themselves" if on_kafka else "A server switches by itself"
        yield f"Generation {report['generation']} is in force. {switch}."


def _what_remains(report: dict[str, Any]) -> str:
    in_file = ", unless the file that it began with had learned them" * report["began_with_file"]
    if not report["labels_topic"]:
        return (
            f"The store no longer holds those messages or their words{in_file}. Earlier exports "
            "and backups still do."
        )
    return (
        f"The model's snapshots no longer hold those messages' words{in_file}. The messages are "
        f"still in {report['labels_topic']}, and perhaps in other topics and in earlier exports: "
        "docs/rebuilding.md tells how to erase them there."
    )


def _offsets(text: str) -> tuple[int, int, int]:
    if match := re.fullmatch(r"([0-9]{1,9}):([0-9]{1,19})(?:-([0-9]{1,19}))?", text.strip()):
        first, last = int(match[2]), int(match[3] or match[2])
        if first <= last:
            return int(match[1]), first, last
    raise UserError(f"--without takes PARTITION:FIRST-LAST, such as 0:3000-3999, not {text!r}")


def _period(text: str) -> tuple[datetime | None, datetime | None]:
    start, dots, end = map(str.strip, text.partition(".."))
    with contextlib.suppress(ValueError):
        first, last = _moment(start, time.min), _moment(end, time.max)
        if dots and (first or last) and not (first and last and first > last):
            return first, last
    raise UserError(
        "--without-time takes FROM..TO in ISO 8601, the earlier first, such as "
        f"2027-01-05T09:00Z..2027-01-05T11:30Z, not {text!r}"
    )


def _moment(text: str, time_of_day: time) -> datetime | None:
    """In local time unless it has a zone. A date alone stands for `time_of_day` on that day."""
    if not text:
        return None
    try:
        return datetime.combine(date.fromisoformat(text), time_of_day).astimezone()
    except ValueError:
        return datetime.fromisoformat(text).astimezone()


def _ids_in(path: Path) -> set[str]:
    try:
        ids = set(map(str.strip, path.read_text(encoding="utf-8-sig").split("\n"))) - {""}
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text") from None
    if not ids:
        raise UserError(f"{path} holds no ids")
    return ids
