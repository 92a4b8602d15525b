"""`streamnb run`"""

from typing import Annotated

import typer

from streamnb.consumers.cli.answer_options import AnswerOptions
from streamnb.consumers.cli.kafka_options import ConnectionOptions, Partitions, TopicOptions
from streamnb.consumers.cli.monitoring_options import MonitoringOptions
from streamnb.consumers.cli.options import (
    Explain,
    ModelOptions,
    SnapshotInterval,
    StartFrom,
)
from streamnb.consumers.cli.schema_options import SchemaOptions
from streamnb.consumers.cli.signals import run_until_signal


def run(
    where: TopicOptions,
    kafka: ConnectionOptions,
    model: ModelOptions,
    fields: SchemaOptions,
    answers: AnswerOptions,
    monitoring: MonitoringOptions,
    partitions: Partitions = None,
    start_from: StartFrom = None,
    explain: Explain = 0,
    accept_gap: Annotated[
        bool,
        typer.Option("--accept-gap", help="Go on although Kafka has removed or lost labels."),
    ] = False,
    snapshot_interval: SnapshotInterval = 60.0,
    session_timeout: Annotated[
        float,
        typer.Option(metavar="SECONDS", min=1, help="When a silent worker's partitions move on."),
    ] = 10.0,
) -> None:
    """Run a worker: predict every message, and learn from the labelled ones.

    Start more with the same --name to share the work. The first one's model is the spam filter
    unless --model says otherwise; later ones take the model from the snapshot.
    """
    from streamnb.consumers.kafka import Worker, WorkerOptions
    from streamnb.consumers.kafka.clients.cluster import check_reachable

    options = WorkerOptions(
        model=model.spec(),
        schema=fields.schema(),
        classes=model.class_list(),
        start_from=start_from,
        explain=explain,
        accept_gap=accept_gap,
        partitions=partitions,
        snapshot_interval=snapshot_interval,
        session_timeout=session_timeout,
        **answers.for_worker(),
    )
    connection, topics = kafka.connection(), where.topics()
    check_reachable(connection)  # before anything is logged, so that the reason stands alone
    with monitoring.monitor() as monitor:
        run_until_signal(Worker(connection, topics, options, monitor))
