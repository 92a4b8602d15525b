"""The rules that need no broker: marks, and the pace of polls."""

from itertools import pairwise

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from streamnb.consumers.kafka import Fields, ModelSpec, Topics
from streamnb.consumers.kafka.clients.base import POLL_RECORDS, Batch
from streamnb.consumers.kafka.pace import Pace
from streamnb.consumers.kafka.replica import Lineage, Replica
from streamnb.consumers.served import ServedModel
from streamnb.model_file import encode
from tests.kafka.stream import assert_learned_once, make_labels

TOPICS = Topics.named("m")
LABELS = make_labels(30)


def batch_of(start, stop):
    values = list(map(msgspec.json.encode, LABELS[start:stop]))
    nothing = [None] * len(values)
    return Batch(TOPICS.labels, 0, range(start, stop), nothing, values, nothing, 0.0)


@given(st.sets(st.integers(1, len(LABELS) - 1)), st.data())
def test_any_redelivery_and_any_restart_learn_each_label_once(cuts, data):
    served = ServedModel.build(ModelSpec("multinomial"))
    replica = Replica(served, Lineage(topics=TOPICS, fields=Fields(), classes=None))
    for reached, stop in pairwise([0, *sorted(cuts), len(LABELS)]):
        start = data.draw(st.integers(0, reached))
        stretches = replica.predict_then_learn(batch_of(start, stop))
        flags = [results.replayed for _, results in stretches for _ in results.accepted]
        assert flags == [True] * (reached - start) + [False] * (stop - reached)
        if data.draw(st.booleans()):
            served, extra = ServedModel.restore(encode(replica.capture()))
            replica = Replica(served, Lineage.within(extra))
    assert_learned_once(replica.served.model, LABELS)
    assert replica.served.metrics.scored == len(LABELS) - 1


def test_polls_shrink_for_a_slow_model_and_not_for_a_trickle():
    pace = Pace()
    pace.note(pace.records, pace.records * 5e-6)
    pace.note(1, 0.001)
    assert pace.records == POLL_RECORDS
    pace.note(POLL_RECORDS, POLL_RECORDS * 0.001)
    assert pace.records * 0.001 < 0.2
