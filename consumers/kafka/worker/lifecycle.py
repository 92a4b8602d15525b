"""A worker's life: recover the model, run the loop until told to stop, and leave the group."""

import contextlib
import gc
import logging
import threading
from functools import partial
from typing import Any, Self

from streamnb.consumers.kafka.clients.cluster import Cluster, TopicSpec
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.follower import CannotDecode, Follower
from streamnb.consumers.kafka.state.recovery import recover, require_snapshot
from streamnb.consumers.kafka.state.snapshot_writer import SnapshotWriter
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.starting import first_replica
from streamnb.consumers.kafka.state.topics import DEFAULT_PARTITIONS, Topics, create_missing
from streamnb.consumers.kafka.state.watermarks import WatermarkPoller
from streamnb.consumers.kafka.worker.checkpoint import LAST_SNAPSHOT_TIMEOUT, Checkpoint
from streamnb.consumers.kafka.worker.loop import Loop
from streamnb.consumers.kafka.worker.member import Member
from streamnb.consumers.kafka.worker.outbox import Outbox
from streamnb.consumers.kafka.worker.reporter import Reporter
from streamnb.consumers.kafka.worker.retry import Interrupted, Retrier
from streamnb.consumers.kafka.worker.routes import check_routes
from streamnb.consumers.kafka.worker.start import record_start
from streamnb.consumers.kafka.worker.transactions import (
    TransactionalCheckpoint,
    TransactionalOutbox,
)
from streamnb.consumers.monitoring.monitor import Monitor
from streamnb.consumers.records.predictions import Shape

log = logging.getLogger(__package__)


class Worker:
    """Predicts every message, learns from the labelled ones, and follows the settings.

    `run` works in the calling thread until `stop`. As a context manager it works in a thread of
    its own: the block begins once the worker is ready, and leaving it stops the worker.
    """

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        options: WorkerOptions | None = None,
        monitor: Monitor | None = None,
    ) -> None:
        self._connection = connection
        self._topics = topics
        self._options = options or WorkerOptions()
        self.monitor = monitor or Monitor()
        self._retrier = Retrier(self.monitor)
        self._started = threading.Event()
        self._error: BaseException | None = None

    def run(self) -> None:
        """Raises UserError, with the remedy, if the worker cannot start or must not go on."""
        try:
            with contextlib.ExitStack() as stack:
                self._run(stack)
        except Interrupted:
            log.warning("Stopped with work unfinished; the next worker will take it up")
        else:
            log.info("Stopped")
        finally:
            self.monitor.ready = False

    def stop(self) -> None:
        """Ask the worker to finish. Safe from any thread, and from a signal handler."""
        self._retrier.stop()

    def __enter__(self) -> Self:
        self._thread = threading.Thread(target=self._run_in_thread, name="worker", daemon=True)
        self._thread.start()
        try:
            self._started.wait()
        except KeyboardInterrupt:
            self.stop()
            raise
        if self._error:
            raise self._error
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._thread.join()
        if self._error:
            raise self._error

    def _run_in_thread(self) -> None:
        try:
            self.run()
        except BaseException as error:
            log.error("The worker has stopped: %s", error)
            self._error = error
        finally:
            self._started.set()

    def _run(self, stack: contextlib.ExitStack) -> None:
        def closing(part: Any) -> Any:
            return stack.enter_context(contextlib.closing(part))

        options, retrier, monitor = self._options, self._retrier, self.monitor
        cluster = closing(Cluster(self._connection, self._topics.group, retrier.heartbeat))
        topic = SnapshotTopic(cluster, self._topics.snapshots)
        if options.routes and not (cluster.topics([topic.name]) and topic.manifest()):
            # Before a new model is stored, so that a mistake leaves nothing behind.
            check_routes(options.routes, first_replica(self._topics, options, ""))
        replica, manifest = recover(cluster, topic, self._topics, options)
        check_routes(options.routes, replica)
        if options.routes:
            spec = TopicSpec(options.partitions or DEFAULT_PARTITIONS, {})
            create_missing(cluster, {name: spec for _, name in options.routes})
        follower = Follower(cluster, replica, topic)
        del replica  # or it would stay in memory after a rebuild
        record_start(follower, options.start)
        self._catch_up(follower)
        # From here on everything is retried, and shorter timeouts let a signal be heard sooner.
        cluster.connection = connection = self._connection.with_short_timeout()
        topics = follower.topics
        writer = closing(SnapshotWriter(connection, topics, options.snapshot_interval, manifest))
        reporter = Reporter(monitor, topics, self._started)
        checkpoint: Checkpoint
        if options.exactly_once:
            # A cluster's first transactional producer waits for a topic to be made.
            outbox = closing(retrier.call(partial(TransactionalOutbox, cluster, topics, options)))
            checkpoint = TransactionalCheckpoint(outbox, follower, writer, reporter.aborted)
        else:
            outbox = closing(Outbox(cluster, topics, options))
            checkpoint = Checkpoint(outbox, follower, writer)
        poller = closing(WatermarkPoller(connection, topics))
        self._show(follower, writer)
        # It leaves first, so that the others need not wait for the last snapshot.
        with contextlib.closing(Member(follower, checkpoint, reporter, options)) as member:
            reload = partial(self._reload, follower, writer)
            parts = member, follower, outbox, checkpoint, poller, retrier, reporter
            Loop(*parts, reload, Shape(topics.name, options.top_k)).run()
        writer.wait(LAST_SNAPSHOT_TIMEOUT)

    def _reload(self, follower: Follower, writer: SnapshotWriter) -> None:
        """Switches to the newest generation. Inputs wait meanwhile, and the group goes on."""
        while not writer.wait(1):
            self._retrier.heartbeat()
        # The old model goes first, so that two are never in memory.
        self.monitor.ready, self.monitor.served = False, None
        vars(follower).pop("replica", None)
        gc.collect()
        snapshot = require_snapshot(follower.cluster, follower.snapshots, self._options.model)
        follower.replica = snapshot.replica(follower.topics, self._options.explain)
        self._catch_up(follower)
        follower.is_outdated, writer.last = False, snapshot.manifest
        self._show(follower, writer)
        facts = (
            snapshot.lineage.generation,
            snapshot.served.model.kind,
            snapshot.served.model.n_learned,
        )
        log.info("Switched to generation %d: a %s model that has learned %d events", *facts)

    def _catch_up(self, follower: Follower) -> None:
        if self._options.keep:
            follower.replica.keep(list(self._options.keep))
        self._retrier.call(follower.catch_up, CannotDecode)

    def _show(self, follower: Follower, writer: SnapshotWriter) -> None:
        self.monitor.served, self.monitor.snapshot_taken = (
            follower.replica.served,
            writer.last.taken,
        )
        self.monitor.generation = follower.replica.lineage.generation
