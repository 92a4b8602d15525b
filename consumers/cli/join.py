"""`streamnb join`"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from streamnb.consumers.cli.groups import option
from streamnb.consumers.cli.kafka_options import ConnectionOptions, TopicOptions
from streamnb.consumers.cli.monitoring_options import MonitoringOptions
from streamnb.consumers.cli.schema_options import SchemaOptions
from streamnb.consumers.cli.signals import run_until_signal
from streamnb.consumers.cli.times import seconds_in, start_at
from streamnb.consumers.records.schema import Schema

_feedback, _topics = partial(option, "Feedback"), partial(option, "Topics")


def _feedback_field(part: str) -> Any:
    return _feedback("NAME", f"The field that holds {part}, or @key or @header:NAME.")


@dataclass(frozen=True, kw_only=True)
class FeedbackOptions:
    feedback_topic: Annotated[str | None, _feedback("TOPIC", "Instead of NAME.feedback.")] = None
    feedback_id_field: Annotated[str | None, _feedback_field("the event's id")] = None
    feedback_label_field: Annotated[str | None, _feedback_field("the label")] = None
    feedback_label: Annotated[
        str | None, _feedback("LABEL", "The label of feedback that has only an id.")
    ] = None
    feedback_format: Annotated[
        Literal["json", "text", "avro", "protobuf"] | None,
        _feedback(
            None, "With text, the key is the id and the value the label.", show_default="json"
        ),
    ] = None
    feedback_schema_registry: Annotated[
        str | None, _feedback("URL", "If the events have none, or another.")
    ] = None
    feedback_unwrap: Annotated[
        str | None, _feedback("PATH", "Take the feedback from an envelope, as payload.after.")
    ] = None

    def schema(self) -> Schema:
        fields = {"id": self.feedback_id_field, "label": self.feedback_label_field}
        return Schema(
            {part: name for part, name in fields.items() if name is not None},
            value_format=self.feedback_format,
            registry=self.feedback_schema_registry,
            unwrap=self.feedback_unwrap,
        )


def join(
    where: TopicOptions,
    kafka: ConnectionOptions,
    feedback: FeedbackOptions,
    fields: SchemaOptions,
    monitoring: MonitoringOptions,
    window: Annotated[
        str, typer.Option(metavar="DURATION", help="How long an event waits, such as 90s or 30d.")
    ],
    default_label: Annotated[
        str | None,
        typer.Option(metavar="LABEL", help="For an event that has had no feedback by then."),
    ] = None,
    correction_window: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION",
            help="For how much longer feedback can correct a label.",
            show_default="the window, or 7d if that is longer",
        ),
    ] = None,
    start: Annotated[
        str,
        typer.Option(metavar="earliest|latest|TIME", help="Where the very first joiner begins."),
    ] = "earliest",
    cache_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", file_okay=False, help="Keep the cache, for quicker restarts."),
    ] = None,
    session_timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=1, help="When a silent joiner's partitions move on."),
    ] = 10.0,
    join_topic: Annotated[str | None, _topics("TOPIC", "Instead of NAME.join.")] = None,
    join_group: Annotated[
        str | None, _topics("GROUP", "The joiners' consumer group, instead of NAME.joiners.")
    ] = None,
    partitions: Annotated[
        int | None,
        _topics("N", "For topics that have to be created. By default 6, and 1 for labels.", min=1),
    ] = None,
) -> None:
    """Join feedback, which has only an id and a label, to the events that came before it.

    Each event goes to the labels topic with its label, for the workers to learn. Start more with
    the same --name to share the work. Topics and fields are as the model has them.
    """
    from streamnb.consumers.kafka import Joiner, JoinOptions
    from streamnb.consumers.kafka.clients.cluster import check_reachable

    options = JoinOptions(
        window=seconds_in(window, "--window"),
        default_label=default_label,
        correction_window=(
            seconds_in(correction_window, "--correction-window") if correction_window else None
        ),
        schema=fields.schema(),
        feedback_schema=feedback.schema(),
        feedback_label=feedback.feedback_label,
        feedback_topic=feedback.feedback_topic,
        join_topic=join_topic,
        group=join_group,
        partitions=partitions,
        start=start_at(start),
        cache_dir=cache_dir,
        session_timeout=session_timeout,
    )
    connection, topics = kafka.connection(), where.topics()
    check_reachable(connection)  # before anything is logged, so that the reason stands alone
    with monitoring.monitor() as monitor:
        run_until_signal(Joiner(connection, topics, options, monitor))
