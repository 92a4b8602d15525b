"""Labels that would stop a worker or spoil its model, sent to one that has only its defaults."""

import pytest

from tests.kafka.stream import assert_learned_once

pytestmark = pytest.mark.both_clients

GIBIBYTE = 1074  # in megabytes


def reasons(stream):
    return [error["reason"] for error in stream.errors()]


def test_sentences_in_any_script_are_scored_and_learned(stream):
    worker = stream.run(model=None)
    texts = ["Բարև, ես երեկ գնեցի նոր iPhone։", "Αγόρασα ένα iPhone\u037e", "купил iPhone\u0482"]
    stream.send(stream.topics.labels, [{"text": text, "label": "ham"} for text in texts])
    stream.settle()
    assert [each["model"]["learned"] for each in stream.predictions()] == [0, 1, 2]
    assert worker.is_running and not stream.errors()


def test_a_huge_weight_or_count_goes_to_the_errors_topic(stream):
    stream.run()
    stream.send_labels(50)
    heavy = [{"text": "w1", "weight": 1e30}, {"features": {"w1": 1.7e9}}]
    stream.send(stream.topics.labels, [row | {"label": "ham"} for row in heavy])
    stream.send_labels(50)
    stream.settle()
    assert reasons(stream) == ["refused_by_model"] * 2
    assert_learned_once(stream.export(), stream.labels)


def test_a_label_that_would_take_gigabytes_is_refused(stream):
    worker = stream.run(model="kernel")
    labels = [{"features": {"x": number}, "label": number} for number in range(100)]
    wide = {"features": {f"f{number}": 1 for number in range(50_000)}, "label": 0}
    stream.send(stream.topics.labels, [*labels, wide, labels[0]])
    stream.settle()
    assert (reasons(stream), stream.status()["learned"]) == (["model_full"], 101)
    assert worker.megabytes("VmHWM") < GIBIBYTE / 2


def test_predictions_for_many_long_classes_go_out_in_parts(stream):
    stream.create(stream.topics.labels)
    names = [f"{number:0256}" for number in range(1000)]
    stream.send(stream.topics.labels, [{"text": "w", "label": name} for name in names])
    stream.move_group({(stream.topics.labels, 0): 1000})  # learned, but not answered
    stream.create(stream.topics.events)
    stream.send(stream.topics.events, [{"text": "w"}] * 1500)  # 400 MB of predictions
    stream.inputs = {source for source in stream.inputs if source[0] == stream.topics.events}
    worker = stream.run()
    stream.settle()
    assert sum(stream.ends(stream.topics.predictions).values()) == 1500
    assert worker.megabytes("VmHWM") < 350
