"""A user's own river pipeline, served."""

import logging
import random
import sys
import threading
from datetime import timedelta
from functools import cache
from http import HTTPStatus
from pathlib import Path

import pytest
from river import base, compose, feature_selection, stats, utils
from river import feature_extraction as fx
from river import preprocessing as pp

from streamnb import AutoTune, BernoulliNB, GaussianNB, MultinomialNB, Tokenizer, model_file
from streamnb.consumers.errors import UserError
from streamnb.consumers.records.message import Message
from streamnb.consumers.serving.model import ServedModel
from streamnb.consumers.serving.processor import Processor
from streamnb.consumers.serving.spec import ModelSpec
from tests.library.test_rows import PanicException
from tests.serving.helpers import processor, reasons, records, restarted, stored


def numbers():
    return compose.Select("a", "b")


def numeric(step):
    return lambda: numbers() | step() | GaussianNB()


def by_city(how):
    return lambda: fx.Agg(on="a", by="city", how=how()) + numbers() | GaussianNB()


class Novelty(base.Transformer):
    def __init__(self):
        self.seen = set()
        self.means = {}
        self.constants = timedelta(1), logging.getLogger(), Path(), HTTPStatus.OK, cache(abs)

    def learn_one(self, x):
        self.seen.add(x["city"])
        self.means.setdefault(x["city"], stats.Mean()).update(x["a"])

    def transform_one(self, x):
        mean = self.means[x["city"]].get() if x["city"] in self.seen else 0
        return {"a": x["a"] - mean}


FACTORIES = {
    "bag of n-grams": lambda: fx.BagOfWords(on="text", ngram_range=(1, 2)) | MultinomialNB(),
    "tf-idf": lambda: fx.TFIDF(on="text") | MultinomialNB(alpha=0.1),
    "tuned": lambda: fx.TFIDF(on="text") | AutoTune(MultinomialNB(), alphas=[0.01, 5]),
    "tokenizer": lambda: (lambda x: x["text"]) | Tokenizer() | BernoulliNB(),
    "one-hot": lambda: compose.Select("city") | pp.OneHotEncoder() | BernoulliNB(),
    "ordinal": lambda: compose.Select("city") | pp.OrdinalEncoder() | GaussianNB(),
    "hasher": lambda: compose.Select("city") | pp.FeatureHasher(16, seed=1) | GaussianNB(),
    "union": lambda: (
        (numbers() | pp.StandardScaler()) + (compose.Select("city") | pp.OneHotEncoder())
        | GaussianNB()
    ),
    "standard": numeric(pp.StandardScaler),
    "min-max": numeric(pp.MinMaxScaler),
    "max-abs": numeric(pp.MaxAbsScaler),
    "robust": numeric(pp.RobustScaler),
    "adaptive": numeric(pp.AdaptiveStandardScaler),
    "previous": numeric(pp.PreviousImputer),
    "imputer": numeric(lambda: pp.StatImputer(("a", stats.Mean()))),
    "projection": numeric(lambda: pp.GaussianRandomProjector(3, seed=1)),
    "rbf": numeric(lambda: fx.RBFSampler(n_components=3, seed=1)),
    "polynomial": numeric(fx.PolynomialExtender),
    "variance": numeric(feature_selection.VarianceThreshold),
    "best": numeric(lambda: feature_selection.SelectKBest(stats.PearsonCorr(), k=1)),
    "skew": by_city(stats.Skew),
    "quantile": by_city(lambda: stats.RollingQuantile(0.5, 5)),
    "rolling": by_city(lambda: utils.Rolling(stats.Mean, 5)),
    "target": lambda: fx.TargetAgg("city", stats.BayesianMean(0.5, 2)) + numbers() | GaussianNB(),
    "grouped": lambda: compose.Grouper(numbers() | pp.StandardScaler(), "city") | GaussianNB(),
    "product": lambda: (
        compose.Select("a") * (compose.Select("b") | pp.MinMaxScaler()) | GaussianNB()
    ),
    "window": numeric(lambda: pp.StandardScaler(window_size=5)),
    "own step": lambda: Novelty() | GaussianNB(),
}


