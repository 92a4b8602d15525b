"""A worker's life: recover the model, run the loop until told to stop, and leave tidily."""

import contextlib
import logging
import threading
from typing import Any, Self

from streamnb.consumers.kafka.cluster import Cluster
from streamnb.consumers.kafka.connection import Connection
from streamnb.consumers.kafka.following import catch_up
from streamnb.consumers.kafka.keeper import Keeper
from streamnb.consumers.kafka.loop import Loop
from streamnb.consumers.kafka.member import Member
from streamnb.consumers.kafka.options import WorkerOptions
from streamnb.consumers.kafka.outbox import Outbox
from streamnb.consumers.kafka.patience import Interrupted, Patience
from streamnb.consumers.kafka.reader import Reader
from streamnb.consumers.kafka.recovery import recover
from streamnb.consumers.kafka.reporter import Reporter
from streamnb.consumers.kafka.topics import Topics
from streamnb.consumers.kafka.watcher import Watcher
from streamnb.consumers.monitoring import Monitor

log = logging.getLogger(__name__)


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
        self._patience = Patience(self.monitor)
        self._started = threading.Event()
        self._error: BaseException | None = None

    def run(self) -> None:
        """Raises UserError, with the remedy, if the worker cannot start or must not go on."""
        try:
            with contextlib.ExitStack() as stack:
                loop = self._start(stack)
                self._started.set()
                loop.run()
        except Interrupted:
            log.warning("Stopped with work unfinished; the next worker will take it up")
        else:
            log.info("Stopped")
        finally:
            self.monitor.ready = False

    def stop(self) -> None:
        """Ask the worker to finish. Safe from any thread, and from a signal handler."""
        self._patience.stop()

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

    def _start(self, stack: contextlib.ExitStack) -> Loop:
        def closing(part: Any) -> Any:
            return stack.enter_context(contextlib.closing(part))

        connection, topics, options = self._connection, self._topics, self._options
        cluster = closing(Cluster(connection))
        reader = closing(Reader(connection, topics.group, self._patience.pulse))
        replica, manifest = recover(cluster, reader, topics, options)
        catch_up(cluster, reader, replica, options.accept_gap)
        # From here on nothing gives up, and shorter waits let a signal be heard sooner.
        cluster.connection = connection = connection.impatient()
        outbox = closing(Outbox(cluster, topics))
        loop = Loop(
            replica=replica,
            cluster=cluster,
            reader=reader,
            outbox=outbox,
            keeper=closing(Keeper(connection, topics, options.snapshot_interval, manifest)),
            watcher=closing(Watcher(connection, topics)),
            member=closing(Member(connection, topics, options.session_timeout, outbox)),
            patience=self._patience,
            reporter=Reporter(self.monitor, topics),
        )
        self.monitor.served, self.monitor.snapshot_taken = replica.served, manifest.taken
        self._patience.all_is_well()
        model = replica.served.model
        log.info("Ready: a %s model that has learned %d events", model.kind, model.n_learned)
        return loop
