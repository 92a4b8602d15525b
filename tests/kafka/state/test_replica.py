"""Marks, with no broker."""

from functools import partial
from itertools import pairwise
from unittest.mock import Mock

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.errors import Unavailable, WorkerError
from streamnb.consumers.kafka import Fields, ModelSpec, Topics, WorkerOptions
from streamnb.consumers.kafka.clients.base import RecordBatch
from streamnb.consumers.kafka.state.lineage import Lineage
from streamnb.consumers.kafka.state.offset_ranges import outside, union
from streamnb.consumers.kafka.state.replica import Replica
from streamnb.consumers.kafka.state.snapshot_writer import capture
from streamnb.consumers.kafka.state.starting import check_options, first_replica
from streamnb.consumers.serving.model import ServedModel
from streamnb.model_file import encode
from tests.kafka.stream import assert_learned_once, make_labels

TOPICS = Topics.named("m")
LABELS = make_labels(30)


def batch_of(start, stop):
    values = list(map(msgspec.json.encode, LABELS[start:stop]))
    nothing = [None] * len(values)
    return RecordBatch(TOPICS.labels, 0, range(start, stop), nothing, values, nothing, 0.0)


def new_replica():
    served = ServedModel.build(ModelSpec("multinomial"))
    return Replica(served, Lineage(topics=TOPICS, fields=Fields(), classes=None))


@given(st.sets(st.integers(1, len(LABELS) - 1)), st.data())
def test_any_redelivery_and_any_restart_learn_each_label_once(cuts, data):
    replica = new_replica()
    for reached, stop in pairwise([0, *sorted(cuts), len(LABELS)]):
        start = data.draw(st.integers(0, reached))
        stretches = replica.answer(batch_of(start, stop))
        flags = [results.replayed for _, results in stretches for _ in results.accepted]
        assert flags == [True] * (reached - start) + [False] * (stop - reached)
        if data.draw(st.booleans()):
            served = ServedModel.restore(encode(capture(replica)[0]))
            replica = Replica(served, Lineage.of(served))
    assert_learned_once(replica.served.model, LABELS)
    assert replica.served.metrics.scored == len(LABELS) - 1


def test_a_format_that_fails_for_now_leaves_the_batch_to_be_tried_again():
    replica = new_replica()
    working, replica.format = replica.format, Mock(**{"decode.side_effect": Unavailable})
    for attempt in replica.answer, replica.learn:
        with pytest.raises(Unavailable):
            attempt(batch_of(0, len(LABELS)))
    assert replica.progress == (0, 0)
    replica.format = working
    replica.answer(batch_of(0, len(LABELS)))
    assert_learned_once(replica.served.model, LABELS)


PAIRS = st.lists(st.tuples(st.integers(0, len(LABELS)), st.integers(0, len(LABELS))), max_size=6)


def offsets_in(ranges):
    return [offset for start, stop in ranges for offset in range(start, stop)]


@given(PAIRS, st.integers(0, 40), st.integers(0, 40))
def test_ranges_behave_as_sets_of_offsets(pairs, start, stop):
    held = set(offsets_in(pairs))
    assert offsets_in(union(pairs)) == sorted(held)
    assert offsets_in(outside(start, stop, union(pairs))) == sorted(set(range(start, stop)) - held)


@given(PAIRS, st.sets(st.integers(1, len(LABELS) - 1)), st.data())
def test_an_excluded_label_is_answered_and_never_learned(pairs, cuts, data):
    replica = new_replica()
    replica.exclude((TOPICS.labels, 0), pairs)
    for reached, stop in pairwise([0, *sorted(cuts), len(LABELS)]):
        if data.draw(st.booleans()):
            replica.learn(batch_of(reached, stop))
            continue
        start = data.draw(st.integers(0, reached))
        answers = replica.answer(batch_of(start, stop))
        rows = [first + row for first, results in answers for row in results.accepted]
        assert rows == list(range(stop - start))
    kept = [row for offset, row in enumerate(LABELS) if offset not in offsets_in(pairs)]
    assert replica.served.model.n_learned == len(kept)
    if kept:
        assert_learned_once(replica.served.model, kept)


def test_the_usual_fields_are_refused_if_asked_for_a_model_that_has_others():
    topics, moved = Topics.named("a"), WorkerOptions(fields=Fields(text="body"))
    replica = first_replica(topics, moved, "origin")
    check = partial(check_options, replica.served, replica.lineage, topics, place="here")
    check(moved)
    check(WorkerOptions())
    with pytest.raises(WorkerError, match="--text-field body"):
        check(WorkerOptions(fields=Fields()))
