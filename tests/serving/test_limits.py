"""What one label may do, and how the limits are stored."""

import math

import pytest

from streamnb import MultinomialNB, model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving import limits
from streamnb.consumers.serving.limits import Limits
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from tests.serving.helpers import processor, reasons, restarted, stored

HEAVY = [Message("win", "spam", weight=1e30), Message(features={"win": 1.7e9}, label="spam")]


def test_a_huge_weight_or_count_is_refused_unless_it_is_allowed():
    serving = processor()
    results = serving.learn([*HEAVY, Message("win", "ham", weight=1000)])
    assert reasons(results) == [(0, "refused_by_model"), (1, "refused_by_model")]
    assert all("--max-weight" in refusal.detail for _, refusal in results.refusals)
    assert serving.served.model.class_counts == {"ham": 1000}
    allowed = ServedModel.build(ModelSpec("multinomial", max_weight=1e30))
    assert Processor(restarted(allowed)).learn(HEAVY).refusals == []


def test_a_wide_label_in_many_classes_finds_the_model_full():
    serving = processor("kernel")
    serving.learn([Message(features={"x": 1}, label=label) for label in range(100)])
    wide = Message(features={f"x{i}": 1 for i in range(50_000)}, label=0)
    assert reasons(serving.predict_then_learn([wide])) == [(0, "model_full")]
    assert serving.predict([wide]).accepted == [0]
    assert serving.served.model.n_features == 1


@pytest.mark.parametrize(("max_features", "n_taken"), [(9, 2), (2_000_000, 4), (None, 5)])
def test_allowing_more_features_allows_more_bytes(monkeypatch, max_features, n_taken):
    monkeypatch.setattr(limits, "MAX_MODEL_BYTES", 150)
    serving = processor(lambda: MultinomialNB(max_features=max_features))
    assert len(serving.learn([Message(word, "a") for word in "abcde"]).accepted) == n_taken


def test_listed_classes_may_be_more_than_the_limit():
    served = ServedModel.build(ModelSpec("multinomial", max_classes=2))
    batch = [Message("a", label) for label in "abc"]
    assert reasons(Processor(served).learn(batch)) == [(2, "too_many_labels")]
    assert Processor(served, classes=["a", "b", "c"]).learn(batch).refusals == []


def test_a_snapshot_keeps_its_limits_and_a_file_takes_those_asked_for(tmp_path):
    data = stored(ServedModel.build(ModelSpec(max_weight=5, max_classes=7)))
    for spec in (None, ModelSpec(), ModelSpec(max_weight=5.0)):
        assert ServedModel.restore(data, spec).limits == Limits(5, 7)
    with pytest.raises(UserError, match="has max_classes=7, not 1000"):
        ServedModel.restore(data, ModelSpec(max_classes=1000))
    (tmp_path / "model").write_bytes(data)
    assert ServedModel.load(tmp_path / "model", ModelSpec(max_classes=9)).limits == Limits(5, 9)


def test_a_snapshot_from_before_there_were_limits_adopts_those_asked_for(monkeypatch):
    model, state = model_file.decode(stored(processor().served))
    del state["limits"], state["subclass"]
    data = model_file.encode(model_file.capture(model, state))
    monkeypatch.setattr(MultinomialNB, "tokenizer_version", model.tokenizer_version + 1)
    assert ServedModel.restore(data, ModelSpec(MultinomialNB)).limits == Limits(1000, 1000)
    assert ServedModel.restore(data, ModelSpec(max_weight=5)).limits == Limits(5, 1000)


@pytest.mark.parametrize(
    "limit", [{"max_weight": 0.5}, {"max_weight": math.nan}, {"max_classes": 10**5}]
)
def test_a_limit_out_of_range_is_refused(limit):
    with pytest.raises(UserError, match=r"--max-\w+ must be from 1 to"):
        ServedModel.build(ModelSpec(**limit))
