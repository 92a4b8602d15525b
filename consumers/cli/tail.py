"""`streamnb tail`"""

import json
import os
import select
import signal
import sys
from contextlib import closing
from typing import Annotated

import typer

from streamnb.consumers.cli.kafka_options import ConnectionOptions, NameOptions


def tail(
    where: NameOptions,
    kafka: ConnectionOptions,
    errors: Annotated[
        bool, typer.Option("--errors", help="Show refused messages instead of predictions.")
    ] = False,
    last: Annotated[
        int, typer.Option(metavar="N", min=0, max=10_000, help="How many recent ones come first.")
    ] = 10,
    follow: Annotated[bool, typer.Option(help="Whether to wait for more.")] = True,
) -> None:
    """Show the workers' predictions or errors as they come, one JSON object a line."""
    # There is no group to leave, and an exception inside the Kafka client could hang its closing.
    usual = signal.signal(signal.SIGINT, lambda *_: os._exit(0))
    try:
        _show(where, kafka, errors, last, follow)
    except BrokenPipeError:
        # Python flushes once more at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        signal.signal(signal.SIGINT, usual)


def _show(
    where: NameOptions, kafka: ConnectionOptions, errors: bool, last: int, follow: bool
) -> None:
    from streamnb.consumers.cli.reading import say
    from streamnb.consumers.kafka.tail import follow_answers

    parts = follow_answers(kafka.connection(), where.topics(), errors=errors, last=last, say=say)
    with closing(parts):
        for lines in parts:
            sys.stdout.writelines(f"{_escaped(line)}\n" for line in lines)
            sys.stdout.flush()
            if not follow or _reader_has_gone():
                return


def _escaped(line: str) -> str:
    """With JSON's own escapes for control codes, so that it stays JSON."""
    is_utf8 = sys.stdout.encoding.lower() == "utf-8"
    if line.isprintable() and (is_utf8 or line.isascii()):
        return line
    return "".join(
        c if c.isprintable() and (is_utf8 or c.isascii()) else json.dumps(c)[1:-1] for c in line
    )


def _reader_has_gone() -> bool:
    """On a quiet topic, no write would show that `head` has had enough."""
    poll = select.poll()
    poll.register(sys.stdout, select.POLLERR)
    return any(event & (select.POLLERR | select.POLLHUP) for _, event in poll.poll(0))