def stream(count=60):
    chance = random.Random(1)
    for _ in range(count):
        label = chance.randrange(2)
        features = {
            "a": chance.gauss(label, 1),
            "b": chance.gauss(5, 1 + label),
            "city": chance.choice(["Pune", "Oslo", "Lima"][label:]),
            "text": " ".join(chance.choices(["win", "cash", "now", "lunch"][label:], k=4)),
        }
        yield Message(features=features, label=label)


def probabilities(results):
    return [record["probabilities"] for record in records(results)]


@pytest.mark.parametrize("factory", FACTORIES.values(), ids=FACTORIES)
def test_a_pipeline_restarted_midway_equals_river_running_it_straight_through(factory):
    messages, pipeline, expected = list(stream()), factory(), []
    for message in messages:
        predicted = pipeline.predict_proba_one(message.features)
        expected.append(pytest.approx({str(label): p for label, p in predicted.items()}))
        pipeline.learn_one(message.features, message.label)

    first = processor(factory)
    found = probabilities(first.predict_then_learn(messages[:30]))
    second = Processor(restarted(first.served, factory))
    found += probabilities(second.predict_then_learn(messages[30:]))
    assert found == expected


@pytest.mark.parametrize(
    "bad",
    [
        Message(features={"a": 50.0, "b": 1.0}, label=1, weight=-1),  # only the model objects
        Message(features={"a": 50.0, "b": "secret"}, label=1),  # the step objects
    ],
)
@pytest.mark.parametrize("position", [0, 1, 21])
@pytest.mark.parametrize("method", ["predict_then_learn", "learn"])
def test_a_refused_message_leaves_no_trace_in_the_steps(bad, position, method):
    messages = list(stream())
    clean, troubled = processor(FACTORIES["standard"]), processor(FACTORIES["standard"])
    clean.predict_then_learn(messages)
    results = getattr(troubled, method)([*messages[:position], bad, *messages[position:]])
    assert reasons(results) == [(position, "refused_by_model")]
    assert "secret" not in results.refusals[0][1].detail
    # Not to the last bit: `Select` holds a set, whose order may change on restoring.
    expected = clean.predict(messages).probabilities
    assert troubled.predict(messages).probabilities == pytest.approx(expected, abs=1e-12)
    assert troubled.served.model.n_learned == len(messages)


class Touchy(Novelty):
    """Fails on some values, but only after it has learned them."""

    def learn_one(self, x):
        super().learn_one(x)
        if x["a"] == 50:
            raise PanicException("secret")


@pytest.mark.parametrize("positions", [[0], [5, 5, 5], [21, 40]])
def test_a_step_that_fails_while_learning_is_rolled_back(positions):
    messages = list(stream())
    clean, troubled = (processor(lambda: Touchy() | GaussianNB()) for _ in range(2))
    clean.learn(messages)
    for position in positions:
        messages.insert(position, Message(features={**messages[0].features, "a": 50}, label=1))
    details = [refusal.detail for _, refusal in troubled.learn(messages).refusals]
    assert details == ["a step of the pipeline raised PanicException"] * len(positions)
    assert stored(troubled.served) == stored(clean.served)


def test_a_bad_weight_or_a_full_model_is_noticed_before_the_steps_learn():
    taught = []

    class Watched(fx.TFIDF):
        def learn_one(self, x):
            taught.append(x)
            super().learn_one(x)

    serving = processor(lambda: Watched() | MultinomialNB())
    serving.learn([Message("win cash", "spam")])
    serving.served.model._set_limits(1000, 1)
    batch = [Message("win", "spam", weight=weight) for weight in (-1, 1e30)]
    batch += [Message("novel", "spam"), Message("win", "ham"), Message("cash", "spam")]
    assert (serving.learn(batch).accepted, taught) == ([4], ["win cash", "cash"])


