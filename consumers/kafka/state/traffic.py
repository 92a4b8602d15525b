"""What the workers have made of their latest inputs. A follower sees only labels, so this is read
from the ends of the predictions, errors and events topics."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from streamnb.consumers.errors import WorkerError
from streamnb.consumers.kafka.clients.base import RecordBatch
from streamnb.consumers.kafka.clients.cluster import Cluster
from streamnb.consumers.kafka.state.answers import read_error
from streamnb.consumers.kafka.state.recent import read_recent
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.monitoring.traffic import Traffic
from streamnb.consumers.records.message import is_labelled, label_name

log = logging.getLogger(__name__)

# Of each partition.
_MOST_ANSWERS = 1000
_MOST_EVENTS = 100


class _Source(msgspec.Struct, gc=False):
    """The Kafka record that a prediction answers."""

    topic: str
    partition: int
    offset: int


class _Answer(NamedTuple):
    time: int
    source: _Source
    #: The predicted class, or the reason for a refusal.
    outcome: Any
    detail: str | None = None


class _Prediction(msgspec.Struct):
    source: _Source
    prediction: str | int | float | bool | None


class _Error(msgspec.Struct):
    source: _Source
    reason: str
    detail: str | None


def recent_traffic(cluster: Cluster, replica: Replica) -> Traffic:
    """Goes on without a topic that the ACLs forbid, or that cannot be read."""
    topics, traffic, since = replica.lineage.topics, Traffic(), 0

    def answers(
        topic: str, read: Callable[[RecordBatch], Iterator[_Answer]]
    ) -> list[_Answer] | None:
        nonlocal since
        try:
            recent = read_recent(cluster, topic, _MOST_ANSWERS)
        except WorkerError as error:
            log.debug("%s", error)
            traffic.unread.append(topic)
            return None
        since = max(since, recent.since)
        found = [answer for batch in recent.batches for answer in read(batch)]
        return [answer for answer in found if answer.source.topic in topics.inputs]

    predictions, errors = answers(topics.predictions, _predictions), answers(topics.errors, _errors)
    traffic.predictions, traffic.refusals = _count(predictions, since), _count(errors, since)
    for topic in topics.inputs if predictions is not None and errors else ():
        answered = [each for each in predictions or () if each.source.topic == topic]
        refused = [each for each in errors or () if each.source.topic == topic]
        if last := _after(answered, [each for each in refused if each.time >= since]):
            why = f"{last[-1].outcome} ({last[-1].detail})"
            traffic.note_refused(topic, len(last), why, has_answers=bool(answered or since))
    try:
        traffic.unseen_share = _unseen_share(cluster, replica)
    except WorkerError as error:
        log.debug("%s", error)
        traffic.unread.append(topics.events)
    return traffic


def _count(answers: list[_Answer] | None, since: int) -> dict[str, int] | None:
    """Both topics are counted over the same time, so that old errors do not pass for new."""
    if answers is None:
        return None
    outcomes = (each.outcome for each in answers if each.time >= since and each.outcome is not None)
    return dict(Counter(map(label_name, outcomes)).most_common())


def _after(predictions: list[_Answer], errors: list[_Answer]) -> list[_Answer]:
    """The errors that no prediction follows. The answers to one batch have about one time, so
    there the order of their inputs decides."""
    time = max((each.time for each in predictions), default=0)
    offsets = {each.source.partition: each.source.offset for each in predictions}
    return [
        each
        for each in errors
        if each.time >= time and each.source.offset > offsets.get(each.source.partition, -1)
    ]


def _predictions(batch: RecordBatch) -> Iterator[_Answer]:
    decode = msgspec.json.Decoder(_Prediction).decode
    for time, value in zip(batch.timestamps, batch.values, strict=True):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):  # another producer's
            found = decode(value or b"")
            yield _Answer(time, found.source, found.prediction)


def _errors(batch: RecordBatch) -> Iterator[_Answer]:
    for time, headers in zip(batch.timestamps, batch.headers, strict=True):
        with suppress(msgspec.ValidationError):
            found = msgspec.convert(read_error(headers), _Error)
            yield _Answer(time, found.source, found.reason, found.detail)


def _unseen_share(cluster: Cluster, replica: Replica) -> float | None:
    topics = replica.lineage.topics
    messages = [
        message
        for batch in read_recent(cluster, topics.events, _MOST_EVENTS).batches
        for message in replica.format.decode(batch.values, batch.keys, batch.headers)
        if not (topics.events == topics.labels and is_labelled(message))  # it has been learned
    ]
    return replica.processor(0).unseen_share(messages)
