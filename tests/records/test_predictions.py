import json

import pytest

from streamnb.consumers.records import predictions
from streamnb.consumers.records.message import KeptMessage, Message
from streamnb.consumers.records.predictions import Shape
from tests.serving.helpers import processor, records


def test_predictions_with_many_long_class_names_come_in_bounded_parts(monkeypatch):
    batch = [Message(f"w{i}", "\x01" * 250 + str(i), id=i) for i in range(40)]
    batch[7] = Message()
    results, sources = processor(explain=2).predict_then_learn(batch), list(range(40))
    whole = records(results, sources)
    monkeypatch.setattr(predictions, "PART_BYTES", 200_000)
    parts = list(predictions.encode_parts(results, sources))
    assert len(parts) > 5
    assert max(sum(map(len, part)) for part in parts) <= 200_000
    assert [json.loads(record) for part in parts for record in part] == whole
    assert [record["source"] for record in whole] == [record["id"] for record in whole]


def shaped(results, shape):
    return [json.loads(r) for part in predictions.encode_parts(results, None, shape) for r in part]


@pytest.mark.parametrize("top_k", [1, 3, 50])
@pytest.mark.parametrize("settings", [{}, {"threshold.c2": 0.001}, {"threshold.c0": 1}])
def test_top_k_gives_the_likeliest_known_classes_and_the_predicted_one(top_k, settings):
    batch = [Message(f"w{i % 5} w{i % 3}", f"c{i % 7}") for i in range(40)]
    results = processor(settings=settings).predict_then_learn(batch)
    for whole, cut in zip(records(results), shaped(results, Shape(top_k=top_k)), strict=True):
        ranked = sorted(whole["probabilities"].items(), key=lambda pair: -pair[1])
        predicted = [pair for pair in ranked[top_k:] if pair[0] == whole["prediction"]]
        assert list(cut["probabilities"].items()) == ranked[:top_k] + predicted
        assert cut["prediction"] == whole["prediction"]


@pytest.mark.parametrize("top_k", [None, 1])
@pytest.mark.parametrize("labels", ["", "ab"])
@pytest.mark.parametrize("message", [Message("a"), KeptMessage("a", kept={"to": "b"})])
def test_one_prediction_has_the_shape_of_many(top_k, labels, message):
    serving, shape = processor(), Shape("pay", top_k)
    serving.learn([Message(label, label) for label in labels])
    one = json.loads(predictions.encode_one(serving.predict([message]), shape))
    assert [one, one] == shaped(serving.predict([message] * 2), shape)
    assert (one["model"]["name"], one.get("input")) == ("pay", getattr(message, "kept", None))
    assert "name" not in records(serving.predict([message]))[0]["model"]


def test_kept_fields_stay_with_their_rows_in_bounded_parts(monkeypatch):
    batch = [KeptMessage("a", "x", id=i, kept={"n": i, "s": "\n" * 300 * i}) for i in range(40)]
    batch[3], batch[5] = KeptMessage(kept={"refused": True}), Message("a", "x", id=5)
    batch[8].id = batch[9].kept["s"] = "\ud800"
    monkeypatch.setattr(predictions, "PART_BYTES", 50_000)
    parts = list(predictions.encode_parts(processor().predict_then_learn(batch)))
    assert max(sum(map(len, part)) for part in parts) <= 50_000 and len(parts) < 20
    del batch[3]
    found = [json.loads(record).get("input") for part in parts for record in part]
    assert found == [getattr(message, "kept", None) for message in batch]
