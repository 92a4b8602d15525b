"""A factory may return a subclass of one of the models."""

import pytest

import streamnb
from streamnb import AutoTune, ComplementNB, MultinomialNB, SpamFilter, Tokenizer
from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from tests.serving.helpers import processor, reasons, records, restarted, stored

MESSAGES = [Message("win cash", "spam"), Message("team lunch", "ham"), Message("win", "ham")] * 4


class Hedging(MultinomialNB):
    def __init__(self, doubt):
        super().__init__(alpha=0.5)
        self._doubt = doubt

    def learn_one(self, x, y):
        if "secret" in x:
            raise ValueError(x)
        for _ in range(1 + (y == "spam")):
            super().learn_one(x, y)

    def predict_proba_one(self, x):
        found = super().predict_proba_one(x)
        return {y: p * (1 - self._doubt) + self._doubt / len(found) for y, p in found.items()}


FACTORIES = {
    "plain": lambda: Hedging(0.2),
    "tuned": lambda: AutoTune(Hedging(0.2)),
    "pipeline": lambda: Tokenizer() | Hedging(0.2),
}


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_its_own_methods_are_used_before_and_after_a_restart(factory):
    model, expected = factory(), []
    for message in MESSAGES:
        expected.append(pytest.approx(model.predict_proba_one(message.text)))
        model.learn_one(message.text, message.label)
    first = processor(factory)
    found = records(first.predict_then_learn(MESSAGES[:5]))
    second = Processor(restarted(first.served, factory))
    found += records(second.predict_then_learn(MESSAGES[5:]))
    assert [record["probabilities"] for record in found] == expected
    assert (type(second.served.model), second.served.model.n_learned) == (Hedging, 16)


def test_its_errors_are_refusals_that_quote_nothing():
    results = processor(FACTORIES["plain"]).learn([Message("secret", "ham"), *MESSAGES])
    assert reasons(results) == [(0, "refused_by_model")]
    assert "secret" not in results.refusals[0][1].detail


def test_one_that_unlearns_may_drop_a_class_in_the_middle_of_a_batch():
    class Forgetting(MultinomialNB):
        def learn_one(self, x, y):
            (self.unlearn_one if x == "forget" else super().learn_one)(x, y)

    batch = [Message("a", "old"), Message("b", "new"), Message("b", "new")]
    found = records(processor(Forgetting).predict_then_learn([*batch, Message("forget", "old")]))
    assert found[2]["probabilities"] == {"new": pytest.approx(2 / 3)}


def test_a_spam_filter_keeps_its_live_settings_its_reports_and_its_verdicts():
    class Strict(SpamFilter):
        def verdict_one(self, x):
            return "spam"

    first, report = processor(Strict), Message("win", "spam", id=1)
    first.served.settings.apply({"spam_threshold": "0.7", "alpha": "2"})
    first.learn([report])
    second = Processor(restarted(first.served, Strict))
    assert second.predict_then_learn([report]).verdicts == ["spam"]
    model = second.served.model
    assert (model.spam_threshold, model.alpha, model.n_learned) == (0.7, 2, 1)


def test_without_its_factory_it_can_be_read_and_saved_but_not_served(tmp_path):
    serving = processor(FACTORIES["plain"])
    serving.learn(MESSAGES)
    viewed = ServedModel.restore(stored(serving.served))
    assert viewed.needs_factory and not processor().served.needs_factory
    for attempt in (lambda: restarted(viewed), lambda: Processor(viewed).predict(MESSAGES)):
        with pytest.raises(UserError, match=r"subclass \(Hedging\): name its factory"):
            attempt()
    with pytest.raises(UserError, match="is a Hedging, not a MultinomialNB"):
        restarted(viewed, MultinomialNB)
    (tmp_path / "model").write_bytes(stored(viewed))
    model = streamnb.load(tmp_path / "model")
    assert (type(model), model.alpha, model.n_learned) == (MultinomialNB, 0.5, 16)


def test_a_subclass_takes_over_a_file_that_names_none(tmp_path):
    class Named(ComplementNB):
        pass

    model = ComplementNB(prior="learned")
    model.learn_one("win", "spam")
    streamnb.save(model, tmp_path / "model")
    served = ServedModel.load(tmp_path / "model", ModelSpec(Named))
    assert (type(served.model), served.model.n_learned, served.model.prior) == (Named, 1, "learned")
