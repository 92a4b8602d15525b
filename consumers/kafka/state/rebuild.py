"""Learns a model anew from its labels, less those that are excluded, while workers go on."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from streamnb import model_file
from streamnb.consumers.errors import UserError, WorkerError
from streamnb.consumers.kafka.clients.base import Offsets, Partition
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.clients.connection import Connection
from streamnb.consumers.kafka.state.exclusions import Exclusions, OnProgress, locate
from streamnb.consumers.kafka.state.follower import Follower
from streamnb.consumers.kafka.state.generations import publish_generation
from streamnb.consumers.kafka.state.label_log import describe, refuse_truncation
from streamnb.consumers.kafka.state.lineage import EMPTY, Lineage, is_same_topic
from streamnb.consumers.kafka.state.offset_ranges import Ranges, below, outside, size
from streamnb.consumers.kafka.state.recovery import require_snapshot
from streamnb.consumers.kafka.state.replay import replay
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshots import SnapshotTopic
from streamnb.consumers.kafka.state.topics import Topics
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.recipe import Recipe
from streamnb.consumers.serving.spec import ModelSpec


@dataclass(frozen=True, kw_only=True)
class RebuildOptions:
    """What is not named stays as the model has it."""

    without: Exclusions = field(default_factory=Exclusions)
    model: ModelSpec = field(default_factory=ModelSpec)
    #: The field for some parts of a message, such as `{"text": "body"}`.
    fields: Mapping[str, str] = field(default_factory=dict)
    classes: Sequence[str] | None = None
    #: Parameters, or "classes", to return to their defaults.
    reset: Collection[str] = ()
    #: Begin with this model file, or with an empty model, instead of what the model began with.
    start_from: Path | str | None = None
    from_scratch: bool = False
    dry_run: bool = False


def rebuild_model(
    connection: Connection,
    topics: Topics,
    options: RebuildOptions | None = None,
    on_progress: OnProgress = lambda *_: None,
) -> dict[str, Any]:
    """Replaces the live model, or raises UserError and leaves it. Gives a report as plain data."""
    options = options or RebuildOptions()
    if options.start_from and options.from_scratch:
        raise UserError("give either --from or --from-scratch")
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
        self._labels = cluster.topic(self._old.topics.labels)
        self._is_same_log = is_same_topic(self._labels.id, self._old.labels_id)
        self._has_new_origin = bool(options.start_from or options.from_scratch)

    def run(self) -> dict[str, Any]:
        options, old = self._options, self._old
        if self._is_same_log:
            refuse_truncation(self._cluster, old, self._labels.partitions)
        elif not self._has_new_origin:
            raise WorkerError(
                f"{old.topics.labels} has been re-created, so the labels that the model learned "
                "are gone. Begin with --from FILE, from `streamnb export --last-snapshot`, or "
                "--from-scratch."
            )
        before = self._live_figures() if options.dry_run and self._is_same_log else None
        origin = Path(options.start_from).read_bytes() if options.start_from else None
        replica = self._new_replica(origin)
        named, missing = locate(self._cluster, replica.lineage, options.without, self._on_progress)
        self._exclude(replica, named)
        self._refuse_expired(replica)
        if old.origin is None and not self._has_new_origin:
            self._prove_empty_origin()
        follower = Follower(self._cluster, replica, self._topic)
        follower.check_log()
        follower.apply_settings()
        for _ in range(2):  # the second time for what has come meanwhile
            replay(follower, self._targets(follower), self._on_progress)
        if not options.dry_run:
            follower.check_log()
            publish_generation(self._cluster, self._topic, replica, origin)
        return {
            "generation": replica.lineage.generation,
            "left_out": {
                str(number): [[start, stop - 1] for start, stop in ranges]
                for (_, number), ranges in named.items()
            },
            "excluded": sum(map(size, replica.lineage.excluded.values())),
            "ids_not_found": sorted(missing),
            "began_with_file": replica.lineage.origin != EMPTY,
            "labels_topic": old.topics.labels,
            "before": before,
            "after": _figures(replica.served),
        }

    def _live_figures(self) -> dict[str, Any] | None:
        spec = self._options.model
        factory = ModelSpec(spec.model) if self._recipe.needs_factory and spec.is_factory else None
        try:
            snapshot = require_snapshot(self._cluster, self._topic, factory)
        except UserError:  # the factory is a new one
            snapshot, factory = require_snapshot(self._cluster, self._topic, None), None
        if factory or not self._recipe.needs_factory:
            Follower(self._cluster, snapshot.replica(), self._topic).catch_up()
        return _figures(snapshot.served)

    def _new_replica(self, file: bytes | None) -> Replica:
        options, old = self._options, self._old
        recipe = self._recipe.without(set(options.reset) - {"classes"})
        origin = EMPTY if self._has_new_origin or not old.origin else old.origin
        if file is not None:
            try:
                served = recipe.restore(file, options.model)
            except (model_file.ModelFileError, UserError) as error:
                raise UserError(f"{options.start_from}: {error}") from error
            origin = "the file"
        elif origin == EMPTY:
            served = recipe.build(options.model)
        else:
            try:
                served = recipe.restore(self._topic.fetch(origin), options.model)
            except (ValueError, UserError) as error:
                raise WorkerError(
                    f"The model began with a file, which cannot be used: {error}. Begin with "
                    "--from FILE, or drop what the file had learned with --from-scratch."
                ) from error
        for name in set(options.reset) & Recipe.of(served).chosen.keys() if origin != EMPTY else ():
            raise WorkerError(f"The model begins with a file that has its own {name}.")
        classes = options.classes or (None if "classes" in options.reset else old.classes)
        lineage = Lineage(
            topics=old.topics,
            fields=replace(old.fields, **options.fields),
            classes=sorted(classes) if classes else None,
            labels_id=self._labels.id,
            generation=old.generation,
            origin=origin,
        )
        lineage.continue_from(served)
        return Replica(served, lineage)

    def _exclude(self, replica: Replica, named: dict[Partition, Ranges]) -> None:
        earlier = self._old.excluded if self._is_same_log else {}
        for partition in self._labels.partitions:
            ranges = [*earlier.get(partition[1], []), *named.get(partition, [])]
            for start, stop in below(replica.mark(partition), ranges):
                if learned := outside(start, stop, replica.lineage.excluded.get(partition[1], [])):
                    raise WorkerError(
                        f"The file that the model begins with has learned "
                        f"{describe(partition, *learned[0])}, so they cannot be left out. Begin "
                        "with an earlier file (--from), or with none (--from-scratch)."
                    )
            if ranges:
                replica.exclude(partition, ranges)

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
            served, Lineage(topics=old.topics, fields=old.fields, classes=old.classes)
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


def _figures(served: ServedModel) -> dict[str, Any]:
    return {
        "model": served.model.kind,
        "learned": served.model.n_learned,
        "features": served.model.n_features,
        "accuracy": served.metrics.accuracy,
        "log_loss": served.metrics.log_loss,
    }
