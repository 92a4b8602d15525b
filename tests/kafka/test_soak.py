import streamnb
from tests.kafka.soak import soak
from tests.kafka.stream import make_labels, times_learned


def test_the_count_sees_a_label_lost_and_one_learned_twice():
    labels = make_labels(500)
    model = streamnb.MultinomialNB()
    for row in [*labels[1:], labels[1]]:
        model.learn_one(row["text"], row["label"])
    assert times_learned(model, labels) == [0, 2] + [1] * 498


def test_a_short_soak(stream):
    report = soak(stream, workers=2, labels=5000, kills=1, seed=1)
    assert len(stream.labels) == 5000
    assert list(report.values()) == [0, 0, 0]
