"""`streamnb run`"""

import gc
import signal
import sys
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
        worker = Worker(connection, topics, options, monitor)
        for number in signal.SIGTERM, signal.SIGINT:
            signal.signal(number, lambda *_: worker.stop())
        # Records in flight form no cycles, and looking for some would take a fifth of the time.
        gc.freeze()
        gc.set_threshold(20_000)
        # The clients' threads pass each message along, and by default each waits 5 ms for its turn.
        sys.setswitchinterval(0.001)
        worker.run()
