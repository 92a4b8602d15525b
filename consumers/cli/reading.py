"""What the file commands tell the user while they read."""

import contextlib
import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from streamnb.consumers.cli.progress import progress_bar
from streamnb.consumers.errors import UserError
from streamnb.consumers.files.batch import RowBatch
from streamnb.consumers.files.dataset import Dataset
from streamnb.consumers.monitoring.logs import printable


def say(line: str) -> None:
    print(printable(line), file=sys.stderr)


@contextlib.contextmanager
def reading(dataset: Dataset, *, bar: bool = True) -> Iterator[Iterator[RowBatch]]:
    """The dataset's batches, with how it is read and, on a terminal, a progress bar."""
    for line in dataset.description:
        say(line)
    # Rows form no cycles, and looking for some would take a good part of the time.
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    try:
        with progress_bar(bar) as show:
            yield _advancing(dataset, show)
    finally:
        gc.set_threshold(*thresholds)
    for line in dataset.notes:
        say(line)


def _advancing(
    dataset: Dataset, show: Callable[[str, int, int | None], None]
) -> Iterator[RowBatch]:
    rows = 0
    for batch in dataset:
        yield batch
        rows += len(batch.messages)
        show(f"{rows:,} rows", dataset.position, dataset.size)


def refuse_to_overwrite(output: Path | None, inputs: Iterable[Path]) -> None:
    if output and output.is_file() and any(p.is_file() and p.samefile(output) for p in inputs):
        raise UserError(f"{output} is an input too, and would be overwritten")
