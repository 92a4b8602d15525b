"""The topics of one model: their names, how they are made, and which ones are refused."""

import dataclasses
import logging
import re
from typing import Any

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.cluster import Cluster, TopicSpec

log = logging.getLogger(__name__)

# Divides evenly among 1, 2, 3 and 6 workers.
DEFAULT_PARTITIONS = 6
_LEGAL_NAME = re.compile(r"[A-Za-z0-9._-]{1,249}")

_COMPACTED = {"cleanup.policy": "compact"}
# Kafka never compacts a partition's newest segment, so segments should be closed soon. Managed
# clusters refuse some of these, and then space is only freed later.
_COMPACTED_SOON = {"segment.ms": str(10 * 60 * 1000), "min.cleanable.dirty.ratio": "0.1"}
_SNAPSHOTS_TUNING = _COMPACTED_SOON | {
    "segment.bytes": str(32 * 1024 * 1024),
    "delete.retention.ms": str(60 * 60 * 1000),
}
_KEPT_FOR_EVER = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


@dataclasses.dataclass(frozen=True, kw_only=True)
class Topics:
    """The names of a model's six topics, and of its workers' consumer group."""

    labels: str
    events: str
    predictions: str
    control: str
    errors: str
    snapshots: str
    group: str
    #: The model's name, which predictions carry. Release 0.1.0 did not store it.
    name: str | None = dataclasses.field(default=None, compare=False)
    #: The roles that `named` gave their usual names to.
    defaulted: tuple[str, ...] = dataclasses.field(default=(), compare=False, repr=False)

    @classmethod
    def named(cls, name: str, **own_names: str | None) -> Topics:
        """`NAME.labels` and so on, except for those that are given a name of their own.

        >>> Topics.named("mail", events="inbox").inputs
        ['mail.labels', 'inbox']
        """
        names = {role: f"{name}.{role}" for role in ROLES} | {"group": f"{name}.workers"}
        given: dict[str, Any] = {role: own for role, own in own_names.items() if own}
        defaulted = tuple(role for role in names if role not in given)
        return cls(**names | given, name=name, defaulted=defaulted)

    def filled_from(self, stored: Topics) -> Topics:
        """With a stored model's names in place of those that were not given."""
        names = {role: getattr(stored, role) for role in self.defaulted}
        return dataclasses.replace(self, **names, name=self.name or stored.name, defaulted=())

    def __post_init__(self) -> None:
        names = {role: getattr(self, role) for role in ROLES}
        for role, name in names.items():
            check_name(name, f"the {role} topic")
        if self.events == self.labels:
            del names["events"]
        if len(set(names.values())) < len(names):
            raise WorkerError("Only labels and events may share a topic: name the others apart.")

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys([self.labels, self.events]))

    def specs(self, partitions: int | None) -> dict[str, TopicSpec]:
        spread = partitions or DEFAULT_PARTITIONS
        return {
            self.events: TopicSpec(spread, {}),
            # Every worker reads every label, so more partitions would not speed up learning;
            # with one, all workers learn in the same order.
            self.labels: TopicSpec(partitions or 1, _KEPT_FOR_EVER),
            self.predictions: TopicSpec(spread, {}),
            self.errors: TopicSpec(1, {}),
            self.control: TopicSpec(1, _COMPACTED, _COMPACTED_SOON),
            self.snapshots: TopicSpec(1, _COMPACTED, _SNAPSHOTS_TUNING),
        }


ROLES = ("labels", "events", "predictions", "control", "errors", "snapshots")


def check_name(name: str, what: str) -> None:
    if not _LEGAL_NAME.fullmatch(name):
        raise WorkerError(
            f"{name!r} cannot name {what}: Kafka allows letters, digits, '.', '_' and '-'."
        )


def create_missing(cluster: Cluster, specs: dict[str, TopicSpec]) -> None:
    existing = cluster.topics(specs)
    missing = {name: spec for name, spec in specs.items() if name not in existing}
    if not missing:
        return
    if refusals := cluster.create(missing):
        needed = "; ".join(_describe(name, missing[name]) for name in sorted(refusals))
        reasons = ", ".join(reason.rstrip(".") for reason in sorted(set(refusals.values())))
        raise WorkerError(f"Cannot create topics ({reasons}). Have these created: {needed}.")
    log.info("Created the topics %s", ", ".join(missing))


def refuse_lossy(cluster: Cluster, topics: Topics) -> None:
    """Stop if Kafka would discard settings, snapshots or labels that the model depends on."""
    if cluster.connection.mock:
        return
    for name, info in cluster.topics([topics.control, topics.snapshots]).items():
        policy = cluster.config(name)["cleanup.policy"]
        if policy != "compact":
            raise WorkerError(
                f"The topic {name} has cleanup.policy={policy}, so Kafka would delete what it "
                "holds. Set cleanup.policy=compact on it."
            )
        if len(info.partitions) != 1:
            raise WorkerError(
                f"The topic {name} has {len(info.partitions)} partitions, so its records have "
                "no order. Re-create it with one."
            )
    labels = cluster.config(topics.labels)
    if "compact" in labels["cleanup.policy"]:
        raise WorkerError(
            f"The topic {topics.labels} is compacted, so Kafka would drop labels that share a "
            "key. Set cleanup.policy=delete on it."
        )
    if any(labels[name] != value for name, value in _KEPT_FOR_EVER.items()):
        log.info("%s has limited retention: older labels live only in snapshots", topics.labels)


def _describe(name: str, spec: TopicSpec) -> str:
    settings = {"partitions": spec.partitions, **spec.config}
    return f"{name} ({', '.join(f'{key}={value}' for key, value in settings.items())})"
