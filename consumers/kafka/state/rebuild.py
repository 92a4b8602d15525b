"""Learns a model anew from its labels, less those that are excluded, while workers go on."""

from contextlib import closing
from pathlib import Path
from typing import Any

from streamnb.consumers.errors import UserError, WorkerError
from streamnb.consumers.kafka.clients.base import Offsets
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.state.exclusions import OnProgress, locate
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.generations import publish_generation
from streamnb.consumers.kafka.state.label_log import describe, refuse_truncation
from streamnb.consumers.kafka.state.lineage import Lineage, is_same_topic
from streamnb.consumers.kafka.state.recovery import require_snapshot
from streamnb.consumers.kafka.state.replay import replay
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.successor import (
    RebuildOptions,
    exclude,
    figures,
    new_replica,
    report,
)
from streamnb.consumers.kafka.state.superseded import LeftOut, skipping_superseded
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.serving.recipe import Recipe
from streamnb.consumers.serving.spec import ModelSpec


def rebuild_model(
    connection: Connection,
    topics: Topics,
    options: RebuildOptions | None = None,
    on_progress: OnProgress = lambda *_: None,
) -> dict[str, Any]:
    """Replaces the live model, or raises UserError and leaves it. Gives a report as plain data."""
    options = options or RebuildOptions()
    with closing(Cluster(connection, topics.group)) as cluster:
        return _Rebuild(cluster, topics, options, on_progress).run()


class _Rebuild:
    def __init__(
        self, cluster: Cluster, topics: Topics, options: RebuildOptions, on_progress: OnProgress
    ) -> None:
        self._cluster, self._options, self._on_progress = cluster, options, on_progress
        self._topic = SnapshotTopic(cluster, topics.snapshots)
        # Only facts about the old model are kept, so that two are never in memory.
        served, self._old, _ = require_snapshot(cluster, self._topic, None)
        self._recipe, self._old_learned = Recipe.of(served), served.model.n_learned
        self._corrected_ids = frozenset(served.corrections.held)
        self._labels = cluster.topic(self._old.topics.labels)
        self._is_same_log = is_same_topic(self._labels.id, self._old.labels_id)

    def run(self) -> dict[str, Any]:
        options, old = self._options, self._old
        if self._is_same_log:
            refuse_truncation(self._cluster, old, self._labels.partitions)
        elif not options.has_new_origin:
            raise WorkerError(
                f"{old.topics.labels} has been re-created, so the labels that the model learned "
                "are gone. Begin with --from FILE, from `streamnb export --last-snapshot`, or "
                "--from-scratch."
            )
        before = self._live_figures() if options.dry_run and self._is_same_log else None
        origin = Path(options.start_from).read_bytes() if options.start_from else None
        labels = self._labels
        replica = new_replica(old, self._recipe, options, origin, self._topic.fetch, labels.id)
        spans = {each: self._cluster.span(each) for each in labels.partitions}
        log = old.topics.labels, spans, self._cluster.read, replica.format
        named, missing = locate(*log, options.without, self._on_progress)
        exclude(replica, labels.partitions, old.excluded if self._is_same_log else {}, named)
        self._refuse_expired(replica)
        if old.origin is None and not options.has_new_origin:
            self._prove_empty_origin()
        follower = Follower(self._cluster, replica, self._topic)
        follower.check_log()
        follower.apply_settings()
        targets = self._targets(follower)
        spans = {each: range(replica.mark(each), stop) for each, stop in targets.items()}
        left_out = LeftOut(named, self._corrected_ids, frozenset(options.without.ids))
        with skipping_superseded(replica, spans, self._cluster.read, left_out, self._on_progress):
            replay(follower, targets, self._on_progress)
        replay(follower, self._targets(follower), self._on_progress)  # what has come meanwhile
        if not options.dry_run:
            follower.check_log()
            publish_generation(self._cluster, self._topic, replica, origin)
        return report(replica, named, missing, before)

    def _live_figures(self) -> dict[str, Any] | None:
        spec = self._options.model
        factory = ModelSpec(spec.model) if self._recipe.needs_factory and spec.is_factory else None
        try:
            snapshot = require_snapshot(self._cluster, self._topic, factory)
        except UserError:  # the factory is a new one
            snapshot, factory = require_snapshot(self._cluster, self._topic, None), None
        if factory or not self._recipe.needs_factory:
            Follower(self._cluster, snapshot.replica(), self._topic).catch_up()
        return figures(snapshot.served)

    def _refuse_expired(self, replica: Replica) -> None:
        for partition, start in self._cluster.starts(self._labels.partitions).items():
            if gaps := replica.unlearned(partition, start):
                raise WorkerError(
                    f"The labels at {describe(partition, gaps[0][0], start)} have expired, so "
                    "nothing was changed. Begin with an export that has learned them (--from), "
                    f"or give them up with --without {partition[1]}:{gaps[0][0]}-{start - 1}."
                )

    def _prove_empty_origin(self) -> None:
        """Release 0.1.0 did not record whether a model began with a file. If it did not, its
        labels give as many events as it has learned."""
        old, spec = self._old, self._options.model
        served = self._recipe.build(ModelSpec(spec.model if self._recipe.needs_factory else None))
        replica = Replica(
            served, Lineage(topics=old.topics, schema=old.schema, classes=old.classes)
        )
        for partition, start in self._cluster.starts(self._labels.partitions).items():
            replica.advance(partition, start)
        marks = {(old.topics.labels, number): mark for number, mark in old.marks.items()}
        follower = Follower(self._cluster, replica, self._topic)
        replay(follower, marks, lambda _, *counts: self._on_progress("Checking", *counts))
        if served.model.n_learned < self._old_learned:
            raise WorkerError(
                f"The model has learned {self._old_learned:,} events, and its labels give only "
                f"{served.model.n_learned:,}. Release 0.1.0 stored it, and did not record how it "
                "began: name that file with --from, or pass --from-scratch if there was none."
            )

    def _targets(self, follower: Follower) -> Offsets:
        """As far as the workers have got. The marks tell when the group's offsets are gone."""
        committed, marks = follower.committed(), self._old.marks if self._is_same_log else {}
        return {p: max(committed.get(p, 0), marks.get(p[1], 0)) for p in self._labels.partitions}
