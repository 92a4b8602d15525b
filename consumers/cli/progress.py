"""A progress bar on stderr, if that is a terminal."""

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(shown: bool = True) -> Iterator[Callable[[str, int, int | None], None]]:
    """Gives a function that takes a caption, how much is done, and of how much."""
    if not (shown and sys.stderr.isatty()):
        yield lambda *_: None
        return
    from rich import progress
    from rich.console import Console

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeRemainingColumn()
    console = Console(stderr=True)
    with progress.Progress(
        *columns, "{task.description}", console=console, transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("", total=None)
        yield lambda caption, done, total: bar.update(
            task, description=caption, completed=done, total=total
        )
