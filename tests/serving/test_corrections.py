"""Labels that name the label that they replace."""

import random

import pytest
from river import feature_extraction

import streamnb
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving import corrections, unlearning
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from streamnb.engine.membership import may_hold
from tests.library import streams
from tests.serving.corrected_logs import corrected_log, plain_loop
from tests.serving.helpers import processor, reasons, records, stored


def served_model(kind, **params):
    kinds = {"kinds": streams.MIXED_KINDS} if kind == "mixed" else {}
    return ServedModel.build(ModelSpec(kind, params=kinds | params))


def apply(ours, *log):
    return [(first + row, why) for first, part in ours.apply_log(log) for row, why in reasons(part)]


def words():
    return feature_extraction.BagOfWords() | streamnb.MultinomialNB()


class Shouting(streamnb.MultinomialNB):
    def learn_one(self, x, y, w=1.0):
        super().learn_one(f"{x} loud", y, w)


class Undoing(Shouting):
    def unlearn_one(self, x, y, w=1.0):
        super().unlearn_one(f"{x} loud", y, w)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", streams.KINDS)
def test_the_model_is_that_of_the_last_labels_however_the_log_is_cut_or_restarted(kind, seed):
    log, final = corrected_log(kind, seed, with_ids=seed > 0)
    whole, cut, rng, start = served_model(kind), served_model(kind), random.Random(seed), 0
    answers = [each for _, part in Processor(whole).apply_log(log) for each in records(part)]
    while start < len(log):
        stop, cut = start + rng.randint(1, 30), ServedModel.restore(stored(cut))
        parts = Processor(cut).apply_log(log[start:stop])
        found = [each["probabilities"] for _, part in parts for each in records(part)]
        assert found == [pytest.approx(each["probabilities"]) for each in answers[start:stop]]
        start = stop
    trained = served_model(kind)
    assert Processor(trained).learn(log).accepted == list(range(len(log)))
    expected = plain_loop(streams.build(kind), final)
    for served in whole, cut, trained:
        assert served.model.class_counts == pytest.approx(expected.class_counts)
        assert served.model.n_learned == len(final)
        streams.assert_alike(served.model, expected, kind)
    assert whole.metrics.scored == cut.metrics.scored == len(final) - 1


@pytest.mark.parametrize("offset", [0, 1e9, 1e-9])
def test_every_learned_number_is_held_down_to_the_last(offset):
    rng, model = random.Random(0), streamnb.GaussianNB()
    xs = [{"x": offset + rng.gauss(0, 1) ** 7, "y": offset + rng.randrange(2)} for _ in range(500)]
    for x in xs:
        model.learn_one(x, "a")
    rng.shuffle(xs)
    for x in xs:
        assert may_hold(model._engine, x, "a", 1)
        model.unlearn_one(x, "a")


@pytest.mark.parametrize(
    ("kind", "known", "unsent"),
    [
        ("multinomial", [{"a": 1}, {"a": 1, "b": 1}], {"a": 1, "new": 1}),
        ("multinomial", [{"a": 1}, {"a": 1, "b": 1}], {"b": 2}),
        ("categorical", [{"a": "x"}], {"a": "y"}),
        ("gaussian", [{"a": 1}, {"a": 2}, {"a": 3}], {"a": 4}),
    ],
)
@pytest.mark.parametrize("replaces", ["old", "never seen", ["no label"]])
def test_a_label_that_cannot_have_been_learned_is_not_taken_back(kind, known, unsent, replaces):
    ours, expected = processor(kind), processor(kind)
    history = [Message(label="old", features=x) for x in known]
    assert not apply(ours, *history, Message(label="new", features=unsent, replaces=replaces))
    apply(expected, *history, Message(label="new", features=unsent))
    assert stored(ours.served) == stored(expected.served)


def test_a_refused_correction_changes_nothing_and_the_next_replaces_what_was_learned():
    ours = processor(classes=["a", "b"])
    first, typo = Message("hi", "a", 1), Message("hi", "c", 1, replaces="a")
    assert apply(ours, first, typo) == [(1, "unknown_label")]
    assert ours.served.model.class_counts == {"a": 1}
    apply(ours, Message("hi", "b", 1, replaces="c"))
    assert ours.served.model.class_counts == {"b": 1}


def test_an_id_may_be_used_again_and_a_replaced_label_may_be_zero_or_spelled_otherwise():
    ours, pair = processor(), [Message("hi", 0, "m"), Message("hi", "Yes", "m", replaces=0)]
    apply(ours, *pair, *pair)
    assert ours.served.model.class_counts == {"Yes": 2}
    apply(ours, Message("hi", 0, replaces="yes "))
    assert ours.served.model.class_counts == {"Yes": 1, 0: 1}


def test_only_the_latest_corrections_are_remembered(monkeypatch):
    monkeypatch.setattr(corrections, "MOST_REMEMBERED", 2)
    ours = processor()
    apply(ours, *(Message("hi", "a", id, replaces="b") for id in range(5)))
    assert list(ours.served.corrections.held) == ["3", "4"]


@pytest.mark.parametrize(
    ("model", "params", "left"),
    [
        ("multinomial", {"half_life": 10}, {"a": 2, "b": 1}),
        ("multinomial", {"max_features": 2}, {"a": 1, "b": 1}),
        (f"{__name__}:words", {}, {"a": 1, "b": 1}),
        (f"{__name__}:Shouting", {}, {"a": 2, "b": 1}),
        (f"{__name__}:Undoing", {}, {"a": 1, "b": 1}),
    ],
)
def test_a_model_unlearns_if_it_can(model, params, left):
    ours, correction = (
        Processor(served_model(model, **params)),
        Message("hi you", "b", 1, replaces="a"),
    )
    assert not apply(ours, Message("hi you", "a", 1), Message("so it is", "a"), *[correction] * 2)
    assert ours.served.model.class_counts == left


def test_a_tuner_does_not_judge_by_a_message_that_the_model_has_seen():
    ours = processor(settings={"alpha": "auto"})
    apply(ours, *(Message(f"hi w{n % 3}", "ab"[n % 2], n) for n in range(20)))
    before = ours.served.settings.learner.losses
    apply(ours, Message("hi w0", "b", 0, replaces="a"))
    assert ours.served.settings.learner.losses == before
    assert ours.served.model.class_counts == {"a": 9, "b": 11}


@pytest.mark.parametrize("with_ids", [True, False])
def test_the_spam_filter_counts_each_message_once(with_ids):
    log, final = corrected_log("spam", 1, labels=("ham", "spam"), with_ids=with_ids)
    ours = processor("spam", is_log=True)
    assert not apply(ours, *log)
    assert ours.served.model.class_counts == plain_loop(streamnb.SpamFilter(), final).class_counts


@pytest.mark.parametrize(("most", "left"), [(2, 3), (3, 4)])
def test_the_spam_filter_takes_back_a_report_only_if_it_may_have_forgotten_it(
    monkeypatch, most, left
):
    monkeypatch.setattr(unlearning, "MOST_REPORTS", most)
    ours = processor("spam", is_log=True)
    apply(ours, *(Message("win a prize", "ham") for _ in range(3)))
    apply(ours, Message("win a prize", "spam", "m", replaces="ham"))
    assert sum(ours.served.model.class_counts.values()) == left
