"""A worker's life: recover the model, run the loop until told to stop, and leave the group."""

import contextlib
import logging
import threading
from typing import Any, Self

from streamnb.consumers.kafka.clients import client_for
from streamnb.consumers.kafka.clients.base import Membership
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.recovery import recover
from streamnb.consumers.kafka.state.snapshot_writer import SnapshotWriter
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.kafka.state.watermarks import WatermarkPoller
from streamnb.consumers.kafka.worker.checkpoint import LAST_SNAPSHOT_TIMEOUT, Checkpoint
from streamnb.consumers.kafka.worker.loop import Loop
from streamnb.consumers.kafka.worker.outbox import Outbox
from streamnb.consumers.kafka.worker.reporter import Reporter
from streamnb.consumers.kafka.worker.retry import Interrupted, Retrier
from streamnb.consumers.monitoring.monitor import Monitor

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

        topics, options, retrier = self._topics, self._options, self._retrier
        cluster = closing(Cluster(self._connection, topics.group, retrier.heartbeat))
        replica, manifest = recover(cluster, topics, options)
        follower = Follower(cluster, replica)
        follower.catch_up(options.accept_gap)
        # From here on everything is retried, and shorter timeouts let a signal be heard sooner.
        cluster.connection = connection = self._connection.with_short_timeout()
        outbox = closing(Outbox(cluster, topics))
        snapshots = closing(SnapshotWriter(connection, topics, options.snapshot_interval, manifest))
        checkpoint = Checkpoint(outbox, follower, snapshots)
        member = Membership(
            topics.group, topics.inputs, options.session_timeout, checkpoint.hand_over
        )
        poller = closing(WatermarkPoller(connection, topics))
        consumer = client_for(connection).group_consumer(connection, member)
        try:
            reporter = Reporter(self.monitor, topics)
            loop = Loop(consumer, follower, outbox, checkpoint, poller, retrier, reporter)
            self.monitor.served, self.monitor.snapshot_taken = replica.served, manifest.taken
            retrier.note_success()
            model = replica.served.model
            log.info("Ready: a %s model that has learned %d events", model.kind, model.n_learned)
            self._started.set()
            loop.run()
        finally:
            checkpoint.answered.clear()  # leaving must commit nothing that the loop did not
            consumer.close()  # first, so that the others need not wait for the snapshot
        snapshots.wait(LAST_SNAPSHOT_TIMEOUT)
