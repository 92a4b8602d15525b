"""`streamnb send`"""

import json
from typing import Annotated

import typer

from streamnb.consumers.cli.input_options import InputOptions, Seed, Shuffle, Strict
from streamnb.consumers.cli.kafka_options import ConnectionOptions, Partitions, TopicOptions
from streamnb.consumers.cli.options import Json


def send(
    source: InputOptions,
    where: TopicOptions,
    kafka: ConnectionOptions,
    events: Annotated[
        bool, typer.Option("--events", help="Drop the labels: predict the rows, learn nothing.")
    ] = False,
    partitions: Partitions = None,
    shuffle: Shuffle = False,
    seed: Seed = 0,
    strict: Strict = False,
    as_json: Json = False,
) -> None:
    """Send a file's rows: those with a label to the labels topic, the others to events."""
    from streamnb.consumers.cli.reading import reading, say
    from streamnb.consumers.files.dataset import Dataset
    from streamnb.consumers.files.options import Purpose
    from streamnb.consumers.files.rejects import Rejects
    from streamnb.consumers.kafka import Sender
    from streamnb.consumers.records.schema import Schema

    inputs, rejects = source.inputs(seed if shuffle else None), Rejects(say, strict=strict)
    with Sender(kafka.connection(), where.topics(), partitions) as sender:
        if not sender.kind:
            say(f"No worker has run as {where.name} yet: the messages will wait for one.")
        # A table is read with the model's columns and types, unless the user names others.
        layout = sender.schema.layout()
        known = Schema(**layout) if layout["types"] and not inputs.columns else None
        dataset = Dataset(inputs, Purpose(needs_labels=False, kind=sender.kind, schema=known))
        try:
            with reading(dataset) as batches:
                for batch in batches:
                    if strict:  # stops before any of the batch is sent
                        rejects.add(batch, batch.refusals())
                    rejects.add(batch, sender.send(batch.messages, as_events=events))
        finally:
            # After a failure too: sending the same labels again would teach them twice.
            for topic, count in sender.sent.items():
                say(f"Sent {count:,} messages to {topic}")
    rejects.finish(sum(sender.sent.values()))
    if as_json:
        print(json.dumps({"sent": sender.sent, **rejects.summary()}, indent=2))
