"""`streamnb demo`"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from streamnb.consumers.cli.input_options import FormatOptions
from streamnb.consumers.cli.options import Model
from streamnb.consumers.monitoring.logs import configure_logging, printable
from streamnb.consumers.serving.spec import ModelSpec

_SYNTHETIC_MESSAGES = 30_000
_MOST_FROM_A_FILE = 60_000


def demo(
    source: FormatOptions,
    data_file: Annotated[
        Path | None,
        typer.Option("--data", metavar="FILE", help="Stream these labelled messages instead."),
    ] = None,
    model: Model = None,
    seconds: Annotated[
        float, typer.Option(metavar="N", min=0, help="About how long to make the stream last.")
    ] = 20,
) -> None:
    """Watch a worker learn, on an embedded broker, as alpha and min_count change."""
    from streamnb.consumers.cli.reading import say
    from streamnb.consumers.demo.data import read_messages
    from streamnb.consumers.demo.story import Story
    from streamnb.consumers.demo.synthetic import synthetic_messages
    from streamnb.consumers.demo.system import System
    from streamnb.consumers.demo.view import watch

    configure_logging("text", "error")
    if data_file:
        inputs = source.inputs_from([data_file])
        messages, spec = read_messages(inputs, ModelSpec(model), _MOST_FROM_A_FILE, say)
        origin = f"labelled messages from {printable(data_file.name)}, shuffled"
    else:
        messages, spec = synthetic_messages(_SYNTHETIC_MESSAGES), ModelSpec(model or "multinomial")
        origin = "synthetic messages (--data FILE streams real ones)"
    print(f"Streaming {len(messages):,} {origin}.", flush=True)
    with contextlib.ExitStack() as stack:
        system = System(stack, spec)
        print(f"Embedded broker on {system.address}, one worker, {spec.model} model.\n", flush=True)
        watch(Story(system, messages, seconds))
