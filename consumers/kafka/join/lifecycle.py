"""A joiner's life: find the model's schema, prepare the topics, and run until told to stop."""

import contextlib
import logging
import sqlite3
from functools import partial

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.join.intake import Intake
from streamnb.consumers.kafka.join.loop import Loop
from streamnb.consumers.kafka.join.options import JoinOptions, JoinTopics
from streamnb.consumers.kafka.join.progress import Progress
from streamnb.consumers.kafka.join.reporter import Reporter
from streamnb.consumers.kafka.state.recovery import find_wiring, load_snapshot
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.topics import Topics, create_missing
from streamnb.consumers.kafka.worker.retry import Interrupted, Retrier
from streamnb.consumers.monitoring.monitor import Monitor

log = logging.getLogger(__package__)


class Joiner:
    """Writes each event, with the label that came for it later, to the model's labels topic."""

    def __init__(
        self,
        connection: Connection,
        topics: Topics,
        options: JoinOptions,
        monitor: Monitor | None = None,
    ) -> None:
        self._connection, self._topics, self._options = connection, topics, options
        self.monitor = monitor or Monitor()
        self._retrier, self._reporter = Retrier(self.monitor), Reporter(self.monitor)

    def run(self) -> None:
        """Works in the calling thread until `stop`. Raises UserError if it must not go on."""
        folder = self._options.cache_dir
        if folder:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        try:
            while not self._retrier.stopping:
                self._run_loop()
        except Interrupted:
            log.warning("Stopped with work unfinished; the next joiner will take it up")
        except sqlite3.DatabaseError as error:
            raise WorkerError(
                f"The cache in {folder or 'the temporary folder'} has failed ({error}). Nothing is "
                "lost: start again with an empty --cache-dir that has enough room."
            ) from None
        else:
            log.info("Stopped")
        finally:
            self.monitor.ready = False

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self._retrier.stop()

    def _run_loop(self) -> None:
        options, retrier = self._options, self._retrier
        group = JoinTopics.of(self._topics, options).group
        with contextlib.closing(Cluster(self._connection, group, retrier.heartbeat)) as cluster:
            snapshots = self._topics.snapshots
            snapshot = load_snapshot(cluster, SnapshotTopic(cluster, snapshots))
            model = self._topics.filled_from(snapshot.lineage.topics if snapshot else self._topics)
            topics, intake = JoinTopics.of(model, options), Intake(options, snapshot)
            if not (has_model := bool(snapshot)):
                log.info("There is no model in %s yet: the options alone name fields", snapshots)
            del snapshot
            create_missing(cluster, topics.specs(options.partitions))
            _refuse_lossy(cluster, topics)
            progress = Progress(cluster, topics)
            retrier.call(partial(progress.begin, options.start))
            log.info("Joining %s and %s into %s", *topics.inputs, model.labels)
            cluster.connection = self._connection.with_short_timeout()

            def has_new_model() -> bool:
                return not has_model and bool(find_wiring(cluster, snapshots))

            parts = cluster, topics, options, intake, progress, retrier, self._reporter
            Loop(*parts, has_new_model).run()


def _refuse_lossy(cluster: Cluster, topics: JoinTopics) -> None:
    specs = topics.specs(None)
    for name in topics.log, topics.progress:
        config = cluster.config(name)
        for setting, value in specs[name].config.items():
            if config[setting] != value:
                raise WorkerError(
                    f"The topic {name} has {setting}={config[setting]}, so Kafka would delete "
                    f"what joiners still need. Set {setting}={value} on it."
                )