def test_explaining_does_not_run_the_steps_again():
    class Counting(Novelty):
        calls = 0

        def transform_one(self, x):
            self.calls += 1
            return {"calls": self.calls}

    plain, explaining = (processor(lambda: Counting() | GaussianNB(), explain=n) for n in (0, 2))
    for serving in (plain, explaining):
        serving.predict_then_learn(list(stream()))
    assert stored(plain.served) == stored(explaining.served)


def test_the_messages_held_for_a_rollback_are_bounded_in_size():
    serving = processor(lambda: Tokenizer() | MultinomialNB())
    serving.learn([Message("short", "a")] * 63 + [Message("long " * 200_000, "a")] * 20)
    assert len(serving.served.steps._journal) < 9


def test_a_step_whose_state_cannot_be_kept_is_refused_at_the_start():
    def factory():
        step = Novelty()
        step.lock = threading.Lock()
        return step | GaussianNB()

    with pytest.raises(UserError, match="step Novelty cannot be kept"):
        processor(factory)


def test_state_that_a_step_takes_on_later_is_never_lost_silently():
    class Hoarder(Novelty):
        def learn_one(self, x):
            self.means["kept"] = iter([1, 2])

    with pytest.raises(UserError, match="step Hoarder cannot be kept"):
        processor(lambda: Hoarder() | GaussianNB()).learn(list(stream(3)))


@pytest.mark.parametrize(
    "forged",
    [
        ["object", "wave.open", ["mapping", "dict", [], []]],
        ["object", "StandardScaler", ["mapping", "dict", ["transform_one"], ["print"]]],
        ["object", "StandardScaler", ["mapping", "dict", ["__class__"], ["wave"]]],
        ["mapping", "default wave.open", [], []],
        ["call", "wave.open"],
        7,
    ],
)
def test_stored_state_cannot_name_code(forged):
    factory = FACTORIES["standard"]
    model, state = model_file.decode(stored(processor(factory).served))
    state["pipeline"]["steps"]["StandardScaler"] = forged
    with pytest.raises(UserError, match="does not fit"):
        ServedModel.restore(model_file.encode(model_file.capture(model, state)), ModelSpec(factory))
    assert "wave" not in sys.modules


@pytest.mark.parametrize(
    ("other", "complaint"),
    [
        (None, r"is a pipeline \(BagOfWords\): name its factory"),
        (FACTORIES["tf-idf"], "other pipeline steps"),
        (lambda: fx.BagOfWords(on="text") | MultinomialNB(), "other pipeline steps or parameters"),
        (MultinomialNB, "other pipeline steps"),
    ],
)
def test_another_pipeline_cannot_take_over_the_state(other, complaint):
    with pytest.raises(UserError, match=complaint):
        restarted(processor(FACTORIES["bag of n-grams"]).served, other)


def test_steps_that_select_other_features_are_another_pipeline():
    served = processor(lambda: numbers() | GaussianNB()).served
    with pytest.raises(UserError, match="other pipeline steps or parameters"):
        restarted(served, lambda: compose.Select("a", "c") | GaussianNB())


def test_without_its_factory_a_pipeline_can_be_saved_again_but_not_run():
    factory, messages = FACTORIES["tf-idf"], list(stream())
    original = processor(factory)
    original.learn(messages)
    viewed = ServedModel.restore(stored(original.served))
    with pytest.raises(UserError, match="name its factory"):
        Processor(viewed).predict(messages)
    again = Processor(restarted(viewed, factory))
    assert records(again.predict(messages)) == records(original.predict(messages))


def test_a_factory_is_found_in_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "own_models.py").write_text(
        "from streamnb import *\ndef build(): return Tokenizer() | ComplementNB(alpha=0.3)\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    served = processor("own_models:build").served
    assert (served.model.kind, served.model.alpha, served.has_pipeline) == ("complement", 0.3, True)


@pytest.mark.parametrize(
    ("model", "complaint"),
    [
        ("no_such_module:build", "No module named 'no_such_module'"),
        ("builtins:dict", "must return a streamnb model"),
        ("bayes", "unknown model 'bayes': use one of"),
    ],
)
def test_a_model_that_cannot_be_built_is_named(model, complaint):
    with pytest.raises(UserError, match=complaint):
        processor(model)
