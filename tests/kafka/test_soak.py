import contextlib

import streamnb
from tests.kafka.soak import soak
from tests.kafka.stream import Stream, make_labels, times_learned


def test_the_count_sees_a_label_lost_and_one_learned_twice():
    labels = make_labels(500)
    model = streamnb.MultinomialNB()
    for row in [*labels[1:], labels[1]]:
        model.learn_one(row["text"], row["label"])
    assert times_learned(model, labels) == [0, 2] + [1] * 498


def test_a_short_soak(three_nodes, tmp_path):
    with contextlib.closing(Stream(three_nodes.address, tmp_path)) as stream:
        report = soak(stream, three_nodes.nodes, workers=2, labels=5000, faults=4, seed=1)
    assert len(stream.labels) == 5000
    assert list(report.values()) == [0, 0, 0, 0]
